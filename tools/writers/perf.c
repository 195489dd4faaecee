/* A perf.data in file mode. The header gives the size of each section, so each is run through once
 * without output; nothing has to be held in memory or sought back to. */
#include "tools/writers/selection.h"

#include "base/sort.h"
#include "perf/sideband.h"
#include "report/text/frames.h"

#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { FEATURE_BUILD_ID = 2, FEATURE_ARCH = 6, FEATURE_CMDLINE = 11, FEATURE_EVENT_DESC = 12 };
enum { NAME_BYTES_MAX = 4095, COMM_BYTES_MAX = 15, CHAIN_MAX = 8000 };

/* The oldest layout that has all we set, so that any perf reads it. */
enum { ATTR_BYTES = PERF_ATTR_SIZE_VER3 };

struct section {
    uint64_t offset, size;
};

struct file_header {
    char magic[8];
    uint64_t size, attr_size;
    struct section attrs, data, event_types;
    uint64_t features[4];
};

/* What sample_id_all puts at the end of each record that is no sample. */
struct trailer {
    int32_t pid, tid;
    uint64_t time;
    uint32_t cpu, reserved;
    uint64_t id;
};

struct exporter {
    struct swi_writer *out;
    struct swi_selection *selection;
    const struct swi_profile *profile;
    struct trailer now;
    bool has_kernel_frames;
    int64_t *mapped_in;   /* by module, then by mark: the process that has it now, or NOT_MAPPED */
    int64_t *named_in;    /* the same by thread, for its name; a later part of that array */
    int64_t *labelled_in; /* the same by frame, for a script frame's name; its last part */
    uint64_t chain[CHAIN_MAX + 3];
};

enum { NOT_MAPPED = -2, ANY_PROCESS = -1 };

static void put_u32(const struct exporter *exporter, uint32_t value)
{
    swi_put(exporter->out, &value, sizeof value);
}

static void put_u64(const struct exporter *exporter, uint64_t value)
{
    swi_put(exporter->out, &value, sizeof value);
}

static void put_record_header(const struct exporter *exporter, uint32_t type, unsigned misc,
                              size_t body)
{
    struct perf_event_header header = {type, (uint16_t)misc, (uint16_t)(sizeof header + body)};
    swi_put(exporter->out, &header, sizeof header);
}

/* A name as records hold it: escaped, ended by NUL and padded to 8 bytes. */
struct name {
    char text[NAME_BYTES_MAX + 1];
    size_t size;
};

static void make_name(struct name *name, const char *text, size_t longest)
{
    memset(name->text, 0, sizeof name->text);
    swi_format(name->text, longest + 1, "%s", text);
    name->size = (strlen(name->text) + 8) / 8 * 8;
}

static void put_sized_name(const struct exporter *exporter, const char *text)
{
    struct name name;
    make_name(&name, text, NAME_BYTES_MAX);
    put_u32(exporter, (uint32_t)name.size);
    swi_put(exporter->out, name.text, name.size);
}

static uint8_t parse_build_id(const char *hex, uint8_t bytes[SWI_PERF_BUILD_ID_BYTES])
{
    uint8_t size = 0;
    for (; size < SWI_PERF_BUILD_ID_BYTES && hex[0] && hex[1]; hex += 2)
        bytes[size++] = (uint8_t)strtoul((char[]){hex[0], hex[1], 0}, NULL, 16);
    return size;
}

static void put_comm(const struct exporter *exporter, const struct swi_thread *thread)
{
    struct name name;
    make_name(&name, swi_profile_string(exporter->profile, thread->name), COMM_BYTES_MAX);
    if (!name.text[0])
        return;
    put_record_header(exporter, PERF_RECORD_COMM, 0, 8 + name.size + sizeof exporter->now);
    put_u32(exporter, (uint32_t)thread->pid);
    put_u32(exporter, (uint32_t)thread->tid);
    swi_put(exporter->out, name.text, name.size);
    swi_put(exporter->out, &exporter->now, sizeof exporter->now);
}

static void put_mmap(const struct exporter *exporter, const struct swi_module *module,
                     const char *path, int32_t pid)
{
    struct {
        int32_t pid, tid;
        uint64_t start, size, offset;
        uint8_t build_id_size, reserved[3], build_id[SWI_PERF_BUILD_ID_BYTES];
        uint32_t protection, flags;
    } body = {pid,
              pid == ANY_PROCESS ? 0 : pid,
              module->start,
              module->end - module->start,
              module->file_offset,
              .protection = PROT_READ | PROT_EXEC,
              .flags = MAP_PRIVATE};
    body.build_id_size =
        parse_build_id(swi_profile_string(exporter->profile, module->build_id), body.build_id);
    if (strcmp(path, "[jit]") == 0)
        path = "//anon";
    if (strcmp(path, "[kernel.kallsyms]") == 0) {
        path = "[kernel.kallsyms]_text";
        body.offset = module->start; /* perf takes it for that symbol's address */
    }
    struct name name;
    make_name(&name, path, NAME_BYTES_MAX);
    unsigned misc = pid == ANY_PROCESS ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    if (body.build_id_size)
        misc |= SWI_PERF_MISC_MMAP_BUILD_ID;
    put_record_header(exporter, PERF_RECORD_MMAP2, misc,
                      sizeof body + name.size + sizeof exporter->now);
    swi_put(exporter->out, &body, sizeof body);
    swi_put(exporter->out, name.text, name.size);
    swi_put(exporter->out, &exporter->now, sizeof exporter->now);
}

/* A module is mapped just before a sample needs it, and so again after another had its addresses.
 * A mark gets a mapping of one byte, which makes perf show its name. */
static void ensure_mapped(struct exporter *exporter, const struct swi_frame *frame)
{
    const struct swi_profile *profile = exporter->profile;
    const struct swi_module *module = &profile->modules.at[frame->module];
    int32_t pid = frame->flags & SWI_FRAME_KERNEL ? ANY_PROCESS : exporter->now.pid;
    if (!frame->module && !swi_pc_is_mark(frame->pc))
        return;
    size_t slot = frame->module ? frame->module : profile->modules.count + frame->pc;
    if (exporter->mapped_in[slot] == pid)
        return;
    for (size_t id = 1; id < profile->modules.count; id++)
        if (exporter->mapped_in[id] == pid && profile->modules.at[id].start < module->end &&
            module->start < profile->modules.at[id].end)
            exporter->mapped_in[id] = NOT_MAPPED;
    exporter->mapped_in[slot] = pid;
    if (frame->module)
        put_mmap(exporter, module, swi_profile_string(profile, module->path), pid);
    else
        put_mmap(exporter, &(struct swi_module){.start = frame->pc, .end = frame->pc + 1},
                 swi_mark_name(frame->pc), pid);
}

/* perf.data has no place for symbols, so a script frame too is named by a mapping of one byte. */
static void ensure_labelled(struct exporter *exporter, uint32_t frame)
{
    if (exporter->labelled_in[frame] == exporter->now.pid)
        return;
    char label[NAME_BYTES_MAX];
    struct swi_writer out = swi_writer_to_buffer(label, sizeof label);
    uint64_t pc = exporter->profile->frames.at[frame].pc;
    swi_put_char(&out, '[');
    swi_put_frame_label(&out, exporter->profile, frame);
    swi_put_char(&out, ']');
    put_mmap(exporter, &(struct swi_module){.start = pc, .end = pc + 1}, label, exporter->now.pid);
    exporter->labelled_in[frame] = exporter->now.pid;
}

/* Fills exporter->chain, which starts with a context and then the leaf. Returns its length. */
static size_t make_chain(struct exporter *exporter, uint32_t stack)
{
    const struct swi_profile *profile = exporter->profile;
    uint64_t context = 0;
    size_t length = 0;
    for (; stack && length < CHAIN_MAX; stack = profile->stacks.at[stack].caller) {
        const struct swi_frame *frame = swi_leaf_frame(profile, stack);
        uint64_t wanted = frame->flags & SWI_FRAME_KERNEL ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
        if (frame->inline_depth)
            continue;
        if (frame->flags & SWI_FRAME_SCRIPT)
            ensure_labelled(exporter, profile->stacks.at[stack].frame);
        else
            ensure_mapped(exporter, frame);
        if (wanted != context)
            exporter->chain[length++] = context = wanted;
        exporter->chain[length++] = frame->pc;
    }
    if (stack) {
        ensure_mapped(exporter, &(struct swi_frame){.pc = SWI_MARK_TRUNCATED});
        exporter->chain[length++] = PERF_CONTEXT_USER;
        exporter->chain[length++] = SWI_MARK_TRUNCATED;
    }
    return length;
}

static void put_sample(struct exporter *exporter, const struct swi_sample *sample)
{
    size_t length = make_chain(exporter, sample->stack);
    struct {
        uint64_t id, ip;
        int32_t pid, tid;
        uint64_t time;
        uint32_t cpu, reserved;
        uint64_t period, length;
    } body = {sample->event,
              exporter->chain[1],
              exporter->now.pid,
              exporter->now.tid,
              sample->time_ns,
              exporter->now.cpu,
              0,
              swi_sample_weight(exporter->profile, sample),
              length};
    bool in_kernel = exporter->chain[0] == (uint64_t)PERF_CONTEXT_KERNEL;
    for (uint32_t i = 0; i < sample->count; i++) {
        put_record_header(exporter, PERF_RECORD_SAMPLE,
                          in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
                          sizeof body + length * sizeof *exporter->chain);
        swi_put(exporter->out, &body, sizeof body);
        swi_put(exporter->out, exporter->chain, length * sizeof *exporter->chain);
        body.time += exporter->profile->events.at[sample->event].period_ns;
    }
}

static void put_data(struct exporter *exporter)
{
    const struct swi_profile *profile = exporter->profile;
    int64_t *named_in = exporter->named_in;
    for (int64_t *slot = exporter->mapped_in; slot < exporter->labelled_in + profile->frames.count;
         slot++)
        *slot = NOT_MAPPED;
    for (size_t i = 0; i < exporter->selection->samples.count; i++) {
        const struct swi_sample *sample = &exporter->selection->samples.at[i];
        const struct swi_thread *thread = &profile->threads.at[sample->thread];
        exporter->now = (struct trailer){.pid = thread->pid,
                                         .tid = thread->tid,
                                         .time = sample->time_ns,
                                         .cpu = (uint32_t)sample->cpu,
                                         .id = sample->event};
        if (named_in[sample->thread] == NOT_MAPPED)
            put_comm(exporter, thread);
        named_in[sample->thread] = thread->pid;
        put_sample(exporter, sample);
    }
}

/* Every event passes for a CPU clock; its name is in the EVENT_DESC feature. */
static void put_attr(const struct exporter *exporter, size_t event)
{
    uint64_t period_ns = exporter->profile->events.at[event].period_ns;
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .size = ATTR_BYTES,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = SWI_MAX(period_ns, 1),
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
                       PERF_SAMPLE_CALLCHAIN,
        .exclude_kernel = !exporter->has_kernel_frames, /* or perf warns that it lacks their map */
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .sample_id_all = 1,
    };
    swi_put(exporter->out, &attr, ATTR_BYTES);
}

static void put_build_ids(struct exporter *exporter)
{
    const struct swi_profile *profile = exporter->profile;
    for (size_t id = 1; id < profile->modules.count; id++) {
        const struct swi_module *module = &profile->modules.at[id];
        uint8_t field[SWI_PERF_BUILD_ID_BYTES + 4] = {0};
        field[SWI_PERF_BUILD_ID_BYTES] =
            parse_build_id(swi_profile_string(profile, module->build_id), field);
        if (!field[SWI_PERF_BUILD_ID_BYTES])
            continue;
        struct name name;
        make_name(&name, swi_profile_string(profile, module->path), NAME_BYTES_MAX);
        bool in_kernel = exporter->mapped_in[id] == ANY_PROCESS || module->start >> 63;
        put_record_header(exporter, 0,
                          (in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER) |
                              SWI_PERF_MISC_BUILD_ID_SIZE,
                          4 + sizeof field + name.size);
        put_u32(exporter, (uint32_t)ANY_PROCESS);
        swi_put(exporter->out, field, sizeof field);
        swi_put(exporter->out, name.text, name.size);
    }
}

static void put_arch(struct exporter *exporter)
{
    put_sized_name(exporter, swi_profile_note(exporter->profile, "arch"));
}

static void put_command(struct exporter *exporter)
{
    put_u32(exporter, 1);
    put_sized_name(exporter, swi_profile_note(exporter->profile, "command"));
}

static void put_event_names(struct exporter *exporter)
{
    put_u32(exporter, (uint32_t)exporter->profile->events.count - 1);
    put_u32(exporter, ATTR_BYTES);
    for (size_t id = 1; id < exporter->profile->events.count; id++) {
        put_attr(exporter, id);
        put_u32(exporter, 1);
        put_sized_name(
            exporter, swi_profile_string(exporter->profile, exporter->profile->events.at[id].name));
        put_u64(exporter, id);
    }
}

static uint64_t measure(struct exporter *exporter, void (*put)(struct exporter *exporter))
{
    struct swi_writer *out = exporter->out;
    struct swi_writer counter = swi_writer_to_buffer(NULL, 0);
    exporter->out = &counter;
    put(exporter);
    exporter->out = out;
    return counter.total;
}

static const struct feature {
    unsigned bit;
    const char *note; /* without which it is left out */
    void (*put)(struct exporter *exporter);
} features[] = {
    {FEATURE_BUILD_ID, NULL, put_build_ids},
    {FEATURE_ARCH, "arch", put_arch},
    {FEATURE_CMDLINE, "command", put_command},
    {FEATURE_EVENT_DESC, NULL, put_event_names},
};

static void put_features(struct exporter *exporter, const struct file_header *header)
{
    uint64_t present = header->features[0];
    struct section section = {.offset = header->data.offset + header->data.size +
                                        (size_t)__builtin_popcountll(present) * sizeof section};
    for (size_t i = 0; i < SWI_COUNT_OF(features); i++)
        if (present >> features[i].bit & 1) {
            section.offset += section.size;
            section.size = measure(exporter, features[i].put);
            swi_put(exporter->out, &section, sizeof section);
        }
    for (size_t i = 0; i < SWI_COUNT_OF(features); i++)
        if (present >> features[i].bit & 1)
            features[i].put(exporter);
}

/* The header, each event's one id, the attrs, the records, the features. */
static void put_file(struct exporter *exporter)
{
    size_t events = exporter->profile->events.count - 1;
    struct file_header header = {.size = sizeof header,
                                 .attr_size = ATTR_BYTES + sizeof(struct section)};
    memcpy(header.magic, "PERFILE2", sizeof header.magic);
    header.attrs = (struct section){sizeof header + 8 * events, header.attr_size * events};
    header.data =
        (struct section){header.attrs.offset + header.attrs.size, measure(exporter, put_data)};
    for (size_t i = 0; i < SWI_COUNT_OF(features); i++)
        if (!features[i].note || swi_profile_note(exporter->profile, features[i].note))
            header.features[0] |= UINT64_C(1) << features[i].bit;
    swi_put(exporter->out, &header, sizeof header);
    for (size_t id = 1; id <= events; id++)
        put_u64(exporter, id);
    for (size_t id = 1; id <= events; id++) {
        put_attr(exporter, id);
        swi_put(exporter->out, &(struct section){sizeof header + 8 * (id - 1), 8},
                sizeof(struct section));
    }
    put_data(exporter);
    put_features(exporter, &header);
}

static int compare_times(const void *a, const void *b, void *context)
{
    (void)context;
    return SWI_ORDER(((const struct swi_sample *)a)->time_ns,
                     ((const struct swi_sample *)b)->time_ns);
}

int swi_write_perfdata(struct swi_writer *out, struct swi_selection *selection)
{
    const struct swi_profile *profile = selection->profile;
    if (!selection->count)
        return swi_fail(selection->error, -ENODATA, "perf reads no file without samples");
    int result = swi_check_record_count(selection);
    if (result)
        return result;
    struct exporter exporter = {.out = out, .selection = selection, .profile = profile};
    exporter.mapped_in = calloc(profile->modules.count + SWI_MARK_LIMIT + profile->threads.count +
                                    profile->frames.count,
                                sizeof *exporter.mapped_in);
    if (!exporter.mapped_in)
        return -ENOMEM;
    exporter.named_in = exporter.mapped_in + profile->modules.count + SWI_MARK_LIMIT;
    exporter.labelled_in = exporter.named_in + profile->threads.count;
    for (size_t id = 1; id < profile->frames.count; id++)
        exporter.has_kernel_frames |= (profile->frames.at[id].flags & SWI_FRAME_KERNEL) != 0;
    swi_sort(selection->samples.at, selection->samples.count, sizeof(struct swi_sample),
             compare_times, NULL);
    put_file(&exporter);
    free(exporter.mapped_in);
    return 0;
}
