/* Tells which event wrote a record. */
#include "perf/match.h"

enum { NO_ID = -1 };

static int words(uint64_t type, uint64_t fields)
{
    return (int)swi_count_bits(type & fields);
}

/* How many words lie between the id and the start of a sample, or the end of another record. */
static int id_position(const struct perf_event_attr *attr, bool in_sample)
{
    uint64_t type = attr->sample_type;
    if (type & PERF_SAMPLE_IDENTIFIER)
        return 0;
    if (!(type & PERF_SAMPLE_ID))
        return NO_ID;
    if (in_sample)
        return words(type, PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR);
    return words(type, PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
}

static int check_agreement(const struct perf_event_attr *first, const struct perf_event_attr *attr,
                           size_t number, struct swi_error *error)
{
    if (id_position(first, true) == NO_ID && id_position(attr, true) == NO_ID)
        return swi_fail(error, -EINVAL,
                        "there are several events (attrs), but their records carry no id to tell "
                        "them apart");
    if (first->sample_id_all != attr->sample_id_all)
        return swi_fail(error, -EINVAL, "events (attrs) 1 and %zu disagree on sample_id_all",
                        number);
    if (id_position(first, true) != id_position(attr, true) ||
        (attr->sample_id_all && id_position(first, false) != id_position(attr, false)))
        return swi_fail(error, -EINVAL,
                        "events (attrs) 1 and %zu disagree on where the id is in a record", number);
    return 0;
}

int swi_perf_events_add(struct swi_perf_events *events, const void *attr, size_t size,
                        struct swi_error *error)
{
    size_t index = events->attrs.count;
    if (index == SWI_PERF_MAX_EVENTS)
        return swi_fail(error, -E2BIG, "more events than the limit of %d", SWI_PERF_MAX_EVENTS);
    struct perf_event_attr whole = {0};
    memcpy(&whole, attr, SWI_MIN(size, sizeof whole));
    int status = index ? check_agreement(events->attrs.at, &whole, index + 1, error) : 0;
    if (status)
        return status;
    if (!swi_vec_add(&events->attrs, whole))
        return swi_fail(error, -ENOMEM, "out of memory");
    return (int)index;
}

int swi_perf_events_add_id(struct swi_perf_events *events, size_t event, uint64_t id,
                           struct swi_error *error)
{
    uint32_t owner = swi_idmap_get(&events->ids, id);
    if (owner && owner != event + 1)
        return swi_fail(error, -EINVAL, "one id, %llu, is on two events (attrs %u and %zu)",
                        (unsigned long long)id, owner, event + 1);
    if (events->ids.entries.count == SWI_PERF_MAX_IDS)
        return swi_fail(error, -E2BIG, "more event ids than the limit of %d", SWI_PERF_MAX_IDS);
    if (!swi_idmap_set(&events->ids, id, (uint32_t)event + 1))
        return swi_fail(error, -ENOMEM, "out of memory");
    return 0;
}

int swi_perf_events_check(const struct swi_perf_events *events, struct swi_error *error)
{
    if (!events->attrs.count)
        return swi_fail(error, -EINVAL, "no event is described (no attr)");
    if (events->attrs.count > 1 && !events->ids.entries.count)
        return swi_fail(error, -EINVAL,
                        "there are several events (attrs), but no id is listed for any of them");
    return 0;
}

int swi_perf_events_match(const struct swi_perf_events *events,
                          const struct swi_perf_record *record)
{
    if (events->attrs.count <= 1)
        return (int)events->attrs.count - 1;
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    if (!is_sample && !events->attrs.at->sample_id_all)
        return 0;

    struct swi_cursor body = record->body;
    size_t gap = (size_t)id_position(events->attrs.at, is_sample) * sizeof(uint64_t);
    /* In a record that is too short the difference wraps, and the cursor fails. */
    swi_take(&body, is_sample ? gap : swi_cursor_left(&body) - gap - sizeof(uint64_t));
    uint64_t id = swi_take_u64(&body);
    if (body.failed)
        return -1;
    uint32_t owner = swi_idmap_get(&events->ids, id);
    /* What perf writes itself, for things that were there before it, has a zeroed trailer. */
    return !owner && !id && !is_sample ? 0 : (int)owner - 1;
}

void swi_perf_events_deinit(struct swi_perf_events *events)
{
    swi_vec_deinit(&events->attrs);
    swi_idmap_deinit(&events->ids);
}
