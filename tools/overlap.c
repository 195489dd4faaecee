/* Finds the times that several inputs cover, and leaves each to the input that reaches it first. */
#include "tools/overlap.h"

#include "base/idmap.h"
#include "base/sort.h"

#include <errno.h>
#include <string.h>

/* Samples of one input that follow each other without a gap. */
struct run {
    uint64_t track; /* stands for the process, the thread and the event */
    uint64_t start_ns, end_ns;
    size_t input;
    size_t first, count;
};

struct origin {
    uint32_t process; /* the number of the process's first input, from 1 */
    bool overlaps;
    uint64_t lost[SWI_LOSS_COUNT]; /* in that first input's entry: what the process has counted */
};

struct overlap {
    struct swi_input *inputs;
    SWI_VEC(struct origin) origins; /* by input */
    SWI_VEC(struct run) runs;
    struct swi_idmap processes; /* by the hash of each of their modules */
};

static uint64_t hash_string(uint64_t hash, const struct swi_profile *profile, uint32_t string)
{
    const char *text = swi_profile_string(profile, string);
    return swi_hash_mix(hash, swi_hash_bytes(text, strlen(text)));
}

static bool is_relocated(const struct swi_module *module)
{
    return module->bias != 0;
}

/* Containers share their pids, so a process is told by where its libraries lie, which is random.
 * One with none of those is told by its program, and by when its machine was started. */
static uint32_t find_process(struct overlap *overlap, size_t input)
{
    const struct swi_profile *profile = &overlap->inputs[input].profile;
    uint64_t boot = (uint64_t)profile->realtime_offset_ns / (4 * SWI_SECOND);
    bool any_relocated = false;
    for (size_t id = 1; id < profile->modules.count; id++)
        any_relocated |= is_relocated(&profile->modules.at[id]);
    uint32_t process = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t id = 1; id < profile->modules.count; id++) {
            const struct swi_module *module = &profile->modules.at[id];
            uint64_t key = swi_hash_mix(swi_hash_mix(any_relocated ? 1 : boot, module->start),
                                        (uint32_t)module->pid);
            key = hash_string(key, profile, module->path);
            if (any_relocated && !is_relocated(module))
                continue;
            if (pass)
                swi_idmap_set(&overlap->processes, key, process);
            else if (!process)
                process = swi_idmap_get(&overlap->processes, key);
        }
        process = process ? process : (uint32_t)input + 1;
    }
    return process;
}

static int by_track_then_time(const void *left, const void *right, void *context)
{
    const struct swi_sample *a = left;
    const struct swi_sample *b = right;
    (void)context;
    if (a->thread != b->thread)
        return SWI_ORDER(a->thread, b->thread);
    return a->event != b->event ? SWI_ORDER(a->event, b->event) : SWI_ORDER(a->time_ns, b->time_ns);
}

static uint64_t track_of(const struct swi_profile *profile, uint32_t process,
                         const struct swi_sample *sample)
{
    const struct swi_thread *thread = &profile->threads.at[sample->thread];
    uint64_t hash = swi_hash_mix(swi_hash_mix(swi_hash_mix(1, process), (uint32_t)thread->pid),
                                 (uint32_t)thread->tid);
    return hash_string(hash, profile, profile->events.at[sample->event].name);
}

/* A gap of less than a period is a timer's jitter. */
static bool add_runs(struct overlap *overlap, size_t input)
{
    struct swi_profile *profile = &overlap->inputs[input].profile;
    struct swi_sample *samples = profile->samples.at;
    swi_sort(samples, profile->samples.count, sizeof *samples, by_track_then_time, NULL);
    struct run *run = NULL;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct swi_sample *sample = &samples[i];
        uint64_t period_ns = profile->events.at[sample->event].period_ns;
        if (!profile->threads.at[sample->thread].pid)
            continue;
        if (!run || sample->thread != samples[run->first].thread ||
            sample->event != samples[run->first].event ||
            swi_sub_saturating(sample->time_ns, run->end_ns) > period_ns) {
            if (!(run = swi_vec_push(&overlap->runs)))
                return false;
            *run = (struct run){track_of(profile, overlap->origins.at[input].process, sample),
                                sample->time_ns, .input = input, .first = i};
        }
        uint64_t end_ns = sample->time_ns + SWI_MAX(sample->count * period_ns, 1);
        run->end_ns = SWI_MAX(run->end_ns, end_ns);
        run->count++;
    }
    return true;
}

/* Of two runs that start together, the longer comes first. */
static int by_start(const void *left, const void *right, void *context)
{
    const struct run *a = left;
    const struct run *b = right;
    (void)context;
    if (a->track != b->track)
        return SWI_ORDER(a->track, b->track);
    if (a->start_ns != b->start_ns)
        return SWI_ORDER(a->start_ns, b->start_ns);
    return a->end_ns != b->end_ns ? SWI_ORDER(b->end_ns, a->end_ns) : SWI_ORDER(a->input, b->input);
}

/* A sample that is wholly covered keeps its place, with a count of 0. */
static void cut_run(struct overlap *overlap, const struct run *run, uint64_t from_ns)
{
    struct swi_profile *profile = &overlap->inputs[run->input].profile;
    for (size_t i = run->first; i < run->first + run->count; i++) {
        struct swi_sample *sample = &profile->samples.at[i];
        if (!swi_sample_clip(sample, profile->events.at[sample->event].period_ns, from_ns,
                             SWI_NEVER))
            sample->count = 0;
    }
}

static void cut_runs(struct overlap *overlap)
{
    swi_sort(overlap->runs.at, overlap->runs.count, sizeof(struct run), by_start, NULL);
    const struct run *longest = NULL; /* of this track so far, the run that ends last */
    for (size_t i = 0; i < overlap->runs.count; i++) {
        const struct run *run = &overlap->runs.at[i];
        bool is_same_track = longest && longest->track == run->track;
        if (is_same_track && run->start_ns < longest->end_ns && run->input != longest->input) {
            cut_run(overlap, run, longest->end_ns);
            overlap->origins.at[run->input].overlaps =
                overlap->origins.at[longest->input].overlaps = true;
        }
        if (!is_same_track || run->end_ns > longest->end_ns)
            longest = run;
    }
}

/* Losses have no time, so of inputs that overlap, the one with the most counts. */
static void cut_losses(struct overlap *overlap, size_t input)
{
    uint64_t *counted = overlap->origins.at[overlap->origins.at[input].process - 1].lost;
    uint64_t *lost = overlap->inputs[input].profile.lost;
    for (size_t cause = 0; cause < SWI_LOSS_COUNT; cause++) {
        lost[cause] = swi_sub_saturating(lost[cause], counted[cause]);
        counted[cause] += lost[cause];
    }
}

int swi_remove_overlaps(struct swi_input *inputs, size_t count)
{
    struct overlap overlap = {.inputs = inputs};
    bool fits = swi_vec_grow(&overlap.origins, count);
    for (size_t i = 0; fits && i < count; i++)
        if (inputs[i].profile.realtime_offset_ns) {
            overlap.origins.at[i].process = find_process(&overlap, i);
            fits = add_runs(&overlap, i);
        }
    if (fits)
        cut_runs(&overlap);
    for (size_t i = 0; fits && i < count; i++)
        if (overlap.origins.at[i].overlaps)
            cut_losses(&overlap, i);
    swi_vec_deinit(&overlap.origins);
    swi_vec_deinit(&overlap.runs);
    swi_idmap_deinit(&overlap.processes);
    return fits ? 0 : -ENOMEM;
}
