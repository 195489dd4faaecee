/* Call trees as text. To fit a limit, a tree gives up first the repeats of its recursions, then
 * the middle of long runs without a branch, and last its lightest branches. */
#include "report/text/tree_text.h"

#include "base/sort.h"
#include "report/text/frames.h"
#include "report/text/words.h"

#include <errno.h>

enum {
    STEADY_LEVELS = 24, /* deeper than this, only a branch indents further */
    MAX_INDENT = 96,
    RUN_HEAD = 10, /* the frames that stay at the two ends of a long run */
    RUN_TAIL = 14,
};

struct row {
    uint32_t node;
    uint32_t key;
    uint32_t children;
    uint32_t run; /* rows from this one on that follow each other without a branch */
    uint32_t indent;
};

struct layout {
    const struct swi_tree *tree;
    SWI_VEC(uint32_t) by_weight; /* nodes; each comes after its parent */
    SWI_VEC(uint32_t) row_of_node;
    SWI_VEC(struct row) rows; /* row 0 is node 0 */
    unsigned margin;
    unsigned flags;
    bool fold_cycles;
    bool cut_runs;
};

static int compare_weights(const void *left, const void *right, void *context)
{
    const struct swi_tree_node *nodes = ((const struct layout *)context)->tree->nodes.at;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return nodes[a].total != nodes[b].total ? SWI_ORDER(nodes[b].total, nodes[a].total)
                                            : SWI_ORDER(a, b);
}

/* Makes rows of the `count` heaviest nodes. */
static void choose_rows(struct layout *layout, size_t count)
{
    const struct swi_tree_node *nodes = layout->tree->nodes.at;
    struct row *rows = layout->rows.at;
    size_t used = 0;
    for (uint32_t id = 0; id < layout->tree->nodes.count;) {
        if (compare_weights(&id, &layout->by_weight.at[count - 1], layout) > 0) {
            id += nodes[id].size;
            continue;
        }
        layout->row_of_node.at[id] = (uint32_t)used;
        rows[used++] = (struct row){.node = id, .key = nodes[id].key};
        rows[layout->row_of_node.at[nodes[id].parent]].children += id != 0;
        id++;
    }
    layout->rows.count = used;
    for (size_t i = used; i-- > 1;)
        rows[i].run = rows[i].children == 1 ? rows[i + 1].run + 1 : 1;
}

/* The length of the shortest cycle worth folding at `row`, or 0. *again gets its repeats. */
static unsigned find_cycle(const struct row *row, unsigned *again)
{
    for (unsigned length = 1; length <= SWI_LONGEST_CYCLE && 3 * length <= row->run; length++) {
        unsigned equal = 0;
        while (length + equal < row->run && row[equal].key == row[length + equal].key)
            equal++;
        *again = equal / length;
        if (swi_is_worth_folding(length, *again))
            return length;
    }
    return 0;
}

/* Starts the one line that stands for `count` rows without a branch, and returns the first's node.
 */
static const struct swi_tree_node *put_indent(struct swi_writer *out, const struct layout *layout,
                                              struct row *row, size_t count)
{
    const struct swi_tree_node *node = &layout->tree->nodes.at[row->node];
    const struct row *parent = &layout->rows.at[layout->row_of_node.at[node->parent]];
    bool steps = node->level && (node->level <= STEADY_LEVELS || parent->children > 1);
    row[count - 1].indent = SWI_MIN(parent->indent + (steps ? 2 : 0), (uint32_t)MAX_INDENT);
    swi_print(out, "%*s", (int)(layout->margin + row[count - 1].indent), "");
    return node;
}

static void put_row(struct swi_writer *out, const struct layout *layout, struct row *row)
{
    const struct swi_tree_node *node = put_indent(out, layout, row, 1);
    struct swi_words share;
    if (layout->flags & SWI_TEXT_SHARES)
        swi_print(out, "%s ",
                  swi_share_words(&share, node->total, layout->tree->nodes.at[0].total));
    else
        swi_print(out, "%lu ", node->total);
    swi_put_styled_frame(out, layout->tree->profile, node->frame, node->level, layout->flags);
}

/* Returns the number of lines. With no `out`, it only counts them. */
static size_t put_rows(struct swi_writer *out, const struct layout *layout)
{
    size_t lines = 0;
    unsigned into_run = 0;
    const struct row *end = layout->rows.at + layout->rows.count;
    for (struct row *row = layout->rows.at + 1; row < end; lines++) {
        unsigned again = 0;
        unsigned length = layout->fold_cycles ? find_cycle(row, &again) : 0;
        if (length) {
            for (unsigned i = 0; out && i < length; i++)
                put_row(out, layout, row + i);
            if (out)
                swi_put_repeats(
                    out, put_indent(out, layout, row + length, (size_t)length * again)->level,
                    length, again);
            lines += length;
            row += (size_t)length * (again + 1);
        } else if (layout->cut_runs && into_run >= RUN_HEAD && row->run > 2 * RUN_TAIL) {
            unsigned skipped = row->run - RUN_TAIL;
            unsigned level = out ? put_indent(out, layout, row, skipped)->level : 0;
            if (out)
                swi_print(out, "... #%02u to #%02u: %u frames in a row, not shown\n", level,
                          level + skipped - 1, skipped);
            row += skipped;
        } else {
            if (out)
                put_row(out, layout, row);
            row++;
        }
        into_run = row[-1].run > 1 ? into_run + 1 : 0;
    }
    return lines;
}

static void fit_rows(struct layout *layout, size_t max_lines)
{
    size_t fits = 1;
    size_t too_many = layout->tree->nodes.count;
    choose_rows(layout, too_many);
    layout->fold_cycles = max_lines != 0;
    if (!max_lines || put_rows(NULL, layout) <= max_lines)
        return;
    layout->cut_runs = true;
    if (put_rows(NULL, layout) <= max_lines)
        return;
    while (too_many - fits > 1) {
        size_t count = fits + (too_many - fits) / 2;
        choose_rows(layout, count);
        *(put_rows(NULL, layout) <= max_lines ? &fits : &too_many) = count;
    }
    choose_rows(layout, fits);
}

static void put_left_out(struct swi_writer *out, const struct layout *layout)
{
    const struct swi_tree *tree = layout->tree;
    size_t left_out = tree->nodes.count - layout->rows.count;
    if (!left_out)
        return;
    uint64_t heaviest = tree->nodes.at[layout->by_weight.at[layout->rows.count]].total;
    struct swi_words share;
    swi_print(out, "%*s... %zu more frame%s left out, none with more than ", (int)layout->margin,
              "", left_out, swi_plural(left_out));
    if (layout->flags & SWI_TEXT_SHARES)
        swi_print(out, "%s\n", swi_share_words(&share, heaviest, tree->nodes.at[0].total));
    else
        swi_print(out, "%lu sample%s\n", heaviest, swi_plural(heaviest));
}

int swi_put_tree(struct swi_writer *out, const struct swi_tree *tree, size_t max_lines,
                 unsigned margin, unsigned flags)
{
    struct layout layout = {.tree = tree, .margin = margin, .flags = flags};
    size_t count = tree->nodes.count;
    bool ok = swi_vec_grow(&layout.by_weight, count) && swi_vec_grow(&layout.row_of_node, count) &&
              swi_vec_grow(&layout.rows, count);
    if (ok) {
        for (size_t id = 0; id < count; id++)
            layout.by_weight.at[id] = (uint32_t)id;
        swi_sort(layout.by_weight.at, count, sizeof(uint32_t), compare_weights, &layout);
        fit_rows(&layout, max_lines);
        put_rows(out, &layout);
        put_left_out(out, &layout);
    }
    swi_vec_deinit(&layout.by_weight);
    swi_vec_deinit(&layout.row_of_node);
    swi_vec_deinit(&layout.rows);
    return ok ? 0 : -ENOMEM;
}

/* Deinit the tree after either result. */
static int build_tree(struct swi_tree *tree, const struct swi_profile *profile,
                      const struct swi_filter *filter, bool *mixes_events)
{
    struct swi_tallies tallies = {0};
    int result = swi_tree_init(tree, profile, SWI_TREE_BY_FUNCTION);
    if (!result)
        result = swi_tallies_init(&tallies, profile, filter);
    if (!result)
        result = swi_tree_build(tree, tallies.list.at, tallies.list.count);
    *mixes_events = swi_tallies_mix_events(&tallies);
    swi_tallies_deinit(&tallies);
    return result;
}

int swi_write_tree(struct swi_writer *out, const struct swi_profile *profile,
                   const struct swi_filter *filter, size_t max_lines)
{
    struct swi_tree tree;
    bool mixes_events;
    int result = build_tree(&tree, profile, filter, &mixes_events);
    if (!result && mixes_events)
        swi_put_string(out, "(these counts add up samples of different events or rates)\n");
    if (!result)
        result = swi_put_tree(out, &tree, max_lines, 0, 0);
    swi_tree_deinit(&tree);
    return result;
}

uint32_t swi_heaviest_stack(const struct swi_profile *profile, const struct swi_filter *filter,
                            uint64_t *count)
{
    struct swi_tree tree;
    bool mixes_events;
    struct swi_tree_node heaviest = {0};
    if (build_tree(&tree, profile, filter, &mixes_events) == 0)
        heaviest = tree.nodes.at[swi_tree_heaviest(&tree)];
    swi_tree_deinit(&tree);
    if (count)
        *count = heaviest.self;
    return heaviest.own_stack;
}
