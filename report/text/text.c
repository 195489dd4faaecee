/* The whole text report, most important things first. */
#include "report/text/text.h"

#include "base/sort.h"
#include "report/capture/capture.h"
#include "report/text/frames.h"
#include "report/text/short_name.h"
#include "report/text/summary.h"
#include "report/text/tree_text.h"
#include "report/text/words.h"

#include <errno.h>
#include <string.h>

enum {
    NAME_COLUMNS = 24,
    MEMBERS_LISTED = 8, /* a larger group gets one row of the table */
    GROUPS_DETAILED = 40,
    FUNCTIONS_LISTED = 10,
    TREE_LINES = 80,
    LONE_TREE_LINES = 400,
    TREE_LINES_AFTER_FAULTS = 30,
    WRAP_COLUMN = 88,
};

struct report {
    struct swi_writer *out;
    const struct swi_profile *profile;
    struct swi_tallies tallies;
    struct swi_tree tree;
    struct swi_summary summary;
    SWI_VEC(struct swi_tree_node) functions;
    uint64_t period_ns; /* of the event in hand */
    bool shows_stopped;
    unsigned flags;
};

static void set_style(const struct report *report, const char *style)
{
    if (!(report->flags & SWI_TEXT_COLOUR))
        return;
    swi_put_string(report->out, "\033[");
    swi_print(report->out, "%sm", style);
}

static void begin_heading(const struct report *report)
{
    swi_put_char(report->out, '\n');
    set_style(report, "1");
}

static void end_heading(const struct report *report)
{
    set_style(report, "0");
    swi_put_char(report->out, '\n');
}

static void put_heading(const struct report *report, const char *text)
{
    begin_heading(report);
    swi_put_string(report->out, text);
    end_heading(report);
}

/* The program's own notes start with "app.", and are in each fault's record too. */
static bool is_shown_elsewhere(const struct report *report, const char *key)
{
    return strcmp(key, "verdict") == 0 || strcmp(key, "warning") == 0 ||
           strcmp(key, SWI_UNFINISHED_NOTE) == 0 ||
           (report->flags & SWI_TEXT_AFTER_FAULTS &&
            (strcmp(key, "signature") == 0 || swi_starts_with(key, "app.")));
}

static void put_opening(const struct report *report)
{
    struct swi_writer *out = report->out;
    const struct swi_profile *profile = report->profile;
    const char *verdict = swi_profile_note(profile, "verdict");
    if (report->flags & SWI_TEXT_AFTER_FAULTS) {
        put_heading(report, "The history of every thread");
    } else if (verdict) {
        set_style(report, "1;31");
        swi_print(out, "%s", verdict);
        end_heading(report);
        swi_put_char(out, '\n');
    }
    struct swi_words words;
    uint64_t offset = (uint64_t)profile->realtime_offset_ns;
    swi_print(
        out, "recorded: %s",
        swi_duration_words(&words, (double)(report->tallies.to_ns - report->tallies.from_ns)));
    if (offset && report->tallies.list.count)
        swi_print(out, " from %s", swi_date_words(&words, report->tallies.from_ns + offset));
    swi_put_char(out, '\n');
    for (size_t i = 0; i < profile->notes.count; i++) {
        const char *key = swi_profile_string(profile, profile->notes.at[i].key);
        if (!is_shown_elsewhere(report, key))
            swi_print(out, "%s: %s\n", key,
                      swi_profile_string(profile, profile->notes.at[i].value));
    }
}

/* The length of the start that all the members' names share, in whole characters. */
static size_t shared_length(const struct swi_profile *profile, const struct swi_thread_group *group,
                            const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 1; i < group->count; i++) {
        const char *other =
            swi_profile_string(profile, profile->threads.at[group->members[i].thread].name);
        size_t equal = 0;
        while (equal < length && other[equal] == name[equal])
            equal++;
        length = equal;
    }
    while (length && (name[length] & 0xc0) == 0x80)
        length--;
    return length;
}

/* "worker-*", or the one name that all have. */
static void put_group_name(struct swi_writer *out, const struct swi_profile *profile,
                           const struct swi_thread_group *group)
{
    if (group->count == 1) {
        swi_put_thread_name(out, profile, group->members->thread);
        return;
    }
    uint32_t name = profile->threads.at[group->members->thread].name;
    bool all_equal = name != 0;
    for (size_t i = 1; i < group->count; i++)
        all_equal &= profile->threads.at[group->members[i].thread].name == name;
    const char *text = swi_profile_string(profile, name);
    swi_put_text(out, text, shared_length(profile, group, text));
    swi_put_string(out, all_equal ? "" : "*");
}

static void put_name_column(const struct report *report, const struct swi_thread_group *group)
{
    char name[160];
    struct swi_writer text = swi_writer_to_buffer(name, sizeof name);
    put_group_name(&text, report->profile, group);
    if (group->count > 1)
        swi_print(&text, " (%zu threads)", group->count);
    size_t columns = 0;
    for (const char *at = name; *at; at++)
        columns += (*at & 0xc0) != 0x80;
    swi_print(report->out, "  %s%*s", name, (int)swi_sub_saturating(NAME_COLUMNS, columns), "");
}

static void put_states(const struct report *report, const struct swi_split *split)
{
    struct swi_words words;
    for (unsigned state = 0; state < SWI_STATE_COUNT; state++) {
        uint64_t count = split->by_state[state];
        if (state != SWI_STATE_STOPPED || report->shows_stopped)
            swi_print(report->out, " %9s",
                      count ? swi_share_words(&words, count, split->total) : "-");
    }
    if (split->syscall)
        swi_print(report->out, "  %s (%s)", swi_profile_string(report->profile, split->syscall),
                  swi_share_words(&words, split->in_syscall, split->total));
}

static void put_row(const struct report *report, const struct swi_thread_group *group, uint64_t all)
{
    struct swi_writer *out = report->out;
    const struct swi_split *split = &group->split;
    struct swi_words words;
    put_name_column(report, group);
    if (group->count == 1)
        swi_print(out, " %7d", report->profile->threads.at[group->members->thread].tid);
    else
        swi_print(out, " %7s", "average");
    if (report->period_ns) {
        double ns = (double)split->samples * (double)report->period_ns / (double)group->count;
        swi_print(out, " %11s", swi_duration_words(&words, ns));
    } else {
        swi_print(out, " %11.0f %7s", (double)split->samples / (double)group->count,
                  swi_share_words(&words, split->total, all * group->count));
    }
    if (report->period_ns || split->by_state[SWI_STATE_CPU] != split->total)
        put_states(report, split);
    swi_put_char(out, '\n');
}

static void put_table(struct report *report)
{
    const struct swi_summary *summary = &report->summary;
    struct swi_split all = {0};
    for (size_t i = 0; i < summary->groups.count; i++) {
        all.total += summary->groups.at[i].split.total;
        for (unsigned state = 0; state < SWI_STATE_COUNT; state++)
            all.by_state[state] += summary->groups.at[i].split.by_state[state];
    }
    report->shows_stopped = all.by_state[SWI_STATE_STOPPED] != 0;
    swi_print(report->out, "  %-*s %7s %11s%s", NAME_COLUMNS, "THREAD", "TID",
              report->period_ns ? "TIME" : "SAMPLES", report->period_ns ? "" : "   SHARE");
    if (report->period_ns || all.by_state[SWI_STATE_CPU] != all.total)
        swi_print(report->out, "    ON CPU  RUNNABLE   BLOCKED%s  BLOCKED MOST IN",
                  report->shows_stopped ? "   STOPPED" : "");
    swi_put_char(report->out, '\n');
    for (size_t i = 0; i < summary->groups.count; i++) {
        const struct swi_thread_group *group = &summary->groups.at[i];
        if (group->count > MEMBERS_LISTED)
            put_row(report, group, all.total);
        for (size_t j = 0; group->count <= MEMBERS_LISTED && j < group->count; j++) {
            const struct swi_thread_summary *member = &group->members[j];
            put_row(report, &(struct swi_thread_group){member, 1, member->split, false}, all.total);
        }
    }
}

/* Every member: by name where they are few, else as ranges of tids. */
static void put_members(const struct report *report, const struct swi_thread_group *group)
{
    struct swi_writer *out = report->out;
    const struct swi_thread *threads = report->profile->threads.at;
    bool by_name = group->count <= MEMBERS_LISTED;
    uint64_t line_start = out->total;
    swi_put_string(out, by_name ? "  Threads: " : "  Tids: ");
    for (size_t i = 0; i < group->count; i++) {
        bool wraps = out->total - line_start > WRAP_COLUMN;
        line_start = wraps ? out->total : line_start;
        swi_put_string(out, !i ? "" : wraps ? ",\n    " : ", ");
        int64_t first = threads[group->members[i].thread].tid;
        int64_t last = first;
        for (; !by_name && i + 1 < group->count; i++, last++)
            if (threads[group->members[i + 1].thread].tid != last + 1)
                break;
        if (by_name)
            swi_put_thread_name(out, report->profile, group->members[i].thread);
        swi_print(out, by_name ? " (%ld)" : "%ld", first);
        if (last != first)
            swi_print(out, "-%ld", last);
    }
    swi_put_char(out, '\n');
}

static int compare_keys(const void *left, const void *right, void *context)
{
    (void)context;
    const struct swi_tree_node *a = left;
    const struct swi_tree_node *b = right;
    return a->key != b->key ? SWI_ORDER(a->key, b->key) : SWI_ORDER(b->self, a->self);
}

static int compare_own_samples(const void *left, const void *right, void *tree)
{
    const struct swi_tree_node *a = left;
    const struct swi_tree_node *b = right;
    return a->self != b->self ? SWI_ORDER(b->self, a->self)
                              : strcmp(swi_tree_key(tree, a), swi_tree_key(tree, b));
}

/* Leaves one node for each function that samples end in, whoever called it; heaviest first. */
static int rank_functions(struct report *report)
{
    report->functions.count = 0;
    struct swi_tree_node *list = swi_vec_grow(&report->functions, report->tree.nodes.count);
    if (!list)
        return -ENOMEM;
    size_t leaves = 0;
    for (size_t id = 1; id < report->tree.nodes.count; id++)
        if (report->tree.nodes.at[id].self)
            list[leaves++] = report->tree.nodes.at[id];
    swi_sort(list, leaves, sizeof *list, compare_keys, NULL);
    size_t count = 0;
    for (size_t i = 0; i < leaves; i++) {
        if (count && list[count - 1].key == list[i].key)
            list[count - 1].self += list[i].self;
        else
            list[count++] = list[i];
    }
    swi_sort(list, count, sizeof *list, compare_own_samples, &report->tree);
    report->functions.count = count;
    return 0;
}

/* How many samples end in the node's function; with `same_callers`, at the node itself. */
static uint64_t samples_at(struct report *report, const struct swi_tree_node *node,
                           bool same_callers)
{
    if (!(report->flags & SWI_TEXT_SHARES))
        return node->self;
    uint64_t samples = 0;
    for (size_t i = 0; i < report->summary.gathered.count; i++) {
        const struct swi_tally *tally = &report->summary.gathered.at[i];
        const struct swi_tree_node *leaf =
            &report->tree.nodes.at[swi_tree_find(&report->tree, tally->stack)];
        if (same_callers ? leaf == node : leaf->key == node->key)
            samples += tally->samples;
    }
    return samples;
}

static void put_functions(struct report *report, uint64_t total)
{
    struct swi_writer *out = report->out;
    const struct swi_profile *profile = report->profile;
    swi_put_string(out, "  Innermost functions:\n");
    for (size_t i = 0; i < report->functions.count && i < FUNCTIONS_LISTED; i++) {
        const struct swi_tree_node *node = &report->functions.at[i];
        uint32_t id = profile->stacks.at[node->own_stack].frame;
        const struct swi_frame *frame = &profile->frames.at[id];
        struct swi_words share;
        swi_print(out, "    %6s %7lu  ", swi_share_words(&share, node->self, total),
                  samples_at(report, node, false));
        (report->flags & SWI_TEXT_SHORT ? swi_put_short_label : swi_put_frame_label)(out, profile,
                                                                                     id);
        swi_put_frame_source(out, profile, id, false);
        if (frame->name && frame->module)
            swi_print(out, "  in %s", swi_module_name(profile, frame->module));
        swi_put_char(out, '\n');
    }
}

static void put_group_heading(const struct report *report, const struct swi_thread_group *group)
{
    struct swi_writer *out = report->out;
    struct swi_words amount;
    begin_heading(report);
    if (group->count > 1)
        swi_print(out, "%zu threads with the same heaviest stack, ", group->count);
    else
        swi_put_string(out, "Thread ");
    put_group_name(out, report->profile, group);
    if (group->count == 1)
        swi_print(out, " (%d)", report->profile->threads.at[group->members->thread].tid);
    swi_print(out, ": %s%s", swi_amount_words(&amount, group->split.samples, report->period_ns),
              group->count > 1 ? " in all" : "");
    end_heading(report);
    if (group->count > 1)
        put_members(report, group);
}

static int put_group(struct report *report, const struct swi_thread_group *group)
{
    struct swi_summary *summary = &report->summary;
    if (swi_summary_gather(summary, group) < 0 ||
        swi_tree_build(&report->tree, summary->gathered.at, summary->gathered.count) < 0 ||
        rank_functions(report) < 0)
        return -ENOMEM;
    const struct swi_tree_node *heaviest = &report->tree.nodes.at[swi_tree_heaviest(&report->tree)];
    struct swi_words share;
    struct swi_words amount;
    put_group_heading(report, group);
    if (report->functions.count > 1)
        put_functions(report, group->split.total);
    swi_print(report->out, "  Heaviest stack, %s (%s):\n",
              swi_share_words(&share, heaviest->self, group->split.total),
              swi_amount_words(&amount, samples_at(report, heaviest, true), report->period_ns));
    swi_put_folded_stack(report->out, report->profile, heaviest->own_stack, "    ", report->flags);
    if (heaviest->self == group->split.total)
        return 0; /* the tree would say the same */
    swi_print(report->out, "  Call tree, in %s:\n",
              report->flags & SWI_TEXT_SHARES ? "shares" : "samples");
    size_t lines = summary->groups.count == 1 ? LONE_TREE_LINES : TREE_LINES;
    return swi_put_tree(report->out, &report->tree,
                        report->flags & SWI_TEXT_AFTER_FAULTS ? TREE_LINES_AFTER_FAULTS : lines, 4,
                        report->flags);
}

/* Each event has a part of its own, since their counts do not add up. */
static int put_event(struct report *report, size_t *next)
{
    const struct swi_event *event =
        &report->profile->events.at[report->tallies.list.at[*next].event];
    const char *name = swi_profile_string(report->profile, event->name);
    report->period_ns = event->period_ns;
    int result = swi_summarize(&report->summary, &report->tree, &report->tallies, next);
    if (result < 0)
        return result;
    begin_heading(report);
    swi_put_string(report->out,
                   event->period_ns ? "Where the time went" : "Where the samples fell");
    if (swi_tallies_mix_events(&report->tallies) || strcmp(name, SWI_WALL_EVENT) != 0)
        swi_print(report->out, ": %s%s", name, event->period_ns ? "" : " (counts, not times)");
    end_heading(report);
    if (report->flags & SWI_TEXT_SHARES && !event->period_ns)
        swi_put_string(
            report->out,
            "  Shares follow the samples' periods; --weight samples counts each as one.\n");
    put_table(report);
    size_t groups = report->summary.groups.count;
    for (size_t i = 0; !result && i < groups && i < GROUPS_DETAILED; i++)
        result = put_group(report, &report->summary.groups.at[i]);
    if (groups > GROUPS_DETAILED)
        swi_print(report->out,
                  "\nThe stacks of %zu more threads or groups are left out; --tid shows any one.\n",
                  groups - GROUPS_DETAILED);
    return result;
}

static int put_report(struct report *report)
{
    put_opening(report);
    if (!report->tallies.list.count)
        put_heading(report, report->profile->samples.count ? "No sample matches the filter."
                                                           : "The profile holds no samples.");
    for (size_t next = 0; next < report->tallies.list.count;)
        if (put_event(report, &next) < 0)
            return -ENOMEM;
    put_heading(report, "Modules");
    swi_write_modules(report->out, report->profile);
    put_heading(report, "Sampling health");
    return swi_write_health(report->out, report->profile);
}

int swi_write_text_report(struct swi_writer *out, const struct swi_profile *profile,
                          const struct swi_filter *filter, unsigned flags)
{
    struct report report = {.out = out, .profile = profile, .flags = flags};
    report.flags |= filter && filter->by_period ? SWI_TEXT_SHARES : 0;
    int result = swi_tallies_init(&report.tallies, profile, filter);
    if (!result)
        result = swi_tree_init(&report.tree, profile, SWI_TREE_BY_FUNCTION);
    if (!result)
        result = put_report(&report);
    swi_tallies_deinit(&report.tallies);
    swi_tree_deinit(&report.tree);
    swi_summary_deinit(&report.summary);
    swi_vec_deinit(&report.functions);
    return result;
}
