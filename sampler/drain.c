/* Turns what a thread's CPU sources have copied into samples. */
#include "sampler/drain.h"

#include "sampler/attribute.h"

struct drain {
    struct swi_sampler *sampler;
    struct swi_followed *thread;
    struct swi_seen_wait wait;
    bool any;
};

static void add_sample(struct drain *drain, const struct swi_snapshot *snapshot, uint64_t time_ns,
                       uint32_t count, int cpu)
{
    struct swi_sampler *sampler = drain->sampler;
    struct swi_followed *thread = drain->thread;
    uint32_t stack = swi_keep_snapshot(sampler, thread, snapshot);
    if (!thread->latest_stack)
        swi_set_latest_stack(sampler, thread, stack);
    uint32_t gap = swi_time_account_gap(&thread->account, time_ns, count);
    if (gap)
        swi_attribute_runnable(sampler, thread,
                               gap - swi_attribute_blocked(sampler, thread, gap, drain->wait));
    if (thread->wait.stack)
        drain->wait = thread->wait;
    drain->any = true;

    swi_attribute_sample(sampler, thread, count, stack, cpu);
    swi_set_latest_stack(sampler, thread, stack);
    swi_stack_table_release(&sampler->history.stacks, stack);
}

static void take_record(struct drain *drain, const struct swi_perf_record *record)
{
    struct swi_followed *thread = drain->thread;
    struct swi_perf_item item;
    switch (swi_perf_source_decode(record, thread->perf.shape, thread->task.tid, &item)) {
    case SWI_PERF_SAMPLE:
        drain->sampler->counts.perf_samples++;
        thread->ring_samples++;
        add_sample(drain, &item.snapshot, item.time_ns, 1, item.cpu);
        break;
    case SWI_PERF_LOST: /* the thread's clock tells how much, also before this record is written */
        thread->ring_overflowed = true;
        break;
    case SWI_PERF_THROTTLED:
        thread->throttled = true;
        break;
    case SWI_PERF_INVALID:
        swi_attribute_cpu(drain->sampler, thread, 1, SWI_MARK_LOST, SWI_LOSS_INVALID);
        break;
    case SWI_PERF_OTHER:
        break;
    }
}

static void drain_ring(struct drain *drain)
{
    struct swi_perf_source *perf = &drain->thread->perf;
    if (!perf->ring.control || !swi_perf_ring_begin(&perf->ring))
        return;
    size_t room = perf->ring.size - (perf->ring.head - perf->ring.tail);
    drain->thread->ring_overflowed |= room < perf->shape.copy_bytes + SWI_PERF_RECORD_OVERHEAD;
    struct swi_perf_record record;
    while (swi_perf_ring_next(&perf->ring, drain->sampler->collector->copy, &record))
        take_record(drain, &record);
    swi_perf_ring_release(&perf->ring);
}

static void drain_timer(struct drain *drain)
{
    struct swi_followed *thread = drain->thread;
    struct swi_collector *collector = drain->sampler->collector;
    for (size_t i = 0; i < collector->timer_sample_count; i++) {
        struct swi_timer_sample *sample = collector->timer_samples[i];
        if (!sample || sample->timer != thread->timer)
            continue;
        uint32_t count = (uint32_t)swi_sub_saturating(sample->periods, thread->written_off);
        thread->written_off = 0;
        thread->signalled_ns = sample->time_ns;
        thread->masked_cpu_ns = 0;
        drain->sampler->counts.timer_samples++;
        add_sample(drain, &sample->snapshot, sample->time_ns, count, sample->cpu);
        swi_timer_release(sample);
        collector->timer_samples[i] = NULL;
    }
    swi_attribute_cpu(drain->sampler, thread, swi_timer_take_lost(thread->timer), SWI_MARK_LOST,
                      SWI_LOSS_RING_FULL);
}

bool swi_drain(struct swi_sampler *sampler, struct swi_followed *thread,
               struct swi_seen_wait earlier)
{
    struct drain drain = {sampler, thread, earlier.stack ? earlier : thread->wait, false};
    drain_ring(&drain);
    if (thread->timer)
        drain_timer(&drain);
    return drain.any;
}

bool swi_has_samples(const struct swi_sampler *sampler, struct swi_followed *thread)
{
    if (thread->perf.ring.control)
        return swi_perf_ring_begin(&thread->perf.ring);
    const struct swi_collector *collector = sampler->collector;
    for (size_t i = 0; thread->timer && i < collector->timer_sample_count; i++)
        if (collector->timer_samples[i] && collector->timer_samples[i]->timer == thread->timer)
            return true;
    return false;
}
