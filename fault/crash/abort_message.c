/* Reads the message that glibc or GLib leaves for debuggers before it aborts. */
#include "fault/crash/abort_message.h"

#include <string.h>

enum { SMALLEST_PAGE = 4096 };

static bool read_plain_text(const struct swi_memory *memory, uint64_t address, uint64_t length,
                            char message[SWI_MESSAGE_BYTES])
{
    if (!swi_read_message(memory, address, length, message) || !swi_is_plain_text(message))
        *message = '\0';
    return *message != '\0';
}

/* glibc maps pages for the message, which start with their size as 32 bits. It is one line. */
bool swi_read_libc_message(const struct swi_memory *memory, uint64_t variable,
                           char message[SWI_MESSAGE_BYTES])
{
    uint64_t pages = swi_read_word(memory, variable);
    uint64_t text = pages + sizeof(uint32_t);
    uint32_t size = 0;
    uint64_t length = 0;
    char last = 0;
    *message = '\0';
    return pages && pages % SMALLEST_PAGE == 0 &&
           swi_memory_read(memory, pages, &size, sizeof size) && size % SMALLEST_PAGE == 0 &&
           swi_measure_string(memory, text, &length) && length && sizeof size + length < size &&
           swi_memory_read(memory, text + length - 1, &last, 1) && last == '\n' &&
           read_plain_text(memory, text, length, message);
}

bool swi_read_glib_message(const struct swi_memory *memory, uint64_t variable,
                           char message[SWI_MESSAGE_BYTES])
{
    uint64_t text = swi_read_word(memory, variable);
    uint64_t length = 0;
    if (!swi_measure_string(memory, text, &length) ||
        !read_plain_text(memory, text, length, message) || !strstr(message, "ERROR:"))
        *message = '\0';
    return *message != '\0';
}

enum swi_reason_kind swi_kind_of_libc_message(const char *message)
{
    /* The first row that is part of the message counts. */
    static const struct {
        const char *part;
        enum swi_reason_kind kind;
    } rows[] = {
        {"*** stack smashing", SWI_REASON_STACK_SMASHING},
        {"malloc.c:", SWI_REASON_HEAP_CORRUPTION},
        {"arena.c:", SWI_REASON_HEAP_CORRUPTION},
        {"malloc assertion", SWI_REASON_HEAP_CORRUPTION},
        {"Assertion `", SWI_REASON_ASSERTION},
        {"assertion failed", SWI_REASON_ASSERTION},
        {"*** ", SWI_REASON_FORTIFY},
        {"alloc(", SWI_REASON_HEAP_CORRUPTION},
        {"malloc_", SWI_REASON_HEAP_CORRUPTION},
        {"free(", SWI_REASON_HEAP_CORRUPTION},
        {"corrupt", SWI_REASON_HEAP_CORRUPTION},
        {"chunk", SWI_REASON_HEAP_CORRUPTION},
        {"fastbin", SWI_REASON_HEAP_CORRUPTION},
        {"tcache", SWI_REASON_HEAP_CORRUPTION},
    };
    for (size_t i = 0; i < SWI_COUNT_OF(rows); i++)
        if (strstr(message, rows[i].part))
            return rows[i].kind;
    return SWI_REASON_LIBC;
}
