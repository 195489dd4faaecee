/* Builds fault records for tests. */
#include "tests/fault/records.h"

#include "base/arch/arch.h"

static struct swi_profile the_profile;
static struct swi_analysis analysis;
struct swi_profile *const profile = &the_profile;
struct swi_fault_record *record;

uint32_t string(const char *text)
{
    return swi_profile_add_string(profile, text);
}

int new_record(void **state)
{
    (void)state;
    addresses_follow_names = true;
    new_profile(profile);
    profile->realtime_offset_ns = (int64_t)(1709211809 * SWI_SECOND + 250 * SWI_MS);
    swi_profile_add_note(profile, "command", "/opt/app/server");
    record = swi_vec_push(&profile->faults.records);
    *record = (struct swi_fault_record){.pid = PID,
                                        .at_ns = NOW,
                                        .window_ns = 5 * SWI_SECOND,
                                        .program = string("/opt/app/server"),
                                        .arch = string("x86_64"),
                                        .version = string("0.1.0")};
    return 0;
}

int free_record(void **state)
{
    swi_analysis_deinit(&analysis);
    swi_profile_deinit(profile);
    return free_texts(state);
}

void stall(enum swi_fault_kind kind, int tid, uint64_t ms)
{
    record->kind = (uint8_t)kind;
    record->tid = tid;
    record->length_ns = record->window_ns = ms * SWI_MS;
    record->stall_id = NOW - record->length_ns;
    if (kind != SWI_FAULT_HANG)
        return;
    record->deadline_ns = 500 * SWI_MS;
    record->label = string("main loop");
}

void crash(int number, int code, uint64_t address, int sender)
{
    record->kind = SWI_FAULT_CRASH;
    record->tid = PID;
    record->signal =
        (struct swi_signal){.number = number, .code = code, .sender = sender, .address = address};
    record->sp = 0x7ffc0000;
    record->pc = 0x1111 * (uint64_t)SWI_REG_PC;
    record->registers.count = 0;
    for (unsigned reg = 0; reg < SWI_REG_COUNT; reg++) {
        struct swi_register *row = swi_rows_push(&profile->faults.registers, &record->registers);
        row->value = reg == SWI_REG_SP ? record->sp : 0x1111 * (uint64_t)reg;
        swi_format(row->name, sizeof row->name, "%s", swi_reg_name(reg));
    }
}

struct swi_thread_state *thread(int tid, const char *name, const char *stack, const char *call,
                                uint32_t ms)
{
    struct swi_thread_state *state = swi_rows_push(&profile->faults.threads, &record->threads);
    *state = (struct swi_thread_state){PID,
                                       tid,
                                       add_thread(profile, tid, name),
                                       string(name),
                                       .state = call ? SWI_STATE_BLOCKED : SWI_STATE_CPU,
                                       .stack_is_sample = stack && !call,
                                       .wait.syscall = string(call)};
    if (stack)
        state->stack = add_samples(profile, state->thread, stack, NOW - ms * SWI_MS, ms / 10, call);
    return state;
}

void earlier(int tid, const char *stack, const char *call, uint32_t from_ms, uint32_t to_ms)
{
    for (SWI_EACH_ROW(state, &profile->faults.threads, record->threads))
        if (state->tid == tid)
            add_samples(profile, state->thread, stack, NOW - from_ms * SWI_MS,
                        (from_ms - to_ms) / 10, call);
}

void waits(struct swi_thread_state *state, struct swi_lock_wait lock, const char *name)
{
    state->wait = (struct swi_wait){(uint8_t)lock.kind,
                                    lock.timed,
                                    lock.shared,
                                    state->wait.syscall,
                                    .address = lock.address,
                                    .name = string(name),
                                    .readers = lock.readers};
    if (lock.owner)
        *swi_rows_push(&profile->faults.holders, &state->wait.holders) =
            (struct swi_holder){PID, lock.owner, .certain = true};
}

struct swi_descriptor *uses(struct swi_thread_state *state, int fd, const char *target)
{
    struct swi_descriptor *row =
        swi_rows_push(&profile->faults.descriptors, &state->wait.descriptors);
    *row = (struct swi_descriptor){fd, .target = string(target)};
    return row;
}

const struct swi_analysis *analysed(void)
{
    swi_analysis_deinit(&analysis);
    record->shares.count = 0;
    swi_add_shares(profile, record);
    swi_analyse(&analysis, profile, record);
    return &analysis;
}
