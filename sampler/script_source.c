/* Script frames in the sampler. */
#include "sampler/script_source.h"

#include "base/map.h"
#include "sampler/sampler.h"
#include "unwind/vm/tracker.h"

#define SWEEP_INTERVAL SWI_SECOND

/* A handler may be running at any time, so `stacks` is never unmapped, and a VM that has been
 * published never changes. */
static struct {
    const struct swi_vm *vm;
    struct swi_script_stack *stacks; /* a shared one, then one for each slot */
    bool shared_is_taken;            /* acquired and released like a lock */
    struct swi_vm published[8];      /* a process may unload its interpreter and load it again */
    size_t published_count;
    uint64_t next_sweep_ns;
    struct swi_vm_tracker vms;
} source;

/* Spares threads that run no scripts the search for their state. */
static bool may_be_in_vm(const struct swi_vm *vm, const struct swi_snapshot *snapshot)
{
    struct swi_cursor words = swi_cursor(snapshot->stack, snapshot->stack_size);
    bool found = swi_vm_has_pc(vm, snapshot->regs.value[SWI_REG_PC]);
    while (!found && swi_cursor_left(&words))
        found = swi_vm_has_pc(vm, swi_strip_pointer_auth(swi_take_u64(&words)));
    return found;
}

static size_t read_as(void *tid, uint64_t address, void *buffer, size_t size)
{
    return swi_read_own_memory_as(*(const int *)tid, address, buffer, size);
}

/* A slot is used too seldom to remember names for long, so handlers share one reader. None waits
 * for it. */
static bool read_through_shared(const struct swi_vm *vm, const struct swi_vm_thread *thread,
                                struct swi_script_stack *stack)
{
    if (__atomic_exchange_n(&source.shared_is_taken, true, __ATOMIC_ACQUIRE))
        return false;
    vm->language->read_stack(vm, thread, source.stacks);
    bool copied = swi_script_stack_copy(stack, source.stacks);
    __atomic_store_n(&source.shared_is_taken, false, __ATOMIC_RELEASE);
    return copied;
}

void swi_script_source_read(size_t slot, int tid, uint64_t now_ns, struct swi_snapshot *snapshot)
{
    /* Acquire: pairs with the store in publish(). */
    const struct swi_vm *vm = __atomic_load_n(&source.vm, __ATOMIC_ACQUIRE);
    snapshot->script = NULL;
    if (!vm || !swi_script_frames_enabled() || !may_be_in_vm(vm, snapshot))
        return;
    const struct swi_memory memory = {read_as, &tid};
    const struct swi_vm_thread thread = {&memory, tid, snapshot, now_ns};
    struct swi_script_stack *stack = &source.stacks[1 + slot];
    if (!read_through_shared(vm, &thread, stack))
        vm->language->read_stack(vm, &thread, stack);
    snapshot->script = stack;
}

static void publish(const struct swi_vm *vm)
{
    const struct swi_vm *known = source.vm;
    if (vm && known && known->code_start == vm->code_start && known->code_end == vm->code_end)
        return;
    if (vm && !source.stacks)
        source.stacks = swi_map_unforked((1 + swi_timer_slot_count()) * sizeof *source.stacks,
                                         "stackwatch script frames");
    struct swi_vm *copy = NULL;
    if (vm && source.stacks) {
        copy = &source.published[source.published_count++ % SWI_COUNT_OF(source.published)];
        *copy = *vm;
    }
    /* Release: publishes the copy and the buffers. */
    if (copy != known)
        __atomic_store_n(&source.vm, copy, __ATOMIC_RELEASE);
}

/* Drops the names that no stack of any history has any more. */
static void sweep_names(struct swi_collector *collector, uint64_t now_ns)
{
    struct swi_script_names *names = swi_modules_script_names(collector->modules);
    if (!swi_script_names_need_sweep(names) || now_ns < source.next_sweep_ns)
        return;
    struct swi_script_names kept = {0};
    for (const struct swi_sampler *sampler = collector->samplers; sampler;
         sampler = sampler->next) {
        const struct swi_stack_table *table = &sampler->history.stacks;
        for (uint32_t id = SWI_MARK_END; id < table->untouched; id++) {
            const struct swi_stack_node *node = &table->nodes[id];
            if (node->refs && node->frame.flags & SWI_FRAME_SCRIPT) {
                swi_script_names_keep(&kept, names, swi_raw_function(&node->frame));
                swi_script_names_keep(&kept, names, swi_raw_file(&node->frame));
            }
        }
    }
    swi_script_names_replace(names, &kept);
    source.next_sweep_ns = now_ns + SWEEP_INTERVAL;
}

/* A perf sample's. */
static bool was_taken_by_kernel(const struct swi_followed *thread,
                                const struct swi_snapshot *snapshot)
{
    return thread->perf.ring.control && !snapshot->live_stack;
}

static void note_what_is_missing(struct swi_sampler *sampler, const struct swi_followed *thread,
                                 const struct swi_snapshot *snapshot,
                                 const struct swi_mixed_result *result)
{
    const char **note = &swi_record_of(sampler, thread)->notes[SWI_NOTE_SCRIPT];
    if (result->in_refused_vm)
        *note = source.vms.refusal.text;
    else if (!result->in_vm || !was_taken_by_kernel(thread, snapshot))
        return;
    else if (sampler->config.engine == SWI_ENGINE_PERF)
        *note = "it has Python frames only while blocked, because perf events cannot read them; "
                "the auto and timer engines can";
    else if (thread->timer_refusals)
        *note = "its perf samples have no Python frames, which only a CPU timer can read";
}

struct swi_unwind_result swi_unwind_followed(struct swi_sampler *sampler,
                                             struct swi_followed *thread,
                                             const struct swi_snapshot *snapshot)
{
    struct swi_collector *collector = sampler->collector;
    const struct swi_mixed_request request = {collector->unwinder, collector->modules, snapshot,
                                              thread->task.tid, collector->wake_ns};
    swi_collector_code(collector);
    sweep_names(collector, request.now_ns);
    struct swi_mixed_result result =
        swi_unwind_mixed(&source.vms, &request,
                         (struct swi_frame_buffer){collector->frames, sampler->config.depth, NULL});
    publish(swi_vm_of(&source.vms));
    thread->runs_scripts |= result.in_vm;
    note_what_is_missing(sampler, thread, snapshot, &result);
    return result.native;
}

bool swi_has_scripts(const struct swi_collector *collector)
{
    (void)collector;
    return swi_vm_of(&source.vms) && swi_script_frames_enabled();
}

void swi_script_source_reset_after_fork(void)
{
    if (!source.stacks)
        return;
    source.vm = NULL;
    source.vms = (struct swi_vm_tracker){0};
    source.stacks = NULL;
    source.shared_is_taken = false;
}
