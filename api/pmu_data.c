/* Lays out calls, stacks and symbols as libkperf's structs. */
#include "api/pmu_data.h"

#include "base/writer.h"

#include <stdlib.h>
#include <sys/stat.h>

/* `prev` keeps stacks from sharing their callers. Past this, calls go without one. */
enum { MAX_LINKS = 1 << 22 };

struct layout {
    struct swi_profile *profile;
    struct swi_frame_detail *details; /* by frame */
    uint32_t *roots; /* string, by module: where its process has its root, if not where ours is */
    uint32_t *first_link; /* by stack: its place in `links`, plus one; 0 if no call has it */
    size_t link_count;
    uint32_t unknown; /* string */
    const char *names[SWI_SYSCALL_LIMIT];
    struct Stack *links;
    struct Symbol *symbols; /* by frame */
    char *text;
};

static bool has_name(const struct swi_traced_call *call)
{
    return !call->compat && swi_syscall_name(call->number);
}

static uint32_t add_made_up_name(struct swi_profile *profile, const struct swi_traced_call *call)
{
    char buffer[SWI_SYSCALL_NAME_BYTES];
    return swi_profile_add_string(profile, swi_call_name(call->number, call->compat, buffer));
}

static bool comm_changes(const struct swi_call_batch *batch, size_t i)
{
    const struct swi_traced_call *calls = batch->calls.at;
    return !i || memcmp(calls[i].comm, calls[i - 1].comm, sizeof calls->comm) != 0;
}

static uint32_t add_foreign_root(struct swi_profile *profile, int pid)
{
    char path[48];
    struct stat ours;
    struct stat theirs;
    if (stat("/proc/self/ns/mnt", &ours) != 0 ||
        stat(swi_format(path, sizeof path, "/proc/%d/ns/mnt", pid), &theirs) != 0 ||
        ours.st_ino == theirs.st_ino)
        return 0;
    return swi_profile_add_string(profile, swi_format(path, sizeof path, "/proc/%d/root", pid));
}

/* Adds every string that the calls need, and gives each of their stacks a place. */
static void measure(struct layout *layout, const struct swi_call_batch *batch)
{
    struct swi_profile *profile = layout->profile;
    layout->unknown = swi_profile_add_string(profile, "UNKNOWN");
    for (size_t i = 0; i < batch->calls.count; i++) {
        const struct swi_traced_call *call = &batch->calls.at[i];
        if (comm_changes(batch, i))
            swi_profile_add_string(profile, call->comm);
        if (!has_name(call))
            add_made_up_name(profile, call);
        if (call->stack && !layout->first_link[call->stack] && layout->link_count < MAX_LINKS) {
            layout->first_link[call->stack] = (uint32_t)layout->link_count + 1;
            layout->link_count += profile->stacks.at[call->stack].depth;
        }
    }
    for (size_t id = 1; id < profile->modules.count; id++)
        layout->roots[id] = add_foreign_root(profile, profile->modules.at[id].pid);
    for (size_t id = 1; id < profile->frames.count; id++)
        if (!profile->frames.at[id].module) /* then only a mark has a name */
            layout->details[id].mangled = profile->frames.at[id].name;
}

static char *string(const struct layout *layout, uint32_t id)
{
    char *text = layout->text + layout->profile->strings.at[id];
    return *text ? text : layout->text + layout->profile->strings.at[layout->unknown];
}

static void fill_symbols(const struct layout *layout)
{
    const struct swi_profile *profile = layout->profile;
    for (size_t id = 0; id < profile->frames.count; id++) {
        const struct swi_frame *frame = &profile->frames.at[id];
        const struct swi_module *module = &profile->modules.at[frame->module];
        uint64_t address = swi_frame_address(profile, frame);
        const struct swi_frame_detail *detail = &layout->details[id];
        uint32_t root = layout->roots[frame->module];
        layout->symbols[id] = (struct Symbol){
            .addr = frame->pc,
            .module = string(layout, module->path),
            .symbolName = string(layout, frame->name),
            .mangleName = string(layout, detail->mangled),
            .fileName = string(layout, frame->file),
            .lineNum = frame->line,
            .offset = frame->function ? address - frame->function : 0,
            .codeMapAddr = address,
            .buildId = string(layout, module->build_id),
            .codeMapEndAddr = detail->size ? frame->function + detail->size : 0,
            .firstLine = detail->first_line,
            .mntPoint = root ? string(layout, root) : NULL,
        };
    }
}

static void fill_links(const struct layout *layout)
{
    const struct swi_stack *stacks = layout->profile->stacks.at;
    for (uint32_t leaf = 1; leaf < layout->profile->stacks.count; leaf++) {
        if (!layout->first_link[leaf])
            continue;
        struct Stack *link = &layout->links[layout->first_link[leaf] - 1];
        for (uint32_t id = leaf; id; id = stacks[id].caller, link++)
            *link = (struct Stack){.symbol = &layout->symbols[stacks[id].frame],
                                   .next = stacks[id].caller ? link + 1 : NULL,
                                   .prev = id != leaf ? link - 1 : NULL};
    }
}

static const char *name_of(struct layout *layout, const struct swi_traced_call *call)
{
    if (!has_name(call))
        return string(layout, add_made_up_name(layout->profile, call));
    if (!layout->names[call->number])
        layout->names[call->number] = swi_tracepoint_name(call->number);
    return layout->names[call->number];
}

static void fill_calls(struct layout *layout, const struct swi_call_batch *batch,
                       struct swi_pmu_data *data)
{
    const char *comm = NULL;
    for (size_t i = 0; i < data->count; i++) {
        const struct swi_traced_call *call = &batch->calls.at[i];
        uint32_t link = layout->first_link[call->stack];
        if (comm_changes(batch, i))
            comm = string(layout, swi_profile_add_string(layout->profile, call->comm));
        data->stackless += !link;
        data->calls[i] = (struct PmuTraceData){
            .funcs = name_of(layout, call),
            .startTs = (int64_t)call->start_ns,
            .elapsedTime = (double)call->duration_ns / (double)SWI_MS,
            .pid = call->pid,
            .tid = call->tid,
            .cpu = call->cpu,
            .comm = comm,
            .stack = link ? &layout->links[link - 1] : NULL,
            .returnValue = call->result,
        };
    }
}

static struct swi_pmu_data *build(struct layout *layout, const struct swi_call_batch *batch)
{
    const struct swi_profile *profile = layout->profile;
    struct swi_pmu_data *data =
        malloc(sizeof *data + batch->calls.count * sizeof *data->calls +
               layout->link_count * sizeof *layout->links +
               profile->frames.count * sizeof *layout->symbols + profile->text.count);
    if (!data)
        return NULL;
    *data = (struct swi_pmu_data){.count = batch->calls.count};
    layout->links = (struct Stack *)(data->calls + data->count);
    layout->symbols = (struct Symbol *)(layout->links + layout->link_count);
    layout->text = (char *)(layout->symbols + profile->frames.count);
    memcpy(layout->text, profile->text.at, profile->text.count);
    fill_symbols(layout);
    fill_links(layout);
    fill_calls(layout, batch, data);
    return data;
}

struct swi_pmu_data *swi_pmu_data_create(struct swi_call_batch *batch, struct swi_namer *namer)
{
    struct layout layout = {
        .profile = &batch->stacks,
        .roots = calloc(batch->stacks.modules.count, sizeof *layout.roots),
        .details = calloc(batch->stacks.frames.count, sizeof *layout.details),
        .first_link = calloc(batch->stacks.stacks.count, sizeof *layout.first_link),
    };
    struct swi_pmu_data *data = NULL;
    if (layout.details && layout.roots && layout.first_link) {
        swi_namer_name(namer, &batch->stacks, layout.details);
        measure(&layout, batch);
        if (!batch->stacks.out_of_memory)
            data = build(&layout, batch);
    }
    free(layout.details);
    free(layout.roots);
    free(layout.first_link);
    return data;
}
