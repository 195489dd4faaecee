/* The profile model: lists whose entries are stored once. */
#include "table/profile.h"

#include <errno.h>
#include <string.h>

int swi_profile_init(struct swi_profile *profile)
{
    *profile = (struct swi_profile){0};
    if (swi_vec_push(&profile->text) && swi_vec_push(&profile->strings) &&
        swi_vec_push(&profile->modules) && swi_vec_push(&profile->frames) &&
        swi_vec_push(&profile->stacks) && swi_vec_push(&profile->threads) &&
        swi_vec_push(&profile->events))
        return 0;
    swi_profile_deinit(profile);
    return -ENOMEM;
}

void swi_profile_deinit(struct swi_profile *profile)
{
    void *lists[] = {&profile->text,   &profile->strings, &profile->modules,
                     &profile->frames, &profile->stacks,  &profile->threads,
                     &profile->events, &profile->samples, &profile->notes};
    struct swi_index *indexes[] = {&profile->string_index, &profile->module_index,
                                   &profile->frame_index,  &profile->stack_index,
                                   &profile->thread_index, &profile->event_index};
    for (size_t i = 0; i < SWI_COUNT_OF(lists); i++)
        swi_vec_deinit(lists[i]);
    for (size_t i = 0; i < SWI_COUNT_OF(indexes); i++)
        swi_index_deinit(indexes[i]);
    swi_faults_deinit(&profile->faults);
    *profile = (struct swi_profile){0};
}

/* Appends `item` to a list that `index` covers, and returns its id. */
static uint32_t append(struct swi_profile *profile, void *list, const void *item, size_t size,
                       struct swi_index *index, uint64_t hash)
{
    size_t id = index->count + 1;
    if (id < UINT32_MAX && !profile->out_of_memory && swi_vec_copy_in(list, size, item, 1) &&
        swi_index_add(index, hash, (uint32_t)id))
        return (uint32_t)id;
    profile->out_of_memory = true;
    return 0;
}

/* Finds or appends an item whose identity is its first `key_size` bytes, free of padding. */
static uint32_t intern(struct swi_profile *profile, void *list, const void *items, const void *item,
                       size_t size, size_t key_size, struct swi_index *index)
{
    uint64_t hash = swi_hash_bytes(item, key_size);
    struct swi_index_probe probe = swi_index_probe(index, hash);
    for (uint32_t id; (id = swi_index_next(index, &probe));)
        if (memcmp((const char *)items + id * size, item, key_size) == 0)
            return id;
    return append(profile, list, item, size, index, hash);
}

uint32_t swi_profile_add_text(struct swi_profile *profile, const char *text, size_t size)
{
    size = size ? strnlen(text, size) : 0;
    if (!size)
        return 0;
    uint64_t hash = swi_hash_bytes(text, size);
    struct swi_index_probe probe = swi_index_probe(&profile->string_index, hash);
    for (uint32_t id; (id = swi_index_next(&profile->string_index, &probe));) {
        const char *known = swi_profile_string(profile, id);
        if (strncmp(known, text, size) == 0 && !known[size])
            return id;
    }
    size_t offset = profile->text.count;
    char *room = swi_vec_grow(&profile->text, size + 1);
    if (room)
        memcpy(room, text, size);
    else
        profile->out_of_memory = true;
    return append(profile, &profile->strings, &offset, sizeof offset, &profile->string_index, hash);
}

uint32_t swi_profile_add_string(struct swi_profile *profile, const char *text)
{
    return text ? swi_profile_add_text(profile, text, strlen(text)) : 0;
}

uint32_t swi_profile_add_module(struct swi_profile *profile, const struct swi_module *module)
{
    return intern(profile, &profile->modules, profile->modules.at, module, sizeof *module,
                  offsetof(struct swi_module, note), &profile->module_index);
}

uint32_t swi_profile_add_frame(struct swi_profile *profile, const struct swi_frame *frame)
{
    struct swi_frame named = *frame;
    if (swi_pc_is_mark(frame->pc) && !frame->module)
        named.name = swi_profile_add_string(profile, swi_mark_name(frame->pc));
    return intern(profile, &profile->frames, profile->frames.at, &named, sizeof named,
                  offsetof(struct swi_frame, function), &profile->frame_index);
}

uint32_t swi_profile_add_stack(struct swi_profile *profile, uint32_t caller, uint32_t frame)
{
    uint64_t hash = swi_hash_mix(swi_hash_mix(1, caller), frame);
    struct swi_index_probe probe = swi_index_probe(&profile->stack_index, hash);
    for (uint32_t id; (id = swi_index_next(&profile->stack_index, &probe));)
        if (profile->stacks.at[id].caller == caller && profile->stacks.at[id].frame == frame)
            return id;
    struct swi_stack stack = {caller, frame, profile->stacks.at[caller].depth + 1};
    return append(profile, &profile->stacks, &stack, sizeof stack, &profile->stack_index, hash);
}

uint32_t swi_profile_add_thread(struct swi_profile *profile, const struct swi_thread *thread)
{
    return intern(profile, &profile->threads, profile->threads.at, thread, sizeof *thread,
                  offsetof(struct swi_thread, name), &profile->thread_index);
}

uint32_t swi_profile_add_event(struct swi_profile *profile, const char *name, uint64_t period_ns)
{
    struct swi_event event;
    memset(&event, 0, sizeof event); /* its padding is part of the key */
    event.name = swi_profile_add_string(profile, name);
    event.period_ns = period_ns;
    return intern(profile, &profile->events, profile->events.at, &event, sizeof event, sizeof event,
                  &profile->event_index);
}

uint32_t swi_profile_add_mark(struct swi_profile *profile, enum swi_mark mark)
{
    uint32_t frame = swi_profile_add_frame(profile, &(struct swi_frame){.pc = mark});
    return swi_profile_add_stack(profile, 0, frame);
}

void swi_profile_add_sample(struct swi_profile *profile, const struct swi_sample *sample)
{
    if (!profile->out_of_memory && !swi_vec_add(&profile->samples, *sample))
        profile->out_of_memory = true;
}

void swi_profile_add_note(struct swi_profile *profile, const char *key, const char *value)
{
    struct swi_note note = {.key = swi_profile_add_string(profile, key)};
    note.value = swi_profile_add_string(profile, value);
    swi_profile_keep_note(profile, note);
}

void swi_profile_keep_note(struct swi_profile *profile, struct swi_note note)
{
    for (size_t i = 0; i < profile->notes.count; i++)
        if (profile->notes.at[i].key == note.key && profile->notes.at[i].value == note.value)
            return;
    profile->out_of_memory |= !swi_vec_add(&profile->notes, note);
}

const char *swi_profile_note(const struct swi_profile *profile, const char *key)
{
    for (size_t i = profile->notes.count; i-- > 0;)
        if (strcmp(swi_profile_string(profile, profile->notes.at[i].key), key) == 0)
            return swi_profile_string(profile, profile->notes.at[i].value);
    return NULL;
}

/* How many of the sample's counts lie before `time_ns`. */
static uint32_t counts_before(const struct swi_sample *sample, uint64_t period_ns, uint64_t time_ns)
{
    if (time_ns <= sample->time_ns)
        return 0;
    uint64_t before = period_ns ? (time_ns - sample->time_ns - 1) / period_ns + 1 : UINT64_MAX;
    return (uint32_t)SWI_MIN(before, sample->count);
}

bool swi_sample_clip(struct swi_sample *sample, uint64_t period_ns, uint64_t from_ns,
                     uint64_t to_ns)
{
    uint32_t first = counts_before(sample, period_ns, from_ns);
    uint32_t end = counts_before(sample, period_ns, to_ns);
    if (first >= end)
        return false;
    sample->time_ns += first * period_ns;
    sample->count = end - first;
    return true;
}

uint32_t swi_profile_copy_string(struct swi_profile *to, const struct swi_profile *from,
                                 uint32_t id)
{
    return id ? swi_profile_add_string(to, swi_profile_string(from, id)) : 0;
}

uint32_t swi_profile_copy_frame(struct swi_profile *to, const struct swi_profile *from, uint32_t id)
{
    struct swi_frame frame = from->frames.at[id];
    if (frame.module) {
        struct swi_module module = from->modules.at[frame.module];
        module.path = swi_profile_copy_string(to, from, module.path);
        module.build_id = swi_profile_copy_string(to, from, module.build_id);
        module.note = swi_profile_copy_string(to, from, module.note);
        frame.module = swi_profile_add_module(to, &module);
    }
    frame.name = swi_profile_copy_string(to, from, frame.name);
    frame.file = swi_profile_copy_string(to, from, frame.file);
    return swi_profile_add_frame(to, &frame);
}

uint64_t swi_join_clock(struct swi_profile *profile, int64_t realtime_offset_ns)
{
    if (!realtime_offset_ns)
        return 0;
    if (!profile->realtime_offset_ns)
        profile->realtime_offset_ns = realtime_offset_ns;
    uint64_t ours = (uint64_t)profile->realtime_offset_ns;
    uint64_t theirs = (uint64_t)realtime_offset_ns;
    if (theirs - ours + SWI_SECOND <= 2 * SWI_SECOND)
        return 0; /* two readings of one clock */
    /* Neither clock can hold the other's times, which may lie before its zero. */
    const uint64_t common = (uint64_t)SWI_OFFSET_OF_REALTIME;
    for (size_t i = 0; ours != common && i < profile->samples.count; i++)
        profile->samples.at[i].time_ns += ours - common;
    for (size_t i = 0; ours != common && i < profile->faults.records.count; i++)
        profile->faults.records.at[i].at_ns += ours - common;
    profile->realtime_offset_ns = SWI_OFFSET_OF_REALTIME;
    return theirs - common;
}
