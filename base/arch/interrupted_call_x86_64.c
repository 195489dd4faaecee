/* The system call that a signal has interrupted, on x86-64. */
#include "base/arch/interrupted_call.h"

#include <errno.h>
#include <string.h>

enum { RAX = 0, RDX = 1, RCX = 2, RSI = 4, RDI = 5, R8 = 8, R9 = 9, R10 = 10 };
enum { SYSCALL_BYTES = 2, MOV_BYTES = 5, MOV_TO_EAX = 0xb8 };

bool swi_find_interrupted_call(const struct swi_regs *regs, const struct swi_code_window *code,
                               struct swi_interrupted_call *call)
{
    const uint64_t *value = regs->value;
    /* The instruction leaves the address of the next one in rcx. */
    bool restarts = value[RCX] == value[SWI_REG_PC] + SYSCALL_BYTES &&
                    memcmp(code->from, "\x0f\x05", SYSCALL_BYTES) == 0;
    bool failed = value[RCX] == value[SWI_REG_PC] && value[RAX] == (uint64_t)-EINTR;
    *call = (struct swi_interrupted_call){
        (long)value[RAX],
        {value[RDI], value[RSI], value[RDX], value[R10], value[R8], value[R9]},
        value[RCX],
        restarts,
        true};
    const uint8_t *mov = code->before + sizeof code->before - SYSCALL_BYTES - MOV_BYTES;
    if (failed && mov[0] == MOV_TO_EAX && mov[2] <= 1 && !mov[3] && !mov[4]) {
        call->number = mov[1] | mov[2] << 8;
        call->has_number = true;
    }
    return restarts || failed;
}
