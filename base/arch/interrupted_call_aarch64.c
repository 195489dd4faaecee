/* The system call that a signal has interrupted, on aarch64. */
#include "base/arch/interrupted_call.h"

#include <errno.h>
#include <string.h>

enum { NUMBER_REGISTER = 8, SVC_BYTES = 4 };

static bool is_svc(const uint8_t *code)
{
    return memcmp(code, "\x01\x00\x00\xd4", SVC_BYTES) == 0;
}

bool swi_find_interrupted_call(const struct swi_regs *regs, const struct swi_code_window *code,
                               struct swi_interrupted_call *call)
{
    bool restarts = is_svc(code->from);
    *call =
        (struct swi_interrupted_call){.number = (long)regs->value[NUMBER_REGISTER],
                                      .pc = regs->value[SWI_REG_PC] + (restarts ? SVC_BYTES : 0),
                                      .has_number = true,
                                      .has_first_arg = restarts};
    memcpy(call->args, regs->value, sizeof call->args);
    return restarts || (regs->value[0] == (uint64_t)-EINTR &&
                        is_svc(code->before + sizeof code->before - SVC_BYTES));
}
