/* Looks frames up in DWARF. It walks each unit that holds a frame once, for all its frames:
 * dwarf_getscopes() would walk it for each. It uses libdw without libdwfl, which would ask
 * debuginfod servers for missing files. */
#include "tools/lines.h"

#include "base/search.h"
#include "base/sort.h"
#include "report/libdw.h"
#include "table/fault_schema.h"
#include "tools/cli.h"

#include <dwarf.h>
#include <stdlib.h>

enum { NESTING_MAX = 256, NAME_BYTES = 8192 };

/* An instruction to look up, and how far that has come. */
struct site {
    uint64_t binary;  /* the ids of its path and build id */
    uint64_t address; /* in the ELF file */
    uint32_t frame;
    uint32_t innermost; /* the frame of the deepest inlined call found so far; else `frame` */
    bool in_function;
    bool placed; /* it has been looked up in a line table */
};

struct lookup {
    struct swi_profile *profile;
    struct site *sites; /* of one binary, by address */
    struct site *end;
    bool has_build_id;
    Dwarf_Files *files; /* of the unit being walked */
};

static int compare_sites(const void *left, const void *right, void *context)
{
    const struct site *a = left;
    const struct site *b = right;
    (void)context;
    return a->binary != b->binary ? SWI_ORDER(a->binary, b->binary)
                                  : SWI_ORDER(a->address, b->address);
}

static bool lies_below(const void *item, const void *key)
{
    return ((const struct site *)item)->address < *(const uint64_t *)key;
}

static size_t sites_below(const struct lookup *lookup, uint64_t address)
{
    return swi_partition_point(lookup->sites, (size_t)(lookup->end - lookup->sites),
                               sizeof *lookup->sites, lies_below, &address);
}

struct site_cursor {
    ptrdiff_t offset;
    Dwarf_Addr base, start, end;
    size_t next, stop; /* the sites of that range that are left */
};

/* The next site in any of the entry's ranges. Linkers move discarded code to address 0. */
static struct site *next_site(const struct lookup *lookup, Dwarf_Die *die, struct site_cursor *at)
{
    while (at->next == at->stop) {
        at->offset = swi_dw.dwarf_ranges(die, at->offset, &at->base, &at->start, &at->end);
        if (at->offset <= 0)
            return NULL;
        if (at->start && at->start < at->end) {
            at->next = sites_below(lookup, at->start);
            at->stop = sites_below(lookup, at->end);
        }
    }
    return &lookup->sites[at->next++];
}

static void place(struct swi_profile *profile, uint32_t frame, const char *file, uint64_t line)
{
    if (!frame || !file)
        return;
    profile->frames.at[frame].file = swi_profile_add_string(profile, file);
    profile->frames.at[frame].line = (uint32_t)line;
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return swi_dw.dwarf_formudata(swi_dw.dwarf_attr(die, name, &attribute), &value) == 0 ? value
                                                                                         : 0;
}

static uint32_t name_of(struct swi_profile *profile, Dwarf_Die *die)
{
    char buffer[NAME_BYTES];
    Dwarf_Attribute attribute;
    const char *linkage =
        swi_dw.dwarf_formstring(swi_dw.dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    const char *name = linkage ? swi_demangle(linkage, buffer, sizeof buffer) : NULL;
    if (name == linkage)
        name = swi_dw.dwarf_diename(die);
    return swi_profile_add_string(profile, name ? name : "[inlined]");
}

/* Without a build id, a function that starts where the frame's does is the only sign that this is
 * the file that ran. */
static void enter_function(const struct lookup *lookup, Dwarf_Die *die)
{
    struct site_cursor at = {0};
    for (struct site *site; (site = next_site(lookup, die, &at));)
        if (lookup->has_build_id || lookup->profile->frames.at[site->frame].function == at.start)
            site->in_function = true;
}

/* `depth` is how many inlined calls lie around this one. */
static void enter_inlined_call(const struct lookup *lookup, Dwarf_Die *die, unsigned depth)
{
    struct swi_profile *profile = lookup->profile;
    struct site_cursor at = {0};
    uint32_t name = 0;
    for (struct site *site; (site = next_site(lookup, die, &at));) {
        struct swi_frame frame = profile->frames.at[site->innermost];
        if (!site->in_function || site->placed || frame.inline_depth != depth)
            continue;
        place(profile, site->innermost,
              swi_dw.dwarf_filesrc(lookup->files, number_of(die, DW_AT_call_file), NULL, NULL),
              number_of(die, DW_AT_call_line));
        frame.inline_depth++;
        frame.name = name = name ? name : name_of(profile, die);
        frame.file = frame.line = 0;
        site->innermost = swi_profile_add_frame(profile, &frame);
    }
}

static void walk(const struct lookup *lookup, Dwarf_Die *parent, unsigned depth, unsigned nesting)
{
    Dwarf_Die die;
    if (nesting > NESTING_MAX || swi_dw.dwarf_child(parent, &die) != 0)
        return;
    do {
        switch (swi_dw.dwarf_tag(&die)) {
        case DW_TAG_subprogram:
            enter_function(lookup, &die);
            walk(lookup, &die, 0, nesting + 1);
            break;
        case DW_TAG_inlined_subroutine:
            enter_inlined_call(lookup, &die, depth);
            walk(lookup, &die, depth + 1, nesting + 1);
            break;
        case DW_TAG_lexical_block:
        case DW_TAG_namespace:
        case DW_TAG_module:
        case DW_TAG_class_type:
        case DW_TAG_structure_type:
        case DW_TAG_union_type:
            walk(lookup, &die, depth, nesting + 1);
            break;
        default:
            break;
        }
    } while (swi_dw.dwarf_siblingof(&die, &die) == 0);
}

/* `entries` is the unit itself, or its other half where DWARF is split. */
static void look_in_unit(struct lookup *lookup, Dwarf_Die *unit, Dwarf_Die *entries)
{
    struct site_cursor at = {0};
    struct site *site = next_site(lookup, unit, &at);
    if (!site)
        return;
    if (swi_dw.dwarf_getsrcfiles(entries, &lookup->files, NULL))
        lookup->files = NULL;
    walk(lookup, entries, 0, 0);
    for (; site; site = next_site(lookup, unit, &at)) {
        Dwarf_Line *line = swi_dw.dwarf_getsrc_die(unit, site->address);
        int number;
        if (!site->placed && (lookup->has_build_id || site->in_function) && line &&
            swi_dw.dwarf_lineno(line, &number) == 0)
            place(lookup->profile, site->innermost, swi_dw.dwarf_linesrc(line, NULL, NULL),
                  (uint64_t)number);
        site->placed = true;
    }
}

static void look_in_binary(struct lookup *lookup, struct swi_debuginfo *debuginfo)
{
    const struct swi_profile *profile = lookup->profile;
    uint32_t module = profile->frames.at[lookup->sites->frame].module;
    lookup->has_build_id = profile->modules.at[module].build_id;
    struct swi_debug_file file = swi_debuginfo_open(debuginfo, profile, module);
    Dwarf_Die unit;
    Dwarf_Die split;
    uint8_t type;
    for (Dwarf_CU *at = NULL;
         file.dwarf && !swi_dw.dwarf_get_units(file.dwarf, at, &at, NULL, &type, &unit, &split);)
        look_in_unit(lookup, &unit, type == DW_UT_skeleton && split.addr ? &split : &unit);
    swi_debug_file_close(file);
}

/* Left out are the frames whose addresses may not be those of the file: the kernel's, and those
 * that a reader has refused to name. */
static size_t list_sites(const struct swi_profile *profile, struct site *sites)
{
    size_t count = 0;
    for (uint32_t id = 1; id < profile->frames.count; id++) {
        const struct swi_frame *frame = &profile->frames.at[id];
        const struct swi_module *module = &profile->modules.at[frame->module];
        bool is_refused = frame->name && !frame->function && module->note;
        if (frame->module && !frame->inline_depth && !frame->file && !is_refused &&
            !(frame->flags & SWI_FRAME_KERNEL))
            sites[count++] = (struct site){
                .binary = (uint64_t)module->path << 32 | module->build_id,
                .address = swi_frame_address(profile, frame) - swi_frame_step_back(frame),
                .frame = id,
                .innermost = id};
    }
    swi_sort(sites, count, sizeof *sites, compare_sites, NULL);
    return count;
}

static uint32_t with_inlined_calls(void *stacks, enum swi_field_type type, uint32_t id)
{
    return type == SWI_FIELD_STACK ? ((const uint32_t *)stacks)[id] : id;
}

int swi_insert_inlined_frames(struct swi_profile *profile, const uint16_t *inlined)
{
    size_t stack_count = profile->stacks.count;
    uint32_t *stacks = calloc(stack_count, sizeof *stacks);
    if (!stacks)
        return -ENOMEM;
    for (size_t id = 1; id < stack_count; id++) {
        struct swi_stack old = profile->stacks.at[id];
        struct swi_frame frame = profile->frames.at[old.frame];
        stacks[id] = swi_profile_add_stack(profile, stacks[old.caller], old.frame);
        while (frame.inline_depth++ < inlined[old.frame])
            stacks[id] =
                swi_profile_add_stack(profile, stacks[id], swi_profile_add_frame(profile, &frame));
    }
    for (size_t i = 0; i < profile->samples.count; i++)
        profile->samples.at[i].stack = stacks[profile->samples.at[i].stack];
    swi_faults_translate(&profile->faults, with_inlined_calls, stacks);
    free(stacks);
    return 0;
}

static int insert_inlined_frames(struct swi_profile *profile, const struct site *sites,
                                 size_t count)
{
    uint16_t *inlined = calloc(profile->frames.count, sizeof *inlined);
    for (size_t i = 0; inlined && i < count; i++)
        inlined[sites[i].frame] = profile->frames.at[sites[i].innermost].inline_depth;
    int result = inlined ? swi_insert_inlined_frames(profile, inlined) : -ENOMEM;
    free(inlined);
    return result;
}

int swi_add_source_lines(struct swi_profile *profile, struct swi_debuginfo *debuginfo,
                         bool inline_frames)
{
    struct swi_error error;
    if (swi_libdw_load(&error) < 0) {
        swi_warn("no source lines or inlined calls: %s", error.text);
        return 0;
    }
    struct site *sites = calloc(profile->frames.count, sizeof *sites);
    if (!sites)
        return -ENOMEM;
    size_t frame_count = profile->frames.count;
    size_t count = list_sites(profile, sites);
    for (struct lookup lookup = {.profile = profile, .end = sites}; lookup.end < sites + count;) {
        lookup.sites = lookup.end;
        while (lookup.end < sites + count && lookup.end->binary == lookup.sites->binary)
            lookup.end++;
        look_in_binary(&lookup, debuginfo);
    }
    bool found_inlined = profile->frames.count > frame_count;
    int result = inline_frames && found_inlined ? insert_inlined_frames(profile, sites, count) : 0;
    free(sites);
    return profile->out_of_memory ? -ENOMEM : result;
}
