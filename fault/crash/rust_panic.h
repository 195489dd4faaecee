/* Reads the message and place of a Rust panic that aborts, from the stack. Pure. */
#ifndef SWI_FAULT_CRASH_RUST_PANIC_H
#define SWI_FAULT_CRASH_RUST_PANIC_H

#include "fault/crash/message.h"

/* Frame i of `count` lies from sps[i] to sps[i + 1], innermost first, from abort()'s caller on.
 * Gives "src/main.rs:9:5: TEXT", or the place alone for a payload that is no string. */
bool swi_read_rust_panic(const struct swi_memory *memory, const uint64_t *sps, size_t count,
                         char message[SWI_MESSAGE_BYTES]);

#endif
