/* Chooses samples and builds the tables that the writers share. */
#include "tools/writers/selection.h"

#include "base/sort.h"
#include "report/text/text.h"

#include <stdlib.h>
#include <string.h>

enum { RECORDS_MAX = 20 * 1000 * 1000, GAPS_TO_JUDGE_BY = 1023 };

uint32_t swi_pair_id(struct swi_selection *selection, struct swi_pairs *pairs, uint32_t first,
                     uint32_t second)
{
    uint64_t hash = swi_hash_mix(swi_hash_mix(1, first), second);
    struct swi_index_probe probe = swi_index_probe(&pairs->index, hash);
    for (uint32_t id; (id = swi_index_next(&pairs->index, &probe));)
        if (pairs->list.at[id - 1].first == first && pairs->list.at[id - 1].second == second)
            return id;
    if (!swi_vec_add(&pairs->list, (struct swi_pair){first, second}) ||
        !swi_index_add(&pairs->index, hash, (uint32_t)pairs->list.count)) {
        selection->out_of_memory = true;
        return 0;
    }
    return (uint32_t)pairs->list.count;
}

void swi_pairs_deinit(struct swi_pairs *pairs)
{
    swi_vec_deinit(&pairs->list);
    swi_index_deinit(&pairs->index);
}

/* Makes a word of what `out` has put into the scratch space. */
static uint32_t finish_word(struct swi_selection *selection, const struct swi_writer *out)
{
    struct swi_bytes *scratch = &selection->scratch;
    uint32_t word = swi_profile_add_text(&selection->words, scratch->at, scratch->count);
    selection->out_of_memory |= out->error || selection->words.out_of_memory;
    scratch->count = 0;
    return word;
}

uint32_t swi_word(struct swi_selection *selection, const char *text)
{
    struct swi_writer out = swi_writer_to_bytes(&selection->scratch);
    swi_put_text(&out, text, strlen(text));
    return finish_word(selection, &out);
}

uint32_t swi_word_of(struct swi_selection *selection, uint32_t string)
{
    return swi_word(selection, swi_profile_string(selection->profile, string));
}

const char *swi_word_text(const struct swi_selection *selection, uint32_t word)
{
    return swi_profile_string(&selection->words, word);
}

uint64_t swi_event_step(const struct swi_selection *selection, uint32_t event)
{
    uint64_t period_ns = selection->profile->events.at[event].period_ns;
    return period_ns ? period_ns : selection->usual_gap_ns;
}

uint64_t swi_sample_weight(const struct swi_profile *profile, const struct swi_sample *sample)
{
    uint64_t period_ns = profile->events.at[sample->event].period_ns;
    return sample->event_count ? sample->event_count : SWI_MAX(period_ns, 1);
}

int swi_check_record_count(const struct swi_selection *selection)
{
    if (selection->count <= RECORDS_MAX)
        return 0;
    return swi_fail(selection->error, -E2BIG,
                    "%llu samples are more than the %d that this format takes; "
                    "choose fewer with --state or --tid",
                    (unsigned long long)selection->count, RECORDS_MAX);
}

static int compare_numbers(const void *a, const void *b, void *context)
{
    (void)context;
    return SWI_ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

static int compare_times(const void *left, const void *right, void *context)
{
    const struct swi_sample *a = left;
    const struct swi_sample *b = right;
    (void)context;
    return a->thread != b->thread ? SWI_ORDER(a->thread, b->thread)
                                  : SWI_ORDER(a->time_ns, b->time_ns);
}

static int compare_kinds(const void *left, const void *right, void *context)
{
    const struct swi_sample *a = left;
    const struct swi_sample *b = right;
    (void)context;
    if (a->thread != b->thread)
        return SWI_ORDER(a->thread, b->thread);
    if (a->event != b->event)
        return SWI_ORDER(a->event, b->event);
    if (a->state != b->state)
        return SWI_ORDER(a->state, b->state);
    return a->syscall != b->syscall ? SWI_ORDER(a->syscall, b->syscall)
                                    : SWI_ORDER(a->stack, b->stack);
}

static bool choose_samples(struct swi_selection *selection)
{
    struct swi_sample sample;
    for (size_t i = 0; i < selection->profile->samples.count; i++) {
        if (!swi_filter_sample(selection->profile, selection->filter, i, &sample) || !sample.count)
            continue;
        if (!swi_vec_add(&selection->samples, sample))
            return false;
        selection->count += sample.count;
    }
    return true;
}

static bool add_up(struct swi_selection *selection)
{
    swi_sort(selection->samples.at, selection->samples.count, sizeof(struct swi_sample),
             compare_kinds, NULL);
    struct swi_total *total = NULL;
    for (size_t i = 0; i < selection->samples.count; i++) {
        const struct swi_sample *sample = &selection->samples.at[i];
        if (!total || compare_kinds(&total->sample, sample, NULL) != 0)
            total = swi_vec_push(&selection->totals);
        if (!total)
            return false;
        total->sample = *sample;
        total->count += sample->count;
        total->event_count += swi_sample_weight(selection->profile, sample) * sample->count;
    }
    return true;
}

/* The median, of gaps taken from all over the profile. */
static uint64_t usual_gap(const struct swi_sample *samples, size_t count)
{
    uint64_t gaps[GAPS_TO_JUDGE_BY];
    size_t found = 0;
    for (size_t i = 1; i < count; i += count / GAPS_TO_JUDGE_BY + 1)
        if (samples[i].thread == samples[i - 1].thread &&
            samples[i].time_ns > samples[i - 1].time_ns)
            gaps[found++] = samples[i].time_ns - samples[i - 1].time_ns;
    swi_sort(gaps, found, sizeof *gaps, compare_numbers, NULL);
    return found ? gaps[found / 2] : SWI_MS;
}

static void order_by_time(struct swi_selection *selection)
{
    swi_sort(selection->samples.at, selection->samples.count, sizeof(struct swi_sample),
             compare_times, NULL);
    selection->usual_gap_ns = usual_gap(selection->samples.at, selection->samples.count);
    for (size_t i = 0; i < selection->samples.count; i++) {
        const struct swi_sample *sample = &selection->samples.at[i];
        uint64_t end = sample->time_ns + sample->count * swi_event_step(selection, sample->event);
        selection->start_ns = i ? SWI_MIN(selection->start_ns, sample->time_ns) : sample->time_ns;
        selection->end_ns = SWI_MAX(selection->end_ns, end);
    }
}

static void mark_in_use(struct swi_selection *selection, uint32_t stack)
{
    for (; stack && !selection->path_of[stack]; stack = selection->profile->stacks.at[stack].caller)
        selection->path_of[stack] = 1;
}

static bool label_stacks(struct swi_selection *selection)
{
    const struct swi_profile *profile = selection->profile;
    uint32_t *labels = selection->labels = calloc(profile->frames.count, sizeof *labels);
    uint32_t *path_of = selection->path_of = calloc(profile->stacks.count, sizeof *path_of);
    if (!labels || !path_of)
        return false;
    for (size_t i = 0; i < selection->totals.count; i++)
        mark_in_use(selection, selection->totals.at[i].sample.stack);
    for (size_t i = 0; i < profile->faults.threads.count; i++) {
        mark_in_use(selection, profile->faults.threads.at[i].stack);
        mark_in_use(selection, profile->faults.threads.at[i].origin);
    }
    for (size_t i = 0; i < profile->faults.shares.count; i++)
        mark_in_use(selection, profile->faults.shares.at[i].stack);
    for (size_t id = 1; id < profile->stacks.count; id++) {
        struct swi_stack stack = profile->stacks.at[id];
        if (!path_of[id])
            continue;
        if (!labels[stack.frame]) {
            struct swi_writer out = swi_writer_to_bytes(&selection->scratch);
            swi_put_frame_label(&out, profile, stack.frame);
            labels[stack.frame] = finish_word(selection, &out);
        }
        path_of[id] =
            swi_pair_id(selection, &selection->paths, path_of[stack.caller], labels[stack.frame]);
    }
    return !selection->out_of_memory;
}

int swi_write_selection(swi_selection_writer *write, struct swi_writer *out,
                        const struct swi_profile *profile, const struct swi_filter *filter,
                        struct swi_error *error)
{
    struct swi_selection selection = {.profile = profile, .filter = filter, .error = error};
    int result = -ENOMEM;
    if (!swi_profile_init(&selection.words) && choose_samples(&selection) && add_up(&selection) &&
        label_stacks(&selection)) {
        order_by_time(&selection);
        result = write(out, &selection);
    }
    if (result == -ENOMEM || selection.out_of_memory)
        result = swi_fail(error, -ENOMEM, "out of memory");
    swi_vec_deinit(&selection.samples);
    swi_vec_deinit(&selection.totals);
    swi_vec_deinit(&selection.scratch);
    swi_profile_deinit(&selection.words);
    swi_pairs_deinit(&selection.paths);
    free(selection.labels);
    free(selection.path_of);
    return result;
}
