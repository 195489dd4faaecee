/* Turns sample records into the profile's samples and stacks. */
#include "tools/perfdata/samples.h"

#include "tools/perfdata/embedded.h"

/* Newer than the oldest kernel headers that we build with. A cookie follows it. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

/* What a callchain says beyond its frames. */
struct chain_facts {
    uint64_t cookie;
    bool in_guest; /* whose mappings are not ours to know */
    bool at_limit; /* as long as the kernel lets it be */
};

void swi_sample_maker_deinit(struct swi_sample_maker *maker)
{
    swi_dwarf_deinit(&maker->dwarf);
    swi_idmap_deinit(&maker->deferred_by_cookie);
    swi_vec_deinit(&maker->deferred);
}

static void clear(struct swi_callchain *chain)
{
    chain->count = 0;
    chain->cut = false;
}

static void push(struct swi_callchain *chain, uint64_t pc, uint32_t flags)
{
    if (chain->count == SWI_COUNT_OF(chain->frames))
        chain->cut = true;
    else
        chain->frames[chain->count++] = (struct swi_raw_frame){.pc = pc, .flags = flags};
}

static uint64_t context_of(uint16_t misc)
{
    switch (misc & PERF_RECORD_MISC_CPUMODE_MASK) {
    case PERF_RECORD_MISC_KERNEL:
        return PERF_CONTEXT_KERNEL;
    case PERF_RECORD_MISC_USER:
    case PERF_RECORD_MISC_CPUMODE_UNKNOWN:
        return PERF_CONTEXT_USER;
    default:
        return PERF_CONTEXT_GUEST;
    }
}

/* Sorts a callchain's pcs into the kernel's and the user's. */
static struct chain_facts split_chain(struct swi_sample_maker *maker, struct swi_cursor words,
                                      uint64_t context, const struct perf_event_attr *attr)
{
    /* simpleperf has moved return addresses back into their calls already. */
    uint32_t caller = maker->machine->recording->by_simpleperf ? 0 : SWI_FRAME_RETURN;
    struct chain_facts facts = {0};
    clear(&maker->kernel);
    clear(&maker->user);
    while (swi_cursor_left(&words)) {
        uint64_t word = swi_take_u64(&words);
        if (word == CONTEXT_USER_DEFERRED) {
            facts.cookie = swi_take_u64(&words);
        } else if (word >= PERF_CONTEXT_MAX) {
            context = word;
        } else if (context == PERF_CONTEXT_KERNEL) {
            push(&maker->kernel, word, SWI_FRAME_KERNEL | (maker->kernel.count ? caller : 0));
        } else {
            facts.in_guest |= context != PERF_CONTEXT_USER;
            push(&maker->user, word, maker->user.count ? caller : 0);
        }
    }
    /* A chain that its producer unwound knows no limit, so only this very length tells. */
    size_t limit = attr->sample_max_stack ? attr->sample_max_stack : PERF_MAX_STACK_DEPTH;
    facts.at_limit = maker->kernel.count + maker->user.count == limit;
    return facts;
}

static struct swi_cursor find_chain(struct swi_sample_maker *maker,
                                    const struct swi_perf_sample *sample)
{
    const struct swi_recording *recording = maker->machine->recording;
    struct swi_cursor rest = sample->rest;
    if (sample->callchain_count || !recording->stack_nodes.count)
        return swi_cursor(sample->callchain, sample->callchain_count * sizeof(uint64_t));
    swi_take(&rest, swi_sub_saturating(rest.size, sizeof(uint64_t)));
    size_t count = swi_hiperf_callchain(recording, sample->pid, swi_take_u64(&rest),
                                        maker->stored_chain, SWI_COUNT_OF(maker->stored_chain));
    return swi_cursor(maker->stored_chain, count * sizeof(uint64_t));
}

/* With `--call-graph lbr` the branches are the calls that have not returned. */
static void add_open_calls(struct swi_callchain *user, const struct swi_perf_sample *sample)
{
    struct swi_cursor branches =
        swi_cursor(sample->branches, sample->branch_count * sizeof(struct perf_branch_entry));
    user->count = SWI_MIN(user->count, 1U);
    while (swi_cursor_left(&branches)) {
        struct swi_cursor branch = swi_take_cursor(&branches, sizeof(struct perf_branch_entry));
        uint64_t from = swi_take_u64(&branch);
        if (!user->count)
            push(user, swi_take_u64(&branch), 0);
        push(user, from, 0);
    }
}

/* Nothing in a callchain says that it is whole. It is not if it has only the pc, or if it ends
 * where there is no code, as one through code without frame pointers mostly does. */
static bool looks_whole(const struct swi_callchain *user, struct swi_recorded_process *process)
{
    if (!user->count)
        return !process->space.count; /* a kernel thread */
    return user->count > 1 && !user->cut &&
           swi_space_find(&process->space, user->frames[user->count - 1].pc);
}

static uint32_t step_to(struct swi_sample_maker *maker, uint32_t caller,
                        const struct swi_raw_frame *raw, struct swi_recorded_process *process)
{
    struct swi_known_step *known =
        &maker->steps[swi_hash_mix(swi_hash_mix(1, caller), raw->pc) % SWI_KNOWN_STEPS];
    if (process && known->version == process->version && known->pc == raw->pc &&
        known->caller == caller && known->flags == raw->flags)
        return known->stack;
    struct swi_profile *profile = maker->machine->recording->profile;
    uint32_t frame = swi_make_frame(maker->machine, process, raw->pc, raw->flags);
    uint32_t stack = swi_profile_add_stack(profile, caller, frame);
    /* A version says nothing of addresses outside the process's present mappings. */
    if (process && !(raw->flags & SWI_FRAME_KERNEL) && swi_space_find(&process->space, raw->pc))
        *known = (struct swi_known_step){raw->pc, process->version, raw->flags, caller, stack};
    return stack;
}

static uint32_t stack_on(struct swi_sample_maker *maker, uint32_t stack,
                         const struct swi_callchain *chain, struct swi_recorded_process *process)
{
    for (size_t i = chain->count; i-- > 0;)
        stack = step_to(maker, stack, &chain->frames[i], process);
    return stack;
}

static uint32_t root_of(struct swi_sample_maker *maker, bool whole, enum swi_cut cut)
{
    struct swi_profile *profile = maker->machine->recording->profile;
    const struct swi_frame mark = {.pc = SWI_MARK_TRUNCATED,
                                   .flags = (uint16_t)swi_cut_frame(cut).flags};
    return whole ? 0 : swi_profile_add_stack(profile, 0, swi_profile_add_frame(profile, &mark));
}

static uint32_t make_user_stack(struct swi_sample_maker *maker, const struct perf_event_attr *attr,
                                const struct swi_perf_sample *sample,
                                struct swi_recorded_process *process, bool may_be_whole)
{
    struct swi_callchain *user = &maker->user;
    if (sample->branch_count && attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
        add_open_calls(user, sample);
    bool whole = may_be_whole && looks_whole(user, process);
    enum swi_cut cut = SWI_CUT_UNKNOWN;
    /* simpleperf and hiperf unwind as they record, and then drop the copy. */
    if (sample->regs && attr->sample_type & PERF_SAMPLE_STACK_USER &&
        (sample->stack_size || user->count <= 1)) {
        struct swi_unwind_result result =
            swi_dwarf_unwind(&maker->dwarf, process, sample, attr->sample_regs_user,
                             maker->unwound.frames, SWI_COUNT_OF(maker->unwound.frames));
        maker->unwound.count = result.count;
        whole = result.stop == SWI_UNWIND_ROOT;
        if (whole || result.count >= user->count) {
            user = &maker->unwound;
            cut = result.cut;
        }
    }
    return stack_on(maker, root_of(maker, whole, cut), user, process);
}

static void defer(struct swi_sample_maker *maker, uint64_t cookie)
{
    struct swi_recording *recording = maker->machine->recording;
    struct swi_deferred deferred = {(uint32_t)recording->profile->samples.count,
                                    swi_idmap_get(&maker->deferred_by_cookie, cookie)};
    if (swi_recording_got(recording, swi_vec_add(&maker->deferred, deferred)))
        swi_recording_put(recording, &maker->deferred_by_cookie, cookie,
                          (uint32_t)maker->deferred.count);
}

static uint32_t make_stack(struct swi_sample_maker *maker, const struct swi_timed_record *timed,
                           const struct perf_event_attr *attr, struct swi_recorded_process *process)
{
    const struct swi_perf_sample *sample = &timed->sample;
    uint64_t context = context_of(timed->record.misc);
    struct chain_facts facts = split_chain(maker, find_chain(maker, sample), context, attr);
    bool has_chain = maker->kernel.count || maker->user.count;
    if (!has_chain && attr->sample_type & PERF_SAMPLE_IP) {
        facts.in_guest = context == PERF_CONTEXT_GUEST;
        if (context == PERF_CONTEXT_KERNEL)
            push(&maker->kernel, sample->ip, SWI_FRAME_KERNEL);
        else
            push(&maker->user, sample->ip, 0);
    }
    if (facts.cookie)
        defer(maker, facts.cookie);
    if (context == PERF_CONTEXT_USER && process->before_exec.count)
        swi_machine_end_exec(maker->machine, process);
    bool may_be_whole = has_chain && !facts.at_limit && !facts.cookie && !maker->kernel.cut;
    uint32_t stack =
        facts.in_guest ? stack_on(maker, root_of(maker, false, SWI_CUT_UNKNOWN), &maker->user, NULL)
                       : make_user_stack(maker, attr, sample, process, may_be_whole);
    return stack_on(maker, stack, &maker->kernel, process);
}

void swi_make_sample(struct swi_sample_maker *maker, const struct swi_timed_record *timed)
{
    struct swi_machine *machine = maker->machine;
    struct swi_recording *recording = machine->recording;
    const struct perf_event_attr *attr = &recording->events.attrs.at[timed->event];
    const struct swi_perf_sample *sample = &timed->sample;
    uint32_t thread = swi_machine_thread(machine, sample->pid, sample->tid);
    struct swi_recorded_process *process = swi_machine_process(machine, sample->pid);
    if (!process || !swi_recording_within(recording, recording->profile->samples.count + 1,
                                          SWI_PERFDATA_MAX_SAMPLES, "samples"))
        return;
    bool fixed_period = !(attr->sample_type & PERF_SAMPLE_PERIOD) && !attr->freq;
    struct swi_sample made = {
        .time_ns = sample->time,
        .event_count = fixed_period ? attr->sample_period : sample->period,
        .count = 1,
        .thread = thread,
        .stack = make_stack(maker, timed, attr, process),
        .event = timed->event,
        .cpu = (int16_t)(sample->cpu < 0 || sample->cpu > INT16_MAX ? -1 : sample->cpu)};
    swi_profile_add_sample(recording->profile, &made);
}

/* The kernel frames of `old` on top of `stack`. */
static uint32_t graft(struct swi_sample_maker *maker, uint32_t old, uint32_t stack)
{
    const struct swi_profile *profile = maker->machine->recording->profile;
    clear(&maker->kernel);
    for (; old; old = profile->stacks.at[old].caller) {
        const struct swi_frame *frame = swi_leaf_frame(profile, old);
        if (frame->flags & SWI_FRAME_KERNEL)
            push(&maker->kernel, frame->pc, frame->flags);
    }
    return stack_on(maker, stack, &maker->kernel, NULL);
}

void swi_complete_samples(struct swi_sample_maker *maker, const struct swi_timed_record *timed)
{
    struct swi_recording *recording = maker->machine->recording;
    struct swi_profile *profile = recording->profile;
    struct swi_cursor body = timed->record.body;
    uint64_t cookie = swi_take_u64(&body);
    uint64_t size = swi_take_u64(&body) * sizeof(uint64_t);
    struct swi_cursor words = swi_take_cursor(&body, size);
    uint32_t waiting = swi_idmap_get(&maker->deferred_by_cookie, cookie);
    if (!waiting || body.failed || profile->out_of_memory)
        return;
    uint32_t thread = profile->samples.at[maker->deferred.at[waiting - 1].sample].thread;
    struct swi_recorded_process *process =
        swi_machine_process(maker->machine, profile->threads.at[thread].pid);
    if (!process ||
        !swi_recording_got(recording, swi_idmap_set(&maker->deferred_by_cookie, cookie, 0)))
        return;
    struct chain_facts facts =
        split_chain(maker, words, PERF_CONTEXT_USER, &recording->events.attrs.at[timed->event]);
    bool whole = !facts.at_limit && maker->user.count && looks_whole(&maker->user, process);
    uint32_t stack =
        stack_on(maker, root_of(maker, whole, facts.at_limit ? SWI_CUT_TOO_DEEP : SWI_CUT_UNKNOWN),
                 &maker->user, process);
    for (; waiting; waiting = maker->deferred.at[waiting - 1].next) {
        struct swi_sample *sample = &profile->samples.at[maker->deferred.at[waiting - 1].sample];
        sample->stack = graft(maker, sample->stack, stack);
    }
}
