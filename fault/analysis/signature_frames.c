/* Chooses the functions of a stack that a signature names. */
#include "fault/analysis/signature_frames.h"

#include "fault/analysis/program_frames.h"
#include "fault/analysis/python.h"
#include "report/text/frames.h"
#include "report/text/short_name.h"

#include <signal.h>
#include <string.h>

enum {
    FUNCTIONS = 3,
    /* Rust's panic machinery takes twelve frames from abort() to the function that panicked. */
    UNNAMED_FUNCTIONS = 16,
    RECURSION_FRAMES = 1024,
};

struct names {
    size_t count;
    char at[UNNAMED_FUNCTIONS + 2][SWI_SHORT_NAME_BYTES]; /* the last is room to spell one */
};

/* V8 leads a name with its tier, as in "JS:*parse", which depends on how hot the function was. */
static const char *without_tier(const char *name)
{
    const char *colon = strchr(name, ':');
    return colon && colon[1] && strchr("*~^+", colon[1]) ? colon + 2 : name;
}

/* Spells a frame's function after the last name. Code that is made at run time has no lasting
 * address, so without a name it is just "[jit]". */
static const char *spell(struct names *names, const struct swi_profile *profile, uint32_t stack)
{
    const struct swi_frame *frame = swi_leaf_frame(profile, stack);
    const char *module = swi_module_name(profile, frame->module);
    struct swi_writer out = swi_writer_to_buffer(names->at[names->count], SWI_SHORT_NAME_BYTES);
    char name[SWI_SHORT_NAME_BYTES];
    swi_frame_short_name(profile, profile->stacks.at[stack].frame, name);
    if (strcmp(module, "[jit]") == 0)
        swi_print(&out, "%s", *name ? without_tier(name) : module);
    else if (*name)
        swi_print(&out, "%s", name);
    else
        swi_put_frame_label(&out, profile, profile->stacks.at[stack].frame);
    return out.buffer;
}

static void add(struct names *names, const struct swi_profile *profile, uint32_t stack)
{
    const char *name = spell(names, profile, stack);
    size_t i = 0;
    while (strcmp(names->at[i], name) != 0)
        i++;
    names->count += i == names->count;
}

/* Keeps the first few of the names in alphabetical order. */
static void add_sorted(struct names *names, const struct swi_profile *profile, uint32_t stack)
{
    size_t before = names->count;
    char name[SWI_SHORT_NAME_BYTES];
    add(names, profile, stack);
    for (size_t i = before;
         i && names->count > before && strcmp(names->at[i], names->at[i - 1]) < 0; i--) {
        memcpy(name, names->at[i], sizeof name);
        memcpy(names->at[i], names->at[i - 1], sizeof name);
        memcpy(names->at[i - 1], name, sizeof name);
    }
    names->count = SWI_MIN(names->count, (size_t)FUNCTIONS);
}

static void put_names(struct swi_writer *out, const struct names *names)
{
    for (size_t i = 0; i < names->count; i++)
        swi_print(out, "%s%s", i ? " < " : " in ", names->at[i]);
}

/* A library's offsets differ between machines, so its unnamed frames count only at the very top.
 * The program's frames always count. Up to `most_unnamed` of them are listed until one has a name.
 */
static void list_innermost(struct names *names, const struct swi_profile *profile, uint32_t stack,
                           size_t most_unnamed)
{
    size_t most = most_unnamed;
    bool has_programs = false;
    for (; stack && (names->count < most || !has_programs);
         stack = profile->stacks.at[stack].caller) {
        enum swi_frame_owner owner = swi_owner_of(profile, stack);
        bool is_named = swi_leaf_frame(profile, stack)->name != 0;
        bool counts =
            owner == SWI_OWNER_PROGRAM ||
            (owner == SWI_OWNER_LIBRARY && names->count < most && (is_named || !names->count));
        if (!counts)
            continue;
        if (is_named)
            most = SWI_MIN(most, names->count + FUNCTIONS);
        add(names, profile, stack);
        has_programs |= owner == SWI_OWNER_PROGRAM;
    }
}

/* If the stack has script frames, puts the names so far and then theirs. */
static bool put_script_names(struct swi_writer *out, const struct names *names,
                             const struct swi_profile *profile, uint32_t stack)
{
    uint32_t part = swi_script_part(profile, stack);
    if (part) {
        put_names(out, names);
        swi_put_string(out, names->count ? " < " : " in ");
        swi_put_script_signature(out, profile, part);
    }
    return part != 0;
}

void swi_put_signature_frames(struct swi_writer *out, const struct swi_profile *profile,
                              uint32_t stack)
{
    struct names names = {0};
    if (put_script_names(out, &names, profile, stack))
        return;
    list_innermost(&names, profile, stack, FUNCTIONS);
    put_names(out, &names);
}

static bool is_same_function(const struct swi_frame *a, const struct swi_frame *b)
{
    if (a->name || b->name)
        return a->name == b->name;
    return a->module == b->module && (a->function ? a->function == b->function : a->pc == b->pc);
}

/* Whether the function at `part` is also among the frames that lie nearer the leaf. */
static bool is_repeated(const struct swi_profile *profile, uint32_t leaf, uint32_t part)
{
    for (; leaf != part; leaf = profile->stacks.at[leaf].caller)
        if (is_same_function(swi_leaf_frame(profile, leaf), swi_leaf_frame(profile, part)))
            return true;
    return false;
}

/* Which function takes the last byte of the stack is chance, and it need not even be part of the
 * recursion. So this lists the functions that repeat in the outer half of the frames, in an order
 * of their own. It lists none unless repeats make up much of the stack. */
static void list_recursion(struct names *names, const struct swi_profile *profile, uint32_t leaf,
                           bool with_runtime)
{
    size_t depth = SWI_MIN(profile->stacks.at[leaf].depth, (uint32_t)RECURSION_FRAMES);
    size_t repeats = 0;
    uint32_t part = leaf;
    for (size_t i = 0; i < depth; i++, part = profile->stacks.at[part].caller) {
        if (!swi_leaf_frame(profile, part)->module || !is_repeated(profile, leaf, part))
            continue;
        repeats++;
        if (i >= depth / 2 && (with_runtime || swi_owner_of(profile, part) != SWI_OWNER_RUNTIME))
            add_sorted(names, profile, part);
    }
    if (repeats * 3 < depth)
        names->count = 0;
}

/* A runtime that is linked into a stripped program looks like the program. Its frames then lie
 * between abort() and the function at fault, and are the same for every bug. */
static bool may_hide_runtime(const struct swi_profile *profile, uint32_t stack, int signal)
{
    uint32_t innermost = swi_part_outside_runtime(profile, stack);
    if (signal != SIGABRT || !innermost || swi_leaf_frame(profile, innermost)->name)
        return false;
    if (stack == innermost)
        return true;
    while (profile->stacks.at[stack].caller != innermost)
        stack = profile->stacks.at[stack].caller;
    return strstr(swi_leaf_name(profile, stack), "abort") != NULL;
}

void swi_put_crash_frames(struct swi_writer *out, const struct swi_profile *profile, uint32_t stack,
                          int signal, bool overflow)
{
    struct names names = {0};
    if (overflow)
        list_recursion(&names, profile, stack, false);
    if (!names.count && swi_script_part(profile, stack)) {
        uint32_t native = overflow ? 0 : swi_native_crash_part(profile, stack);
        if (native)
            add(&names, profile, native);
        put_script_names(out, &names, profile, stack);
        return;
    }
    if (overflow && !names.count)
        list_recursion(&names, profile, stack, true);
    if (!names.count)
        list_innermost(&names, profile, stack,
                       may_hide_runtime(profile, stack, signal) ? UNNAMED_FUNCTIONS : FUNCTIONS);
    /* A crash with no frame outside the runtime, as in an exit handler of libc's. */
    for (; stack && !names.count; stack = profile->stacks.at[stack].caller)
        if (swi_leaf_frame(profile, stack)->module && swi_leaf_frame(profile, stack)->name)
            add(&names, profile, stack);
    put_names(out, &names);
}
