/* Fills a fault record, from the event, the history and a snapshot of the process. */
#include "fault/collect.h"

#include "base/arch/stack.h"
#include "base/clock.h"
#include "fault/analysis/analysis.h"
#include "fault/analysis/subject.h"
#include "fault/analysis/wait_kinds.h"
#include "fault/breadcrumbs.h"
#include "fault/crash/collect_reason.h"
#include "fault/interrupted.h"
#include "fault/process_snapshot.h"
#include "fault/thread_notes.h"
#include "fault/waits/lock_names.h"
#include "fault/waits/spin_loops.h"
#include "report/naming.h"
#include "table/export.h"

/* Whether the stack goes on from the faulting instruction into a handler. */
static bool is_aftermath(const struct swi_profile *profile, uint32_t stack, uint64_t fault_pc)
{
    const uint64_t switch_bytes = 32;
    for (bool leaf = true; stack; stack = profile->stacks.at[stack].caller, leaf = false) {
        const struct swi_frame *frame = swi_leaf_frame(profile, stack);
        if ((!leaf && frame->pc == fault_pc && !(frame->flags & SWI_FRAME_RETURN)) ||
            frame->pc - (uintptr_t)swi_call_on_stack < switch_bytes)
            return true;
    }
    return false;
}

/* The sampler goes on after a crash, and dates a wait back to before it was seen. */
static void drop_aftermath(struct swi_profile *profile, int tid, const struct swi_regs *regs)
{
    size_t kept = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct swi_sample *sample = &profile->samples.at[i];
        if (profile->threads.at[sample->thread].tid != tid ||
            !is_aftermath(profile, sample->stack, regs->value[SWI_REG_PC]))
            profile->samples.at[kept++] = *sample;
    }
    profile->samples.count = kept;
}

static void add_registers(struct swi_faults *faults, struct swi_fault_record *record,
                          const struct swi_fault_event *fault)
{
    struct swi_register registers[SWI_REG_COUNT];
    size_t count = swi_registers_of_event(fault, registers);
    for (size_t i = 0; i < count; i++) {
        struct swi_register *row = swi_rows_push(&faults->registers, &record->registers);
        if (row)
            *row = registers[i];
    }
}

static void add_call(struct swi_profile *profile, struct swi_fault_record *record,
                     const struct swi_recent_call *call, bool in_flight)
{
    struct swi_fault_call *row = swi_rows_push(&profile->faults.calls, &record->calls);
    if (row)
        *row = (struct swi_fault_call){swi_profile_add_string(profile, call->name),
                                       (int64_t)(call->start_ns - record->at_ns), call->duration_ns,
                                       call->result, in_flight};
}

static void add_event(struct swi_profile *profile, struct swi_fault_record *record,
                      const struct swi_fault_event *fault)
{
    *record = swi_record_of_event(fault);
    record->label = swi_profile_add_string(profile, fault->label);
    record->program = swi_export_process(profile);
    record->arch = swi_profile_add_string(profile, SWI_ARCH_NAME);
    record->version = swi_profile_add_string(profile, SWI_VERSION);
    record->refused_call = swi_profile_add_string(profile, fault->refused_call);
    add_registers(&profile->faults, record, fault);
    for (size_t i = 0; fault->has_calls && i < fault->calls.count; i++)
        add_call(profile, record, &fault->calls.finished[i], false);
    if (fault->has_calls && fault->calls.has_in_flight)
        add_call(profile, record, &fault->calls.in_flight, true);
}

/* Makes samples of the snapshot's stacks, so that every export shows them: all of them where there
 * is no history, and otherwise that of a crash. */
static void add_snapshot_samples(struct swi_profile *profile, const struct swi_fault_record *record)
{
    bool has_history = profile->samples.count != 0;
    uint32_t event =
        has_history ? profile->samples.at[0].event : swi_profile_add_event(profile, "snapshot", 0);
    for (SWI_EACH_ROW(thread, &profile->faults.threads, record->threads))
        if (thread->stack && thread->pid == record->pid &&
            (!has_history || (record->registers.count && thread->tid == record->tid)))
            swi_profile_add_sample(profile, &(struct swi_sample){.time_ns = record->at_ns,
                                                                 .count = 1,
                                                                 .thread = thread->thread,
                                                                 .stack = thread->stack,
                                                                 .syscall = thread->wait.syscall,
                                                                 .event = event,
                                                                 .cpu = -1,
                                                                 .state = thread->state});
}

void swi_complete_record(struct swi_profile *profile, struct swi_fault_record *record,
                         const struct swi_regs *regs, struct swi_symbolizer *symbolizer)
{
    const struct swi_process process = swi_process_of(record->pid);
    swi_snapshot_process(profile, record, regs, symbolizer);
    swi_find_spin_loops(profile, record, &process.memory);
    if (symbolizer)
        swi_name_frames(profile, symbolizer, &swi_own_memory);
    swi_classify_waits(profile);
    if (!record->tid)
        record->tid = swi_choose_subject(profile, record);
    swi_add_shares(profile, record);
    if (symbolizer && record->kind == SWI_FAULT_HANG)
        swi_name_shares(profile, record, symbolizer);
    add_snapshot_samples(profile, record);
}

const struct swi_fault_record *swi_collect_fault(struct swi_profile *profile,
                                                 const struct swi_fault_event *fault,
                                                 struct swi_symbolizer *symbolizer)
{
    struct swi_fault_record *record = swi_vec_push(&profile->faults.records);
    if (!record)
        return NULL;
    bool has_site = fault->kind == SWI_FAULT_CRASH && fault->regs.known;
    struct swi_crash_site *site = has_site ? swi_crash_site_create(fault) : NULL;
    fault = site ? &site->fault : fault;
    profile->realtime_offset_ns = swi_realtime_offset();
    add_event(profile, record, fault);
    swi_notes_export(profile, record);
    swi_thread_notes_export(profile, record);
    swi_breadcrumbs_export(profile, record);
    if (fault->regs.known)
        drop_aftermath(profile, fault->tid, &fault->regs);
    struct swi_interrupted interrupted;
    if (swi_interrupted_get(record->pid, &interrupted))
        drop_aftermath(profile, interrupted.tid, &interrupted.regs);
    swi_complete_record(profile, record, &fault->regs, symbolizer);
    swi_notes_complete(profile, record);
    if (site)
        swi_collect_reason(profile, record, site);
    swi_crash_site_destroy(site);
    return record;
}
