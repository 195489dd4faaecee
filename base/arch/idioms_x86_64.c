/* Sequences of x86-64 instructions. */
#include "base/arch/idioms.h"

#include <string.h>

static bool ends_with(const struct swi_code_window *code, const char *bytes)
{
    size_t size = strlen(bytes);
    return memcmp(code->before + sizeof code->before - size, bytes, size) == 0;
}

/* An xchg with memory, by a register or relative to the pc. */
static bool follows_exchange(const struct swi_code_window *code)
{
    const uint8_t *end = code->before + sizeof code->before;
    bool direct = (end[-2] | 1) == 0x87 && end[-1] >> 6 == 0 && (end[-1] & 6) != 4;
    return direct || ((end[-6] | 1) == 0x87 && (end[-5] & 0xc7) == 5);
}

/* A test of a register with itself, then a jne back by a few instructions. */
static bool retries_unless_zero(const uint8_t *at)
{
    const int loop_bytes = 24;
    return (at[0] | 1) == 0x85 && at[1] >> 6 == 3 && (at[1] >> 3 & 7) == (at[1] & 7) &&
           at[2] == 0x75 && (int8_t)at[3] < 0 && (int8_t)at[3] >= -loop_bytes;
}

/* An interrupt mostly comes right after the slow instruction of such a loop. */
bool swi_is_in_spin_loop(const struct swi_code_window *code)
{
    const char pause[] = "\xf3\x90";
    return ends_with(code, pause) || (follows_exchange(code) && retries_unless_zero(code->from));
}

bool swi_is_in_generic_syscall(const struct swi_code_window *code)
{
    /* mov %r8,%r10; mov %r9,%r8; mov 8(%rsp),%r9; syscall */
    return ends_with(code, "\x4d\x89\xc2\x4d\x89\xc8\x4c\x8b\x4c\x24\x08\x0f\x05");
}
