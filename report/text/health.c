/* How far a profile can be trusted: its modules, sources and losses. */
#include "base/sort.h"
#include "report/text/frames.h"
#include "report/text/words.h"
#include "table/cut.h"

#include <errno.h>
#include <string.h>

enum { SPARSE_LOOKS_HZ = 50, THREADS_NAMED = 4 };

static const struct {
    const char *what;
    const char *remedy;
} loss_words[SWI_LOSS_COUNT] = {
    [SWI_LOSS_RING_FULL] = {"samples came faster than they could be collected",
                            "Lower the rate, or leave the process a spare CPU."},
    [SWI_LOSS_THROTTLED] = {"the kernel held sampling back",
                            "Lower the rate, or raise kernel.perf_event_max_sample_rate."},
    [SWI_LOSS_INVALID] = {"a record or stack failed its checks, and is not shown as fact",
                          "A few are normal while libraries load and unload."},
    [SWI_LOSS_TABLE_FULL] = {"the stack table was full; the time is under [stack table full]",
                             "Give the table more memory, or keep a shorter history."},
    [SWI_LOSS_LOG_FULL] = {"the sample log was full, so the oldest samples went early",
                           "Give the log more memory, or lower the rate."},
    [SWI_LOSS_KERNEL] = {"time in the kernel, where perf events do not fire for a user; it is "
                         "under [kernel, stack unknown]",
                         "The timer engine gets these stacks too."},
    [SWI_LOSS_NO_SOURCE] = {"a thread ran while neither perf events nor a timer reached it; the "
                            "time is under [running, stack unknown]",
                            "A little is normal as a thread starts. If it is much, allow perf "
                            "events: see `stackwatch doctor`."},
    [SWI_LOSS_BLOCKED_UNSEEN] = {"a thread was blocked but never caught there; the time is under "
                                 "[blocked, stack unknown]",
                                 "Very short waits do this, and so does a process that may not "
                                 "read its own /proc files (after setuid)."},
    [SWI_LOSS_THREAD_UNSEEN] = {"CPU time of threads that ended before they were found",
                                "Threads that live longer, as in a pool, are followed."},
    [SWI_LOSS_UNKNOWN_ID] = {"perf.data records that belong to no event of the file",
                             "The file may be damaged or spliced; record it again."},
    [SWI_LOSS_NOT_WRITTEN] = {"the capture file could not be written for a time",
                              "Keep room on its disk, or bound it with --max-capture."},
};

static const char *const cut_words[SWI_CUT_COUNT] = {
    [SWI_CUT_UNKNOWN] = "the recording does not say why",
    [SWI_CUT_TOO_DEEP] = "deeper than the limit on frames",
    [SWI_CUT_COPY_ENDED] = "the callers lay beyond the part of the stack that was copied",
    [SWI_CUT_ABSENT_PAGE] = "the kernel's copy ended at a stack page that was never written, or "
                            "was swapped out",
    [SWI_CUT_NO_TABLE] = "the outermost frame shown is in code whose unwind tables are missing",
    [SWI_CUT_NO_REGISTER] = "the next caller depends on a value that the sample lacks, such as a "
                            "blocked thread's frame pointer",
    [SWI_CUT_OTHER_STACK] = "in a signal handler on an alternate stack, and only that was copied",
    [SWI_CUT_BAD_FRAME] = "the next return address failed its checks, as on a stack that is "
                          "overwritten or being switched",
    [SWI_CUT_NO_MEMORY] = "memory cannot be read: a seccomp filter forbids process_vm_readv and "
                          "pipe2, and /proc/self/mem is closed; allow one of the two calls",
};

static void put_module(struct swi_writer *out, const struct swi_profile *profile,
                       const struct swi_module *module)
{
    swi_print(out, "  %012lx-%012lx %s", module->start, module->end,
              swi_profile_string(profile, module->path));
    if (module->build_id)
        swi_print(out, " (%s)", swi_profile_string(profile, module->build_id));
    swi_put_char(out, '\n');
    if (module->note)
        swi_print(out, "    names are missing: %s\n", swi_profile_string(profile, module->note));
}

void swi_write_modules(struct swi_writer *out, const struct swi_profile *profile)
{
    SWI_VEC(bool) list = {0};
    bool *used = swi_vec_grow(&list, profile->modules.count); /* without it, all are listed */
    for (size_t id = 1; used && id < profile->frames.count; id++)
        used[profile->frames.at[id].module] = true;
    size_t listed = 0;
    for (size_t id = 1; id < profile->modules.count; id++) {
        if (used && !used[id])
            continue;
        put_module(out, profile, &profile->modules.at[id]);
        listed++;
    }
    if (!listed)
        swi_put_string(out, "  none known\n");
    swi_vec_deinit(&list);
}

static int put_events(struct swi_writer *out, const struct swi_profile *profile)
{
    SWI_VEC(uint64_t) counts = {0};
    if (!swi_vec_grow(&counts, profile->events.count))
        return -ENOMEM;
    for (size_t i = 0; i < profile->samples.count; i++)
        counts.at[profile->samples.at[i].event] += profile->samples.at[i].count;
    for (size_t id = 1; id < profile->events.count; id++) {
        const struct swi_event *event = &profile->events.at[id];
        swi_print(out, "  Event:    %s, %lu sample%s", swi_profile_string(profile, event->name),
                  counts.at[id], swi_plural(counts.at[id]));
        if (event->period_ns)
            swi_print(out, " at %.*f Hz\n", event->period_ns > SWI_SECOND ? 3 : 0,
                      1e9 / (double)event->period_ns);
        else
            swi_put_string(out, " (counts, not times)\n");
    }
    swi_vec_deinit(&counts);
    return 0;
}

static void put_look_rate(struct swi_writer *out, struct swi_look_rate rate)
{
    if (rate.thread_us < SWI_SECOND / SWI_US / 2)
        return;
    double hz = 1e6 * (double)rate.looks / (double)rate.thread_us;
    swi_print(out, "  Looks:    %.*f a second at each thread that kept waking (%lu in all)\n",
              hz < 10 ? 1 : 0, hz, rate.looks);
    if (hz < SPARSE_LOOKS_HZ)
        swi_put_string(out, "            The shares of brief waits rest on these. A larger CPU "
                            "budget gives more.\n");
}

static int compare_sources(const void *left, const void *right, void *context)
{
    const struct swi_thread *threads = context;
    const struct swi_thread *a = &threads[*(const uint32_t *)left];
    const struct swi_thread *b = &threads[*(const uint32_t *)right];
    if (a->sources != b->sources)
        return SWI_ORDER(a->sources, b->sources);
    return a->note != b->note ? SWI_ORDER(a->note, b->note) : SWI_ORDER(a->tid, b->tid);
}

/* For threads that have the same sources for the same reason. */
static void put_source(struct swi_writer *out, const struct swi_profile *profile,
                       const uint32_t *threads, size_t count)
{
    static const char *const names[] = {"perf events", "CPU timer", "/proc while blocked"};
    const struct swi_thread *first = &profile->threads.at[threads[0]];
    const char *separator = "";
    swi_put_string(out, first->sources ? "  Source:   " : "  Source:   none");
    for (size_t bit = 0; bit < SWI_COUNT_OF(names); bit++) {
        if (first->sources >> bit & 1) {
            swi_print(out, "%s%s", separator, names[bit]);
            separator = " + ";
        }
    }
    swi_put_string(out, ", for ");
    for (size_t i = 0; i < count && i < THREADS_NAMED; i++) {
        swi_put_string(out, i ? ", " : "");
        swi_put_thread_name(out, profile, threads[i]);
    }
    if (count > THREADS_NAMED)
        swi_print(out, " and %zu more", count - THREADS_NAMED);
    swi_put_char(out, '\n');
    if (first->note)
        swi_print(out, "            %s\n", swi_profile_string(profile, first->note));
}

static int put_sources(struct swi_writer *out, const struct swi_profile *profile)
{
    struct swi_thread *threads = profile->threads.at;
    SWI_VEC(uint32_t) list = {0};
    uint32_t *ids = swi_vec_grow(&list, profile->threads.count);
    if (!ids)
        return -ENOMEM;
    size_t count = 0;
    for (uint32_t id = 1; id < profile->threads.count; id++)
        if (threads[id].sources || threads[id].note)
            ids[count++] = id;
    swi_sort(ids, count, sizeof *ids, compare_sources, threads);
    for (size_t at = 0, end = 0; at < count; at = end) {
        while (end < count && threads[ids[end]].sources == threads[ids[at]].sources &&
               threads[ids[end]].note == threads[ids[at]].note)
            end++;
        put_source(out, profile, ids + at, end - at);
    }
    swi_vec_deinit(&list);
    return 0;
}

/* Past the reasons for a cut come the other two things that a stack can be. */
enum { REACH_ROOT = SWI_CUT_COUNT, REACH_NO_STACK, REACH_COUNT };

static uint8_t reach_of_root(const struct swi_frame *frame)
{
    if (!swi_frame_is_mark(frame))
        return REACH_ROOT;
    return frame->pc == SWI_MARK_TRUNCATED ? (uint8_t)swi_cut_of(frame->flags) : REACH_NO_STACK;
}

static int count_reach(const struct swi_profile *profile, uint64_t counts[REACH_COUNT])
{
    SWI_VEC(uint8_t) reach = {0};
    if (!swi_vec_grow(&reach, profile->stacks.count))
        return -ENOMEM;
    reach.at[0] = REACH_NO_STACK;
    for (size_t id = 1; id < profile->stacks.count; id++) {
        const struct swi_stack *stack = &profile->stacks.at[id];
        reach.at[id] = stack->caller ? reach.at[stack->caller]
                                     : reach_of_root(&profile->frames.at[stack->frame]);
    }
    for (size_t i = 0; i < profile->samples.count; i++)
        counts[reach.at[profile->samples.at[i].stack]] += profile->samples.at[i].count;
    swi_vec_deinit(&reach);
    return 0;
}

static void put_reach(struct swi_writer *out, const uint64_t counts[REACH_COUNT])
{
    struct swi_words share;
    uint64_t stacks = 0;
    for (size_t reach = 0; reach <= REACH_ROOT; reach++)
        stacks += counts[reach];
    if (stacks)
        swi_print(out, "  Stacks:   %s reach their root (%lu of %lu samples with a stack)\n",
                  swi_share_words(&share, counts[REACH_ROOT], stacks), counts[REACH_ROOT], stacks);
    for (size_t cut = 0; cut < SWI_CUT_COUNT; cut++)
        if (counts[cut])
            swi_print(out, "            %lu start%s with [truncated]: %s.\n", counts[cut],
                      counts[cut] == 1 ? "s" : "", cut_words[cut]);
}

static void put_losses(struct swi_writer *out, const struct swi_profile *profile)
{
    bool any = false;
    for (unsigned loss = 0; loss < SWI_LOSS_COUNT; loss++) {
        uint64_t count = profile->lost[loss];
        if (!count)
            continue;
        any = true;
        swi_print(out, "  Lost:     %lu %s%s (%s): %s.\n            %s\n", count,
                  loss == SWI_LOSS_UNKNOWN_ID ? "record" : "sample", swi_plural(count),
                  swi_loss_name(loss), loss_words[loss].what, loss_words[loss].remedy);
    }
    if (!any)
        swi_put_string(out, "  Lost:     nothing\n");
}

static void put_unnamed_jit(struct swi_writer *out, const struct swi_profile *profile)
{
    for (size_t id = 1; id < profile->frames.count; id++) {
        const struct swi_frame *frame = &profile->frames.at[id];
        if (frame->name || strcmp(swi_module_name(profile, frame->module), "[jit]") != 0)
            continue;
        swi_put_string(
            out,
            "  Names:    [jit] is code that was made at run time. To name it, start node with\n"
            "            --perf-basic-prof. For a JVM, run `jcmd PID Compiler.perfmap`, or start\n"
            "            it with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit.\n");
        return;
    }
}

int swi_write_health(struct swi_writer *out, const struct swi_profile *profile)
{
    uint64_t reach[REACH_COUNT] = {0};
    if (put_events(out, profile) < 0 || put_sources(out, profile) < 0 ||
        count_reach(profile, reach) < 0)
        return -ENOMEM;
    put_reach(out, reach);
    put_unnamed_jit(out, profile);
    put_look_rate(out, profile->look_rate);
    put_losses(out, profile);
    for (size_t i = 0; i < profile->notes.count; i++) {
        const struct swi_note *note = &profile->notes.at[i];
        if (strcmp(swi_profile_string(profile, note->key), "warning") == 0)
            swi_print(out, "  Warning:  %s\n", swi_profile_string(profile, note->value));
    }
    return 0;
}
