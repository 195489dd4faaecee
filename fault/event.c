/* Takes down what a handler or the watchdog knows of a fault. */
#include "fault/event.h"

#include "base/arch/syscalls.h"
#include "base/arch/thread_layout.h"
#include "base/clock.h"
#include "base/sys.h"
#include "fault/text/log_text.h"

#include <pthread.h>
#include <signal.h>

/* How far back a log looks where no stall sets the window. */
#define RECENT_PAST (5 * SWI_SECOND)

enum { SECCOMP_SENT = 1 };

void swi_fault_set_context(struct swi_fault_event *fault, const void *siginfo, const void *ucontext)
{
    const siginfo_t *info = siginfo;
    if (info) {
        bool was_sent = info->si_code <= 0 && info->si_code != SI_TIMER;
        bool was_refused = info->si_signo == SIGSYS && info->si_code == SECCOMP_SENT;
        fault->signal =
            (struct swi_signal){.number = info->si_signo,
                                .code = info->si_code,
                                .sender = was_sent ? info->si_pid : 0,
                                .address = info->si_code > 0 ? (uintptr_t)info->si_addr : 0};
        fault->refused_call = was_refused ? swi_syscall_name(info->si_syscall) : NULL;
    }
    if (ucontext)
        swi_regs_from_ucontext(&fault->regs, ucontext);
    if (!fault->storage.descriptor)
        fault->storage =
            (struct swi_thread_storage){swi_thread_pointer(), (uintptr_t)pthread_self()};
}

void swi_fault_add_calls(struct swi_fault_event *fault)
{
    fault->has_calls =
        fault->tid && swi_recent_get(fault->tid, swi_now() + 50 * SWI_MS, &fault->calls) == 0;
}

struct swi_fault_record swi_record_of_event(const struct swi_fault_event *fault)
{
    return (struct swi_fault_record){
        .kind = (uint8_t)fault->kind,
        .stage = (uint8_t)fault->stage,
        .pid = swi_getpid(),
        .tid = fault->tid,
        .stall_id = fault->since_ns,
        .at_ns = fault->at_ns,
        .window_ns =
            fault->since_ns ? swi_sub_saturating(fault->at_ns, fault->since_ns) : RECENT_PAST,
        .length_ns = fault->length_ns,
        .deadline_ns = fault->deadline_ns,
        .late_ns = fault->late_ns,
        .logs_held_back = fault->logs_held_back,
        .signal = fault->signal,
        .handler_signal = fault->handler_signal,
        .pc = fault->regs.value[SWI_REG_PC],
        .sp = fault->regs.value[SWI_REG_SP],
        .has_calls = fault->has_calls,
        .calls_incomplete = fault->has_calls && fault->calls.incomplete};
}

size_t swi_registers_of_event(const struct swi_fault_event *fault,
                              struct swi_register registers[SWI_REG_COUNT])
{
    if (!fault->regs.known)
        return 0;
    for (unsigned reg = 0; reg < SWI_REG_COUNT; reg++) {
        registers[reg] = (struct swi_register){.value = fault->regs.value[reg]};
        swi_format(registers[reg].name, sizeof registers[reg].name, "%s", swi_reg_name(reg));
    }
    return SWI_REG_COUNT;
}

void swi_write_first_facts(struct swi_writer *out, const struct swi_fault_event *fault)
{
    struct swi_register registers[SWI_REG_COUNT];
    struct swi_fault_record record = swi_record_of_event(fault);
    record.registers.count = (uint32_t)swi_registers_of_event(fault, registers);
    swi_write_short_log(out, &(struct swi_log_heading){.record = &record,
                                                       .realtime_offset_ns = swi_realtime_offset(),
                                                       .label = fault->label,
                                                       .program = "",
                                                       .arch = SWI_ARCH_NAME,
                                                       .version = SWI_VERSION,
                                                       .refused_call = fault->refused_call,
                                                       .registers = registers});
}
