/* Copies raw frames and the flight recorder into a profile. */
#include "table/export.h"

#include "base/arch/syscalls.h"
#include "base/clock.h"
#include "base/sys.h"
#include "base/writer.h"
#include "process/process.h"
#include "table/script_frames.h"

uint32_t swi_export_process(struct swi_profile *profile)
{
    char link[SWI_PROC_PATH_BYTES];
    char path[512];
    if (swi_read_link(AT_FDCWD, swi_process_path(&swi_own_process, "exe", link), path,
                      sizeof path) > 0)
        swi_profile_add_note(profile, "command", path);
    swi_profile_add_note(profile, "arch", SWI_ARCH_NAME);
    return swi_profile_add_string(profile, path);
}

/* The profile's id for a module of the list, or 0 if its record is gone. */
static uint32_t export_module(struct swi_profile *profile, const struct swi_modules *modules,
                              uint32_t module, int pid)
{
    const struct swi_loaded_module *loaded = module ? swi_modules_get(modules, module) : NULL;
    if (!loaded)
        return 0;
    struct swi_module copy = {.start = loaded->code.start,
                              .end = loaded->code.end,
                              .bias = loaded->bias,
                              .file_offset = loaded->file_offset,
                              .pid = pid};
    copy.path = swi_profile_add_string(profile, loaded->path);
    copy.build_id = swi_profile_add_string(profile, loaded->build_id);
    return swi_profile_add_module(profile, &copy);
}

static uint32_t export_native_frame(struct swi_profile *profile, const struct swi_raw_frame *raw,
                                    uint32_t module)
{
    const struct swi_frame frame = {.pc = raw->pc, .module = module, .flags = (uint16_t)raw->flags};
    return swi_profile_add_frame(profile, &frame);
}

static uint32_t export_script_frame(struct swi_profile *profile, const struct swi_modules *modules,
                                    const struct swi_raw_frame *raw, int pid)
{
    const struct swi_script_names *names = swi_modules_script_names(modules);
    const char *function = swi_script_names_get(names, swi_raw_function(raw));
    const char *file = swi_script_names_get(names, swi_raw_file(raw));
    const struct swi_script_place place = {names->module, function ? function : "[name table full]",
                                           file ? file : "", raw->module};
    return swi_profile_add_script_frame(profile, pid, &place);
}

uint32_t swi_export_frames(struct swi_profile *profile, const struct swi_modules *modules,
                           const struct swi_raw_frame *frames, size_t count, int pid)
{
    uint32_t stack = 0;
    while (count-- > 0) {
        const struct swi_raw_frame *raw = &frames[count];
        uint32_t frame = raw->flags & SWI_FRAME_SCRIPT
                             ? export_script_frame(profile, modules, raw, pid)
                             : export_native_frame(
                                   profile, raw, export_module(profile, modules, raw->module, pid));
        stack = swi_profile_add_stack(profile, stack, frame);
    }
    return stack;
}

enum { MODULE_MEMO_SIZE = 64, FRAME_MEMO_SIZE = 128 };

struct exporter {
    struct swi_profile *profile;
    const struct swi_history *history;
    const struct swi_modules *modules;
    uint64_t from_ns;
    uint64_t to_ns;
    bool streaming;
    int pid;
    uint32_t event;
    uint64_t counts;
    uint64_t counts_without_stack;
    /* The profile's ids by the history's, 0 until needed; and room for one path to the root. */
    uint32_t *stack_ids;
    uint32_t *thread_ids;
    uint32_t *path;
    struct {
        uint32_t raw, id;
    } module_memo[MODULE_MEMO_SIZE];
    struct {
        uint32_t node, id; /* of a node with that frame */
    } frame_memo[FRAME_MEMO_SIZE];
};

static uint32_t module_id(struct exporter *exporter, uint32_t raw)
{
    __typeof__(&exporter->module_memo[0]) memo = &exporter->module_memo[raw % MODULE_MEMO_SIZE];
    if (memo->raw != raw) {
        memo->raw = raw;
        memo->id = export_module(exporter->profile, exporter->modules, raw, exporter->pid);
    }
    return memo->id;
}

/* A recursion has the same few frames in many nodes, and a script frame's names are dear to find.
 */
static uint32_t frame_id(struct exporter *exporter, uint32_t node)
{
    const struct swi_stack_node *nodes = exporter->history->stacks.nodes;
    const struct swi_raw_frame *raw = &nodes[node].frame;
    __typeof__(&exporter->frame_memo[0]) memo =
        &exporter->frame_memo[swi_hash_mix(raw->pc, raw->module) % FRAME_MEMO_SIZE];
    if (!memo->node || memcmp(&nodes[memo->node].frame, raw, sizeof *raw) != 0) {
        memo->node = node;
        memo->id =
            raw->flags & SWI_FRAME_SCRIPT
                ? export_script_frame(exporter->profile, exporter->modules, raw, exporter->pid)
                : export_native_frame(exporter->profile, raw, module_id(exporter, raw->module));
    }
    return memo->id;
}

static uint32_t stack_id(struct exporter *exporter, uint32_t node)
{
    const struct swi_stack_node *nodes = exporter->history->stacks.nodes;
    size_t depth = 0;
    for (; node && !exporter->stack_ids[node]; node = nodes[node].caller)
        exporter->path[depth++] = node;
    uint32_t id = exporter->stack_ids[node];
    while (depth-- > 0) {
        id =
            swi_profile_add_stack(exporter->profile, id, frame_id(exporter, exporter->path[depth]));
        exporter->stack_ids[exporter->path[depth]] = id;
    }
    return id;
}

static uint32_t joined_notes(struct swi_profile *profile, const struct swi_history_thread *thread)
{
    char text[640];
    struct swi_writer out = swi_writer_to_buffer(text, sizeof text);
    for (size_t i = 0; i < SWI_THREAD_NOTES; i++)
        if (thread->notes[i])
            swi_print(&out, "%s%s", out.total ? "; " : "", thread->notes[i]);
    return swi_profile_add_string(profile, text);
}

static uint32_t thread_id(struct exporter *exporter, uint32_t index)
{
    if (exporter->thread_ids[index])
        return exporter->thread_ids[index];
    struct swi_profile *profile = exporter->profile;
    const struct swi_history_thread *kept = &exporter->history->threads.at[index];
    uint32_t id = swi_profile_add_thread(
        profile,
        &(struct swi_thread){.pid = exporter->pid, .tid = kept->tid, .birth = kept->birth});
    if (id) {
        struct swi_thread *thread = &profile->threads.at[id];
        thread->name = swi_profile_add_text(profile, kept->name, sizeof kept->name);
        thread->note = joined_notes(profile, kept);
        thread->sources |= kept->sources;
    }
    return exporter->thread_ids[index] = id;
}

static uint32_t syscall_id(struct swi_profile *profile, int number)
{
    if (number < 0)
        return 0;
    char unknown[24];
    const char *name = swi_syscall_name(number);
    return swi_profile_add_string(
        profile, name ? name : swi_format(unknown, sizeof unknown, "syscall_%d", number));
}

static void export_run(void *context, const struct swi_run *run)
{
    struct exporter *exporter = context;
    const struct swi_history *history = exporter->history;
    uint64_t from_ns = exporter->streaming ? history->threads.at[run->thread].streamed_until_ns
                                           : exporter->from_ns;
    struct swi_sample sample = {.time_ns = run->time_ns,
                                .count = run->count,
                                .event = exporter->event,
                                .cpu = -1,
                                .state = run->state};
    if (!swi_sample_clip(&sample, history->period_ns, from_ns, exporter->to_ns))
        return;
    if (run->state == SWI_STATE_CPU)
        sample.cpu = (int16_t)(run->place - 1);
    else
        sample.wait_object = run->place;
    sample.thread = thread_id(exporter, run->thread);
    sample.stack = stack_id(exporter, run->stack);
    sample.syscall = syscall_id(exporter->profile, run->syscall);
    swi_profile_add_sample(exporter->profile, &sample);
    exporter->counts += sample.count;
    if (run->stack == SWI_MARK_TABLE_FULL)
        exporter->counts_without_stack += sample.count;
}

static void export_runs(struct exporter *exporter, uint64_t position, struct swi_bytes *scratch)
{
    const struct swi_history *history = exporter->history;
    struct swi_profile *profile = exporter->profile;
    size_t stacks = history->stacks.untouched;
    size_t bytes = (stacks + history->threads.count + SWI_DEPTH_MAX + 1) * sizeof(uint32_t);
    scratch->count = 0;
    exporter->stack_ids = (void *)swi_vec_grow(scratch, bytes);
    if (!exporter->stack_ids) {
        profile->out_of_memory = true;
        return;
    }
    exporter->thread_ids = exporter->stack_ids + stacks;
    exporter->path = exporter->thread_ids + history->threads.count;
    exporter->pid = swi_getpid();
    exporter->event = swi_profile_add_event(profile, SWI_WALL_EVENT, history->period_ns);
    profile->realtime_offset_ns = swi_realtime_offset();
    swi_history_each(history, position, export_run, exporter);
}

void swi_export_window(struct swi_profile *profile, const struct swi_history *history,
                       const struct swi_modules *modules, uint64_t from_ns, uint64_t to_ns)
{
    struct exporter exporter = {profile, history, modules, .from_ns = from_ns, .to_ns = to_ns};
    struct swi_bytes scratch = {0};
    export_runs(&exporter, 0, &scratch);
    swi_vec_deinit(&scratch);
    for (size_t loss = 0; loss < SWI_LOSS_COUNT; loss++)
        profile->lost[loss] += history->lost[loss];
    swi_add_looks(&profile->look_rate, history->look_rate);
}

void swi_export_news(struct swi_profile *profile, struct swi_history *history,
                     const struct swi_modules *modules, struct swi_stream_position *position)
{
    struct exporter exporter = {profile, history, modules, .to_ns = SWI_NEVER, .streaming = true};
    export_runs(&exporter, position->log, &history->stream_scratch);
    for (size_t i = 1; i < history->threads.count; i++) {
        struct swi_history_thread *thread = &history->threads.at[i];
        if (thread->open.count)
            thread->streamed_until_ns = swi_run_end(history, &thread->open);
    }

    uint64_t lost[SWI_LOSS_COUNT];
    for (size_t loss = 0; loss < SWI_LOSS_COUNT; loss++)
        lost[loss] = history->lost[loss] - position->lost[loss];
    /* What gave way after the stream had it is no loss to the stream; what expired before is. */
    lost[SWI_LOSS_TABLE_FULL] = exporter.counts_without_stack;
    lost[SWI_LOSS_LOG_FULL] = history->periods - position->periods - exporter.counts;
    for (size_t loss = 0; loss < SWI_LOSS_COUNT; loss++) {
        profile->lost[loss] += lost[loss];
        position->lost[loss] = history->lost[loss];
    }
    profile->look_rate.looks += history->look_rate.looks - position->look_rate.looks;
    profile->look_rate.thread_us += history->look_rate.thread_us - position->look_rate.thread_us;
    position->look_rate = history->look_rate;
    position->log = history->end;
    position->periods = history->periods;
}
