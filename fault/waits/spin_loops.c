/* A spin loop that was inlined has no frame, so it is known by its instructions. */
#include "fault/waits/spin_loops.h"

#include "base/arch/idioms.h"

/* A wait for a CPU that has not ended yet reads as blocked, with no stack. A longer time than this
 * is taken for a real wait, after which the thread may be anywhere. */
#define UNSEEN_WAIT_MAX (100 * SWI_MS)

enum { SAMPLES_NEEDED = 4, SAMPLES_READ = 8, LOOP_BYTES = 48, THREADS_READ = 64 };

static bool is_spin_pc(uint64_t pc, const struct swi_memory *memory)
{
    struct swi_code_window code;
    return swi_memory_read(memory, pc - sizeof code.before, &code, sizeof code) &&
           swi_is_in_spin_loop(&code);
}

static bool spins(const struct swi_profile *profile, uint32_t thread,
                  const struct swi_memory *memory)
{
    uint64_t latest = 0;
    uint64_t unseen_ns = 0;
    size_t seen = 0;
    bool has_idiom = false;
    /* A thread's samples lie in the profile in time order. */
    for (size_t i = profile->samples.count; i-- > 0 && seen < SAMPLES_READ;) {
        const struct swi_sample *sample = &profile->samples.at[i];
        uint64_t pc = swi_leaf_frame(profile, sample->stack)->pc;
        if (sample->thread != thread)
            continue;
        if (sample->state == SWI_STATE_BLOCKED)
            unseen_ns += sample->count * profile->events.at[sample->event].period_ns;
        if (swi_pc_is_mark(pc) && unseen_ns <= UNSEEN_WAIT_MAX)
            continue;
        unseen_ns = 0;
        latest = latest ? latest : pc;
        if (sample->state != SWI_STATE_CPU || pc - latest + LOOP_BYTES > 2 * (uint64_t)LOOP_BYTES)
            break;
        seen += sample->count;
        has_idiom = has_idiom || is_spin_pc(pc, memory);
    }
    return has_idiom && seen >= SAMPLES_NEEDED;
}

void swi_find_spin_loops(struct swi_profile *profile, const struct swi_fault_record *record,
                         const struct swi_memory *memory)
{
    size_t read = 0;
    for (SWI_EACH_ROW(thread, &profile->faults.threads, record->threads))
        if (thread->pid == record->pid && thread->stack_is_sample &&
            thread->state != SWI_STATE_BLOCKED &&
            (thread->tid == record->tid || read++ < THREADS_READ) &&
            spins(profile, thread->thread, memory))
            thread->wait.kind = SWI_WAIT_SPIN_LOOP;
}
