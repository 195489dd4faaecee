/* Writes a frame map: OpenHarmony's lines, then our trailer. */
#include "report/framemap/framemap.h"

#include "base/sort.h"
#include "report/text/frames.h"
#include "report/tree.h"

#include <string.h>

/* A chosen sample and its place in the map. */
struct placed {
    uint64_t time_ns;
    uint32_t index; /* in the profile */
    uint32_t count;
    uint32_t thread;
    uint32_t node;
};

struct map_writer {
    struct swi_writer *out;
    const struct swi_profile *profile;
    struct swi_tree tree;
    SWI_VEC(struct placed) samples; /* by thread */
    SWI_VEC(struct swi_tally) tallies;
    SWI_VEC(bool) frame_used;
    struct swi_bytes thread_text; /* the trailer's lines about threads */
    struct swi_writer thread_lines;
};

static void put_quoted(struct swi_writer *out, const struct swi_profile *profile, uint32_t string)
{
    const char *text = swi_profile_string(profile, string);
    swi_put_string(out, " \"");
    while (*text) {
        size_t size = strcspn(text, "\"\\");
        swi_put_text(out, text, size);
        text += size;
        if (*text)
            swi_print(out, "\\x%02x", (unsigned)*text++);
    }
    swi_put_char(out, '"');
}

static int compare_threads(const void *left, const void *right, void *context)
{
    const struct swi_profile *profile = ((const struct map_writer *)context)->profile;
    const struct swi_thread *a = &profile->threads.at[((const struct placed *)left)->thread];
    const struct swi_thread *b = &profile->threads.at[((const struct placed *)right)->thread];
    if (a->tid != b->tid)
        return SWI_ORDER(a->tid, b->tid);
    return a->birth != b->birth ? SWI_ORDER(a->birth, b->birth) : SWI_ORDER(a->pid, b->pid);
}

static int compare_places(const void *left, const void *right, void *context)
{
    (void)context;
    const struct placed *a = left;
    const struct placed *b = right;
    if (a->node != b->node)
        return SWI_ORDER(a->node, b->node);
    return a->time_ns != b->time_ns ? SWI_ORDER(a->time_ns, b->time_ns)
                                    : SWI_ORDER(a->index, b->index);
}

static int choose_samples(struct map_writer *map, const struct swi_filter *filter)
{
    uint64_t total = 0;
    for (size_t i = 0; i < map->profile->samples.count; i++) {
        struct swi_sample sample;
        if (!swi_filter_sample(map->profile, filter, i, &sample))
            continue;
        total += sample.count;
        if (total > SWI_FRAMEMAP_MAX_SAMPLES || i > UINT32_MAX)
            return -EFBIG;
        struct placed placed = {sample.time_ns, (uint32_t)i, sample.count, sample.thread, 0};
        if (!swi_vec_add(&map->samples, placed))
            return -ENOMEM;
    }
    swi_sort(map->samples.at, map->samples.count, sizeof *map->samples.at, compare_threads, map);
    return 0;
}

static const struct swi_sample *sample_of(const struct map_writer *map, const struct placed *placed)
{
    return &map->profile->samples.at[placed->index];
}

/* Builds the tree of one thread's samples, and sorts them by its nodes. */
static int place_samples(struct map_writer *map, struct placed *samples, size_t count)
{
    map->tallies.count = 0;
    struct swi_tally *tallies = swi_vec_grow(&map->tallies, count);
    if (!tallies)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        tallies[i].stack = sample_of(map, &samples[i])->stack;
        tallies[i].count = samples[i].count;
    }
    if (swi_tree_build(&map->tree, tallies, count) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        samples[i].node = swi_tree_find(&map->tree, tallies[i].stack);
    swi_sort(samples, count, sizeof *samples, compare_places, NULL);
    return 0;
}

static void put_times(struct swi_writer *out, const struct map_writer *map,
                      const struct placed *placed)
{
    uint64_t period = map->profile->events.at[sample_of(map, placed)->event].period_ns;
    uint64_t first = placed->time_ns + (uint64_t)map->profile->realtime_offset_ns;
    for (uint32_t i = 0; i < placed->count && !out->error; i++)
        swi_print(out, " %lu", first + i * period);
}

static void put_thread_line(struct map_writer *map, const struct placed *samples, size_t count)
{
    const struct swi_tree *tree = &map->tree;
    swi_print(map->out, "%d %zu", map->profile->threads.at[samples->thread].tid,
              tree->nodes.count - 1);
    size_t next = 0;
    for (size_t id = 1; id < tree->nodes.count; id++) {
        const struct swi_tree_node *node = &tree->nodes.at[id];
        bool is_leaf = node->size == 1;
        swi_print(map->out, " %u %lu %u %lu %d %lu", 2 * node->level, node->total, node->level,
                  map->profile->frames.at[node->frame].pc, is_leaf, is_leaf ? node->total : 0);
        for (; next < count && samples[next].node <= id; next++)
            if (is_leaf)
                put_times(map->out, map, &samples[next]);
    }
    swi_put_char(map->out, '\n');
}

static uint32_t leaf_frame(const struct map_writer *map, const struct placed *placed)
{
    uint32_t stack = swi_real_stack(map->profile, sample_of(map, placed)->stack);
    return map->profile->stacks.at[stack].frame;
}

static bool same_run(const struct map_writer *map, const struct placed *a, const struct placed *b)
{
    const struct swi_sample *first = sample_of(map, a);
    const struct swi_sample *second = sample_of(map, b);
    return a->node == b->node && first->event == second->event && first->state == second->state &&
           first->syscall == second->syscall && leaf_frame(map, a) == leaf_frame(map, b);
}

/* Describes the samples from the first on that differ only in time. Returns how many. */
static size_t put_run(struct map_writer *map, const struct placed *samples, size_t count)
{
    struct swi_writer *out = &map->thread_lines;
    const struct swi_sample *sample = sample_of(map, samples);
    uint32_t frame = leaf_frame(map, samples);
    uint64_t total = 0;
    size_t length = 0;
    while (length < count && same_run(map, samples, &samples[length]))
        total += samples[length++].count;
    map->frame_used.at[frame] = true;
    swi_print(out, "# samples %u %lu %u %u %s", samples->node - 1, total, sample->event,
              (unsigned)map->profile->frames.at[frame].flags, swi_state_name(sample->state));
    put_quoted(out, map->profile, sample->syscall);
    for (size_t i = 0; i < length && map->tree.nodes.at[samples->node].size > 1; i++)
        put_times(out, map, &samples[i]);
    swi_put_char(out, '\n');
    return length;
}

static void describe_thread(struct map_writer *map, const struct placed *samples, size_t count)
{
    struct swi_writer *out = &map->thread_lines;
    const struct swi_thread *thread = &map->profile->threads.at[samples->thread];
    swi_print(out, "# thread %d %d %lu %u", thread->tid, thread->pid, thread->birth,
              thread->sources);
    put_quoted(out, map->profile, thread->name);
    put_quoted(out, map->profile, thread->note);
    swi_put_string(out, "\n# frames");
    for (size_t id = 1; id < map->tree.nodes.count; id++) {
        const struct swi_frame *frame = &map->profile->frames.at[map->tree.nodes.at[id].frame];
        map->frame_used.at[map->tree.nodes.at[id].frame] = true;
        swi_print(out, " %u %u", frame->module, (unsigned)frame->flags);
    }
    swi_put_char(out, '\n');
    for (size_t at = 0; at < count;)
        at += put_run(map, samples + at, count - at);
}

static int put_threads(struct map_writer *map)
{
    struct placed *samples = map->samples.at;
    size_t threads = 0;
    for (size_t i = 0; i < map->samples.count; i++)
        threads += !i || samples[i].thread != samples[i - 1].thread;
    swi_print(map->out, "%zu\n", threads);
    for (size_t at = 0, end = 0; at < map->samples.count; at = end) {
        while (end < map->samples.count && samples[end].thread == samples[at].thread)
            end++;
        if (place_samples(map, samples + at, end - at) < 0)
            return -ENOMEM;
        put_thread_line(map, samples + at, end - at);
        describe_thread(map, samples + at, end - at);
    }
    return map->thread_lines.error;
}

static void put_events_and_modules(struct swi_writer *out, const struct swi_profile *profile)
{
    for (size_t id = 1; id < profile->events.count; id++) {
        swi_print(out, "# event %zu %lu", id, profile->events.at[id].period_ns);
        put_quoted(out, profile, profile->events.at[id].name);
        swi_put_char(out, '\n');
    }
    for (size_t id = 1; id < profile->modules.count; id++) {
        const struct swi_module *module = &profile->modules.at[id];
        swi_print(out, "# module %zu %d 0x%lx 0x%lx 0x%lx 0x%lx", id, module->pid, module->start,
                  module->end, module->bias, module->file_offset);
        put_quoted(out, profile, module->build_id);
        put_quoted(out, profile, module->path);
        swi_put_char(out, '\n');
    }
}

static void put_sources(const struct map_writer *map)
{
    for (size_t id = 1; id < map->profile->frames.count; id++) {
        const struct swi_frame *frame = &map->profile->frames.at[id];
        if (!map->frame_used.at[id] || !(frame->flags & SWI_FRAME_SCRIPT))
            continue;
        swi_print(map->out, "# source %lu %u %u %u", frame->pc, frame->module,
                  (unsigned)frame->flags, frame->line);
        put_quoted(map->out, map->profile, frame->file);
        swi_put_char(map->out, '\n');
    }
}

/* Code in the vDSO, the kernel or a JIT cannot be named once the process is gone. */
static void put_symbols(const struct map_writer *map)
{
    for (size_t id = 1; id < map->profile->frames.count; id++) {
        const struct swi_frame *frame = &map->profile->frames.at[id];
        if (!map->frame_used.at[id] || swi_frame_is_mark(frame) ||
            (!frame->name && !frame->function))
            continue;
        swi_print(map->out, "# symbol %lu %u %u 0x%lx", frame->pc, frame->module,
                  (unsigned)frame->flags, frame->function);
        put_quoted(map->out, map->profile, frame->name);
        swi_put_char(map->out, '\n');
    }
}

static void put_trailer(const struct map_writer *map)
{
    struct swi_writer *out = map->out;
    const struct swi_profile *profile = map->profile;
    swi_print(out, "# %s %d\n", SWI_FRAMEMAP_TRAILER, SWI_FRAMEMAP_VERSION);
    swi_print(out, "# realtime-offset %ld\n", profile->realtime_offset_ns);
    put_events_and_modules(out, profile);
    put_symbols(map);
    put_sources(map);
    swi_put(out, map->thread_text.at, map->thread_text.count);
    for (unsigned loss = 0; loss < SWI_LOSS_COUNT; loss++)
        if (profile->lost[loss])
            swi_print(out, "# lost %s %lu\n", swi_loss_name(loss), profile->lost[loss]);
    for (size_t i = 0; i < profile->notes.count; i++) {
        swi_put_string(out, "# note");
        put_quoted(out, profile, profile->notes.at[i].key);
        put_quoted(out, profile, profile->notes.at[i].value);
        swi_put_char(out, '\n');
    }
    swi_put_string(out, "# end\n");
}

int swi_write_framemap(struct swi_writer *out, const struct swi_profile *profile,
                       const struct swi_filter *filter)
{
    struct map_writer map = {.out = out, .profile = profile};
    map.thread_lines = swi_writer_to_bytes(&map.thread_text);
    int result = swi_tree_init(&map.tree, profile, SWI_TREE_BY_PC);
    if (!result)
        result = swi_vec_grow(&map.frame_used, profile->frames.count) ? 0 : -ENOMEM;
    if (!result)
        result = choose_samples(&map, filter);
    if (!result)
        result = put_threads(&map);
    if (!result)
        put_trailer(&map);
    swi_tree_deinit(&map.tree);
    swi_vec_deinit(&map.samples);
    swi_vec_deinit(&map.tallies);
    swi_vec_deinit(&map.frame_used);
    swi_vec_deinit(&map.thread_text);
    return result;
}
