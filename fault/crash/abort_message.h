/* Reads the message that glibc or GLib leaves for debuggers before it aborts. Pure. */
#ifndef SWI_FAULT_CRASH_ABORT_MESSAGE_H
#define SWI_FAULT_CRASH_ABORT_MESSAGE_H

#include "fault/crash/message.h"
#include "table/fault_record.h"

/* `variable` is the address of __abort_msg. False, with "", unless it leads to a sound message. */
bool swi_read_libc_message(const struct swi_memory *memory, uint64_t variable,
                           char message[SWI_MESSAGE_BYTES]);

/* `variable` is the address of __glib_assert_msg. */
bool swi_read_glib_message(const struct swi_memory *memory, uint64_t variable,
                           char message[SWI_MESSAGE_BYTES]);

/* What a message of glibc's is about; SWI_REASON_LIBC if it is not a known one. */
enum swi_reason_kind swi_kind_of_libc_message(const char *message);

#endif
