/* Recognizes a few sequences of instructions on this architecture. Pure. */
#ifndef SWI_BASE_ARCH_IDIOMS_H
#define SWI_BASE_ARCH_IDIOMS_H

#include "base/util.h"

/* The code on both sides of a pc. */
struct swi_code_window {
    uint8_t before[16];
    uint8_t from[16];
};

/* Whether the pc lies in a loop that waits for another thread without sleeping. */
bool swi_is_in_spin_loop(const struct swi_code_window *code);

/* Whether the pc follows the system call of glibc's syscall(), which programs use for futexes of
 * their own. */
bool swi_is_in_generic_syscall(const struct swi_code_window *code);

#endif
