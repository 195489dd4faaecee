/* Finds the names of a recording's events: by id, else by type and config, else by convention. */
#include "tools/perfdata/events.h"

#include "base/writer.h"
#include "perf/event_names.h"

#include <stdlib.h>

enum { ANY_TYPE = -1, NAME_BYTES = 256 };

/* Real types and configs that have names are far too small to collide here. */
static uint64_t config_key(uint32_t type, uint64_t config)
{
    return swi_hash_mix(swi_hash_mix(1, type), config);
}

static void name_config(struct swi_recording *recording, uint32_t type, uint64_t config,
                        struct swi_cursor name)
{
    swi_recording_put(recording, &recording->names_by_config, config_key(type, config),
                      swi_recording_add_text(recording, name));
}

void swi_name_event(struct swi_recording *recording, size_t event, struct swi_cursor name)
{
    swi_recording_put(recording, &recording->names_by_event, event,
                      swi_recording_add_text(recording, name));
}

/* For lists that follow the order of the attrs. */
static void name_in_order(struct swi_recording *recording, size_t event, uint32_t type,
                          uint64_t config, struct swi_cursor name)
{
    const struct swi_perf_events *events = &recording->events;
    if (event < events->attrs.count && events->attrs.at[event].type == type &&
        events->attrs.at[event].config == config)
        swi_name_event(recording, event, name);
    else
        name_config(recording, type, config, name);
}

void swi_read_event_descriptions(struct swi_recording *recording, struct swi_cursor *bytes)
{
    uint32_t count = swi_take_u32(bytes);
    uint32_t attr_size = swi_take_u32(bytes);
    for (uint32_t i = 0; i < count && !bytes->failed; i++) {
        struct swi_cursor attr = swi_take_cursor(bytes, attr_size);
        uint32_t type = (uint32_t)swi_take_u64(&attr);
        uint64_t config = swi_take_u64(&attr);
        uint64_t id_count = swi_take_u32(bytes);
        struct swi_cursor name = swi_take_sized(bytes);
        struct swi_cursor ids = swi_take_cursor(bytes, id_count * sizeof(uint64_t));
        uint32_t owner = ids.size ? swi_idmap_get(&recording->events.ids, swi_take_u64(&ids)) : 0;
        if (owner)
            swi_name_event(recording, owner - 1, name);
        else
            name_in_order(recording, i, type, config, name);
    }
}

void swi_read_event_type(struct swi_recording *recording, struct swi_cursor entry)
{
    uint64_t config = swi_take_u64(&entry);
    name_config(recording, (uint32_t)ANY_TYPE, config, entry);
}

/* Cuts ",NUMBER" off the end of a line, whose name may hold commas itself. */
static uint64_t take_last_number(struct swi_cursor *line)
{
    const uint8_t *comma = line->size ? memrchr(line->start, ',', line->size) : NULL;
    size_t before = comma ? (size_t)(comma - line->start) : 0;
    struct swi_cursor digits = *line;
    swi_take(&digits, before + 1);
    line->size = before;
    return swi_take_number(&digits, 10);
}

void swi_read_event_list(struct swi_recording *recording, struct swi_cursor text)
{
    for (size_t i = 0; swi_cursor_left(&text); i++) {
        struct swi_cursor line = swi_take_until(&text, '\n');
        uint64_t config = take_last_number(&line);
        uint32_t type = (uint32_t)take_last_number(&line);
        name_in_order(recording, i, type, config, line);
    }
}

static struct swi_cursor take_file(struct swi_cursor *bytes)
{
    uint64_t size = swi_take_u64(bytes);
    return swi_take_cursor(bytes, size);
}

static void read_formats(struct swi_recording *recording, const char *system,
                         struct swi_cursor *bytes)
{
    for (uint32_t count = swi_take_u32(bytes); count && !bytes->failed; count--) {
        struct swi_cursor format = take_file(bytes);
        if (!swi_take_literal(&format, "name: "))
            continue;
        uint32_t event = swi_recording_add_text(recording, swi_take_until(&format, '\n'));
        if (!swi_take_literal(&format, "ID:"))
            continue;
        char name[NAME_BYTES];
        swi_format(name, sizeof name, "%s:%s", system, swi_recording_text(recording, event));
        name_config(recording, PERF_TYPE_TRACEPOINT, swi_take_number(&format, 10),
                    swi_cursor(name, strlen(name)));
    }
}

void swi_read_tracing_data(struct swi_recording *recording, struct swi_cursor *bytes)
{
    swi_take_string(bytes); /* magic and version */
    swi_take_u16(bytes);    /* byte order and the size of a long */
    swi_take_u32(bytes);    /* page size */
    swi_take_string(bytes); /* "header_page" */
    take_file(bytes);
    swi_take_string(bytes); /* "header_event" */
    take_file(bytes);
    read_formats(recording, "ftrace", bytes);
    for (uint32_t systems = swi_take_u32(bytes); systems && !bytes->failed; systems--) {
        const char *system = swi_take_string(bytes);
        read_formats(recording, system, bytes);
    }
}

static const char *make_name(const struct perf_event_attr *attr, char name[NAME_BYTES])
{
    const char *mode = "";
    if (attr->exclude_kernel != attr->exclude_user)
        mode = attr->exclude_kernel ? ":u" : ":k";
    const char *generic = swi_generic_event_name(attr->type, attr->config);
    if (generic)
        return swi_format(name, NAME_BYTES, "%s%s", generic, mode);
    return swi_format(name, NAME_BYTES, "type-%u/config-0x%llx%s", attr->type,
                      (unsigned long long)attr->config, mode);
}

/* An EVENT_TYPE has no type, so it names a config only if all events with it are of one type. */
static bool config_is_unique(const struct swi_perf_events *events,
                             const struct perf_event_attr *attr)
{
    for (size_t i = 0; i < events->attrs.count; i++)
        if (events->attrs.at[i].config == attr->config && events->attrs.at[i].type != attr->type)
            return false;
    return true;
}

static uint32_t stored_name(const struct swi_recording *recording, size_t event)
{
    const struct perf_event_attr *attr = &recording->events.attrs.at[event];
    uint32_t name = swi_idmap_get(&recording->names_by_event, event);
    if (!name)
        name = swi_idmap_get(&recording->names_by_config, config_key(attr->type, attr->config));
    if (name)
        return name;
    name = swi_idmap_get(&recording->names_by_config, config_key((uint32_t)ANY_TYPE, attr->config));
    return name && config_is_unique(&recording->events, attr) ? name : 0;
}

struct outcome {
    bool sampled;
    uint8_t state;
    uint32_t event;
};

static void add_event(struct swi_recording *recording, size_t event, struct outcome *outcome)
{
    char made[NAME_BYTES];
    uint32_t stored = stored_name(recording, event);
    const char *name = stored ? swi_recording_text(recording, stored)
                              : make_name(&recording->events.attrs.at[event], made);
    bool blocked = strcmp(name, "offcpu-time") == 0 ||
                   (recording->off_cpu && strcmp(name, "sched:sched_switch") == 0);
    outcome->state = blocked ? SWI_STATE_BLOCKED : SWI_STATE_CPU;
    outcome->event = swi_profile_add_event(recording->profile, name, 0);
}

void swi_finish_events(struct swi_recording *recording)
{
    struct outcome *outcomes = calloc(recording->events.attrs.count, sizeof *outcomes);
    if (!outcomes) {
        swi_recording_got(recording, false);
        return;
    }
    struct swi_sample *samples = recording->profile->samples.at;
    size_t count = recording->profile->samples.count;
    for (size_t i = 0; i < count; i++)
        outcomes[samples[i].event].sampled = true;
    for (size_t event = 0; event < recording->events.attrs.count; event++)
        if (outcomes[event].sampled)
            add_event(recording, event, &outcomes[event]);
    for (size_t i = 0; i < count; i++) {
        samples[i].state = outcomes[samples[i].event].state;
        samples[i].event = outcomes[samples[i].event].event;
    }
    free(outcomes);
}
