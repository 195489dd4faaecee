/* The bounded text of a crash's reason. Pure. */
#ifndef SWI_FAULT_CRASH_MESSAGE_H
#define SWI_FAULT_CRASH_MESSAGE_H

#include "process/memory.h"

enum { SWI_MESSAGE_BYTES = 512 };

/* Copies `length` bytes of text, without the white space at their end. A longer text than fits
 * loses its middle, since an assertion has its condition last. False, with "" in `message`, if the
 * text cannot be read or holds a NUL. */
bool swi_read_message(const struct swi_memory *memory, uint64_t address, uint64_t length,
                      char message[SWI_MESSAGE_BYTES]);

/* swi_read_message() for a string that is known to be readable. */
void swi_copy_message(const char *text, char message[SWI_MESSAGE_BYTES]);

/* The length of a string with a NUL. False if that is unreadable, or over 64 KiB away. */
bool swi_measure_string(const struct swi_memory *memory, uint64_t address, uint64_t *length);

/* Whether this is UTF-8 with no control character but tabs and newlines. Bytes that were
 * overwritten by chance hardly ever are. */
bool swi_is_plain_text(const char *text);

/* 0 if it cannot be read. */
static inline uint64_t swi_read_word(const struct swi_memory *memory, uint64_t address)
{
    uint64_t word;
    return swi_memory_read(memory, address, &word, sizeof word) ? word : 0;
}

#endif
