/* Reads a perf.data's header, attrs and feature table, and the records that replace them. */
#include "tools/perfdata/header.h"

#include "tools/perfdata/events.h"
#include "tools/perfdata/features.h"
#include "tools/perfdata/framing.h"
#include "tools/perfdata/symtab.h"

enum {
    PIPE_HEADER_BYTES = 16,
    OLD_HEADER_BYTES = 72, /* before features */
    FEATURE_BITS = 256,
    HEADER_BYTES = OLD_HEADER_BYTES + FEATURE_BITS / 8,
    SECTION_BYTES = 16,
    EVENT_TYPE_BYTES = 72,
    UPDATE_NAME = 2,
};

static const char MAGIC[] = "PERFILE2";
static const char SWAPPED_MAGIC[] = "2ELIFREP";
static const char FIRST_MAGIC[] = "PERFFILE";

static bool starts_with(struct swi_cursor bytes, const char *magic)
{
    return swi_take_literal(&bytes, magic);
}

bool swi_is_perfdata(const void *head, size_t size)
{
    struct swi_cursor bytes = swi_cursor(head, size);
    return starts_with(bytes, MAGIC) || starts_with(bytes, SWAPPED_MAGIC) ||
           starts_with(bytes, FIRST_MAGIC);
}

static struct swi_file_section take_section(struct swi_cursor *bytes)
{
    struct swi_file_section section = {.position = swi_take_u64(bytes)};
    section.size = swi_take_u64(bytes);
    return section;
}

/* A failed cursor unless all of the section is in the file. */
static struct swi_cursor load(struct swi_perfdata_bytes *input, struct swi_file_section section,
                              struct swi_bytes *store)
{
    store->count = 0;
    if (section.size <= swi_sub_saturating(input->size, section.position) &&
        swi_recording_within(input->recording, section.size, SWI_PERFDATA_MAX_SECTION_BYTES,
                             "bytes in one section") &&
        swi_recording_got(input->recording, swi_vec_grow(store, section.size)) &&
        swi_bytes_read_at(input, section.position, store->at, store->count))
        return swi_cursor(store->at, store->count);
    return (struct swi_cursor){.failed = true};
}

static void add_id(struct swi_recording *recording, uint64_t event, uint64_t id)
{
    if (!recording->status && event < recording->events.attrs.count)
        recording->status = swi_perf_events_add_id(&recording->events, event, id, recording->error);
}

static void add_event(struct swi_recording *recording, struct swi_cursor attr,
                      struct swi_cursor ids)
{
    if (attr.size < PERF_ATTR_SIZE_VER0 || ids.failed)
        swi_recording_fail(recording, -EINVAL, "an event's attr or ids are cut short or damaged");
    if (recording->status)
        return;
    int event = swi_perf_events_add(&recording->events, attr.start, attr.size, recording->error);
    recording->status = SWI_MIN(event, 0);
    while (!recording->status && swi_cursor_left(&ids) >= sizeof(uint64_t))
        add_id(recording, (uint64_t)event, swi_take_u64(&ids));
}

static void read_attrs(struct swi_perfdata_bytes *input, struct swi_file_section section,
                       uint64_t entry_size)
{
    struct swi_recording *recording = input->recording;
    struct swi_bytes attr_store = {0}, id_store = {0};
    struct swi_cursor entries = load(input, section, &attr_store);
    if (entries.failed)
        swi_recording_fail(recording, -EINVAL, "it is cut short or damaged before its attrs end");
    while (!recording->status && swi_cursor_left(&entries)) {
        struct swi_cursor attr =
            swi_take_cursor(&entries, swi_sub_saturating(entry_size, SECTION_BYTES));
        add_event(recording, attr, load(input, take_section(&entries), &id_store));
    }
    swi_vec_deinit(&attr_store);
    swi_vec_deinit(&id_store);
}

static void read_event_types(struct swi_perfdata_bytes *input, struct swi_file_section section)
{
    struct swi_bytes store = {0};
    struct swi_cursor entries = load(input, section, &store);
    while (swi_cursor_left(&entries) >= EVENT_TYPE_BYTES)
        swi_read_event_type(input->recording, swi_take_cursor(&entries, EVENT_TYPE_BYTES));
    swi_vec_deinit(&store);
}

/* False if the section is not all there. */
static bool read_feature(struct swi_perfdata_bytes *input, unsigned feature,
                         struct swi_file_section section)
{
    if (!swi_feature_is_used(feature))
        return section.size <= swi_sub_saturating(input->size, section.position);
    struct swi_bytes store = {0};
    struct swi_cursor bytes = load(input, section, &store);
    if (!bytes.failed)
        swi_read_feature(input->recording, feature, bytes);
    swi_vec_deinit(&store);
    return !bytes.failed;
}

/* After the data comes a table with one section for each bit that is set. */
static void read_features(struct swi_perfdata_bytes *input, const uint8_t *bits,
                          struct swi_perfdata_layout *layout)
{
    uint64_t position = layout->data.position + layout->data.size;
    bool whole = true;
    for (unsigned feature = 0; feature < FEATURE_BITS; feature++) {
        if (!(bits[feature / 8] >> feature % 8 & 1))
            continue;
        struct swi_file_section section = {0};
        whole &= swi_bytes_read_at(input, position, &section, sizeof section) &&
                 read_feature(input, feature, section);
        if (feature == SWI_FEATURE_SIMPLEPERF_FIRST_MAPS)
            layout->first_maps = section;
        position += SECTION_BYTES;
    }
    if (!whole)
        swi_recording_warn(input->recording, "the file is cut short: its end, which holds event "
                                             "names and build ids, is missing");
}

static void read_file_header(struct swi_perfdata_bytes *input, struct swi_cursor header,
                             struct swi_perfdata_layout *layout)
{
    uint64_t entry_size = swi_take_u64(&header);
    read_attrs(input, take_section(&header), entry_size);
    layout->data = take_section(&header);
    read_event_types(input, take_section(&header));
    const uint8_t *bits = swi_take(&header, FEATURE_BITS / 8);
    if (!layout->data.size) {
        /* The header is written again when the recording ends. */
        layout->data.size = swi_sub_saturating(input->size, layout->data.position);
        swi_recording_warn(input->recording, "the recording was never finished, so it has no "
                                             "event names or build ids");
    } else if (bits) {
        read_features(input, bits, layout);
    }
}

static const char *magic_fault(struct swi_cursor bytes)
{
    if (starts_with(bytes, SWAPPED_MAGIC))
        return "it comes from a big-endian machine; only little-endian perf.data can be read";
    if (starts_with(bytes, FIRST_MAGIC))
        return "it is a version 1 perf.data (PERFFILE); only version 2 can be read";
    return starts_with(bytes, MAGIC) ? NULL : "it is not a perf.data file";
}

struct swi_perfdata_layout swi_read_perfdata_header(struct swi_perfdata_bytes *input)
{
    struct swi_perfdata_layout layout = {0};
    uint8_t copy[HEADER_BYTES];
    struct swi_cursor header = swi_bytes_peek(input, sizeof copy);
    size_t got = SWI_MIN(header.size, sizeof copy);
    header = swi_cursor(memcpy(copy, header.start, got), got);
    const char *fault = magic_fault(header);
    swi_take(&header, SWI_PERFDATA_MAGIC_BYTES);
    uint64_t size = swi_take_u64(&header);
    layout.piped = size == PIPE_HEADER_BYTES;
    if (fault) {
        swi_recording_fail(input->recording, -EINVAL, "%s", fault);
    } else if (layout.piped) {
        swi_bytes_skip(input, size, NULL);
    } else if (size < OLD_HEADER_BYTES || got < SWI_MIN(size, sizeof copy)) {
        swi_recording_fail(input->recording, -EINVAL, "its header is cut short or damaged");
    } else {
        header.size = SWI_MIN(size, got);
        swi_bytes_spool(input);
        if (!input->recording->status)
            read_file_header(input, header, &layout);
    }
    return layout;
}

static void read_attr_record(struct swi_recording *recording, struct swi_cursor body)
{
    struct swi_cursor fields = body;
    swi_take_u32(&fields); /* type */
    uint32_t size = swi_take_u32(&fields);
    struct swi_cursor attr = swi_take_cursor(&body, size ? size : PERF_ATTR_SIZE_VER0);
    add_event(recording, attr, body);
}

static void read_event_update(struct swi_recording *recording, struct swi_cursor body)
{
    uint64_t kind = swi_take_u64(&body);
    uint32_t owner = swi_idmap_get(&recording->events.ids, swi_take_u64(&body));
    if (kind == UPDATE_NAME && owner)
        swi_name_event(recording, owner - 1, body);
}

static void read_later_ids(struct swi_recording *recording, struct swi_cursor body)
{
    for (uint64_t count = swi_take_u64(&body); count && !body.failed; count--) {
        uint64_t event = swi_take_u64(&body);
        uint64_t id = swi_take_u64(&body);
        if (!body.failed)
            add_id(recording, event, id);
    }
}

void swi_read_header_record(struct swi_recording *recording, const struct swi_perf_record *record)
{
    struct swi_cursor body = record->body;
    switch (record->type) {
    case SWI_RECORD_ATTR:
        read_attr_record(recording, body);
        break;
    case SWI_RECORD_EVENT_TYPE:
        swi_read_event_type(recording, body);
        break;
    case SWI_RECORD_EVENT_UPDATE:
        read_event_update(recording, body);
        break;
    case SWI_RECORD_TRACING_DATA:
    case SWI_RECORD_SIMPLEPERF_TRACING_DATA:
        swi_read_tracing_data(recording, &body);
        break;
    case SWI_RECORD_BUILD_ID:
        swi_read_build_id(recording, record->misc, body);
        break;
    case SWI_RECORD_FEATURE: {
        uint64_t feature = swi_take_u64(&body);
        swi_read_feature(recording, feature, body);
        break;
    }
    case SWI_RECORD_AUXTRACE:
        swi_recording_warn(recording, "the file holds a hardware trace, which is not decoded");
        break;
    case SWI_RECORD_SIMPLEPERF_EVENT_ID:
        read_later_ids(recording, body);
        break;
    case SWI_RECORD_SIMPLEPERF_KALLSYMS:
        swi_add_kallsyms(recording, swi_take_sized(&body));
        break;
    default:
        break;
    }
}
