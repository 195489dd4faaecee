/* Reads the feature sections about the machine, the command and its binaries, and hands on the
 * others. */
#include "tools/perfdata/features.h"

#include "base/writer.h"
#include "perf/sideband.h"
#include "tools/perfdata/embedded.h"
#include "tools/perfdata/events.h"

enum {
    MD5_BYTES = 16,
    XXHASH_BYTES = 8,
    FIRST_OF_SIMPLEPERF = 128,
    FIRST_OF_HIPERF = 192,
};

/* Without a stated size, the 16- and 8-byte ids that linkers also make are padded with zeros. */
static size_t unpadded_size(const uint8_t *id)
{
    size_t size = SWI_PERF_BUILD_ID_BYTES;
    while (size && !id[size - 1])
        size--;
    if (size <= XXHASH_BYTES)
        return XXHASH_BYTES;
    return size <= MD5_BYTES ? MD5_BYTES : SWI_PERF_BUILD_ID_BYTES;
}

void swi_read_build_id(struct swi_recording *recording, uint16_t misc, struct swi_cursor body)
{
    uint32_t pid = swi_take_u32(&body);
    const uint8_t *id = swi_take(&body, SWI_PERF_BUILD_ID_BYTES);
    size_t size = swi_take_u32(&body) & UINT8_MAX;
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (body.failed || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return;
    size = misc & SWI_PERF_MISC_BUILD_ID_SIZE ? size : unpadded_size(id);
    uint32_t path = swi_recording_add_text(recording, body);
    swi_recording_put(recording, &recording->build_ids, swi_idmap_pair(pid, path),
                      swi_recording_add_build_id(recording, id, size));
}

static void read_build_ids(struct swi_recording *recording, struct swi_cursor *bytes)
{
    while (swi_cursor_left(bytes)) {
        swi_take_u32(bytes); /* a type, which perf leaves 0 */
        uint16_t misc = swi_take_u16(bytes);
        uint64_t size = swi_take_u16(bytes);
        swi_read_build_id(recording, misc,
                          swi_take_cursor(bytes, size - sizeof(struct perf_event_header)));
    }
}

static void read_hostname(struct swi_recording *recording, struct swi_cursor *bytes)
{
    recording->hostname = swi_recording_add_text(recording, swi_take_sized(bytes));
}

static void read_release(struct swi_recording *recording, struct swi_cursor *bytes)
{
    recording->release = swi_recording_add_text(recording, swi_take_sized(bytes));
}

static void read_arch(struct swi_recording *recording, struct swi_cursor *bytes)
{
    recording->arch = swi_recording_add_text(recording, swi_take_sized(bytes));
}

/* False if `bytes` are not a count and that many strings. */
static bool join_arguments(struct swi_cursor bytes, struct swi_writer *out)
{
    uint32_t count = swi_take_u32(&bytes);
    for (uint32_t i = 0; i < count && !bytes.failed; i++) {
        struct swi_cursor padded = swi_take_sized(&bytes);
        struct swi_cursor argument = swi_take_until(&padded, '\0');
        if (i)
            swi_put_char(out, ' ');
        if (argument.size)
            swi_put(out, argument.start, argument.size);
    }
    return !bytes.failed;
}

static void read_command(struct swi_recording *recording, struct swi_cursor *bytes)
{
    struct swi_bytes joined = {0};
    struct swi_writer out = swi_writer_to_bytes(&joined);
    bool is_list = join_arguments(*bytes, &out);
    swi_recording_got(recording, swi_writer_flush(&out) == 0);
    /* hiperf writes one string. */
    recording->command = swi_recording_add_text(
        recording, is_list ? swi_cursor(joined.at, joined.count) : swi_take_sized(bytes));
    swi_vec_deinit(&joined);
}

static void read_folder_format(struct swi_recording *recording, struct swi_cursor *bytes)
{
    if (swi_take_u64(bytes))
        swi_recording_fail(recording, -ENOTSUP,
                           "its samples are in other files; record without --threads");
}

/* One instant by the wall clock and by the samples' clock. */
static void read_clocks(struct swi_recording *recording, struct swi_cursor *bytes)
{
    swi_take_u64(bytes); /* version and clock id */
    uint64_t wall_ns = swi_take_u64(bytes);
    uint64_t sample_ns = swi_take_u64(bytes);
    if (!bytes->failed)
        recording->profile->realtime_offset_ns = (int64_t)(wall_ns - sample_ns);
}

static void read_simpleperf_facts(struct swi_recording *recording, struct swi_cursor *bytes)
{
    while (swi_cursor_left(bytes)) {
        const char *key = swi_take_string(bytes);
        const char *value = swi_take_string(bytes);
        if (strcmp(key, "event_type_info") == 0)
            swi_read_event_list(recording, swi_cursor(value, strlen(value)));
        else if (strcmp(key, "trace_offcpu") == 0)
            recording->off_cpu = strcmp(value, "true") == 0;
    }
}

static void read_hiperf_off_cpu(struct swi_recording *recording, struct swi_cursor *bytes)
{
    recording->off_cpu = swi_take_uint(bytes, 1);
}

static const struct feature {
    unsigned number;
    const char *name;
    void (*read)(struct swi_recording *recording, struct swi_cursor *bytes);
} FEATURES[] = {
    {1, "tracing data", swi_read_tracing_data},
    {2, "build id", read_build_ids},
    {3, "host name", read_hostname},
    {4, "kernel release", read_release},
    {6, "architecture", read_arch},
    {11, "command line", read_command},
    {12, "event description", swi_read_event_descriptions},
    {24, "folder format", read_folder_format},
    {29, "clock", read_clocks},
    {128, "symbol", swi_read_simpleperf_files},
    {129, "meta info", read_simpleperf_facts},
    {132, "symbol", swi_read_simpleperf_files2},
    {192, "symbol", swi_read_hiperf_files},
    {195, "off-CPU", read_hiperf_off_cpu},
    {197, "stack table", swi_read_hiperf_stacks},
};

static const struct feature *find_feature(uint64_t number)
{
    for (size_t i = 0; i < SWI_COUNT_OF(FEATURES); i++)
        if (FEATURES[i].number == number)
            return &FEATURES[i];
    return NULL;
}

bool swi_feature_is_used(uint64_t feature)
{
    return find_feature(feature);
}

void swi_read_feature(struct swi_recording *recording, uint64_t feature, struct swi_cursor bytes)
{
    const struct feature *known = find_feature(feature);
    if (!known || recording->status)
        return;
    if (feature >= FIRST_OF_SIMPLEPERF && feature < FIRST_OF_HIPERF)
        recording->by_simpleperf = true;
    /* An empty section in a pipe is one that perf could not fill. */
    if (swi_cursor_left(&bytes))
        known->read(recording, &bytes);
    if (bytes.failed)
        swi_recording_warn(recording, "the file's %s section is damaged", known->name);
}
