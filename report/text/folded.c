/* Writes folded stacks: threads by name, and each one's stacks in the order of its call tree. */
#include "report/text/folded.h"

#include "base/sort.h"
#include "report/text/frames.h"
#include "report/tree.h"

#include <errno.h>
#include <string.h>

struct folder {
    struct swi_tallies tallies;
    struct swi_tree tree;
    struct swi_bytes line;
    SWI_VEC(size_t) line_size_at_level;
    struct swi_profile names; /* only its strings */
    SWI_VEC(uint32_t) name_of_thread;
};

/* Threads whose names read the same must share their lines, so each tally's thread is replaced by
 * the id of that text. */
static int rename_threads(struct folder *folder, const struct swi_profile *profile)
{
    if (swi_profile_init(&folder->names) < 0 ||
        !swi_vec_grow(&folder->name_of_thread, profile->threads.count))
        return -ENOMEM;
    struct swi_writer out = swi_writer_to_bytes(&folder->line);
    for (size_t i = 0; i < folder->tallies.list.count; i++) {
        struct swi_tally *tally = &folder->tallies.list.at[i];
        uint32_t *name = &folder->name_of_thread.at[tally->thread];
        if (!*name) {
            folder->line.count = 0;
            swi_put_thread_name(&out, profile, tally->thread);
            swi_replace_semicolons(&folder->line);
            *name = swi_profile_add_text(&folder->names, folder->line.at, folder->line.count);
        }
        tally->thread = *name;
        tally->event = 0;
    }
    return out.error || folder->names.out_of_memory ? -ENOMEM : 0;
}

static int compare_names(const void *left, const void *right, void *names)
{
    uint32_t a = ((const struct swi_tally *)left)->thread;
    uint32_t b = ((const struct swi_tally *)right)->thread;
    return a == b ? 0 : strcmp(swi_profile_string(names, a), swi_profile_string(names, b));
}

static int put_tree(struct swi_writer *out, struct folder *folder, const char *thread_name)
{
    const struct swi_tree *tree = &folder->tree;
    folder->line.count = folder->line_size_at_level.count = 0;
    size_t *sizes = swi_vec_grow(&folder->line_size_at_level, tree->nodes.count);
    struct swi_writer line = swi_writer_to_bytes(&folder->line);
    swi_put_string(&line, thread_name);
    if (!sizes)
        return -ENOMEM;
    sizes[0] = folder->line.count;
    for (size_t id = 1; id < tree->nodes.count && !line.error && !out->error; id++) {
        const struct swi_tree_node *node = &tree->nodes.at[id];
        folder->line.count = sizes[node->level];
        swi_put_char(&line, ';');
        swi_put_string(&line, swi_tree_key(tree, node));
        sizes[node->level + 1] = folder->line.count;
        if (node->self && !line.error) {
            swi_put(out, folder->line.at, folder->line.count);
            swi_print(out, " %lu\n", node->self);
        }
    }
    return line.error;
}

static int put_threads(struct swi_writer *out, struct folder *folder)
{
    struct swi_tally *list = folder->tallies.list.at;
    swi_sort(list, folder->tallies.list.count, sizeof *list, compare_names, &folder->names);
    int result = 0;
    for (size_t at = 0, count; !result && at < folder->tallies.list.count; at += count) {
        count = swi_tallies_of_thread(&folder->tallies, at);
        result = swi_tree_build(&folder->tree, list + at, count);
        if (!result)
            result = put_tree(out, folder, swi_profile_string(&folder->names, list[at].thread));
    }
    return result;
}

int swi_write_folded(struct swi_writer *out, const struct swi_profile *profile,
                     const struct swi_filter *filter)
{
    struct folder folder = {0};
    int result = swi_tallies_init(&folder.tallies, profile, filter);
    if (!result)
        result = swi_tree_init(&folder.tree, profile, SWI_TREE_BY_LABEL);
    if (!result)
        result = rename_threads(&folder, profile);
    if (!result)
        result = put_threads(out, &folder);
    swi_tallies_deinit(&folder.tallies);
    swi_tree_deinit(&folder.tree);
    swi_vec_deinit(&folder.line);
    swi_vec_deinit(&folder.line_size_at_level);
    swi_profile_deinit(&folder.names);
    swi_vec_deinit(&folder.name_of_thread);
    return result;
}
