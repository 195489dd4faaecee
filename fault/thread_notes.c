/* Notes that belong to one thread of the program. */
#include "fault/thread_notes.h"

#include "base/seqlock.h"
#include "process/thread_slots.h"

#include <string.h>

struct thread_notes {
    struct swi_thread_slot slot;
    uint64_t changes;
    uint64_t notes[SWI_THREAD_NOTES_MAX][SWI_SEQLOCK_WORDS(struct swi_note_text)];
};

static struct swi_thread_slots slots;

static void store(struct thread_notes *own, uint64_t *place, const struct swi_note_text *note)
{
    swi_seqlock_write(place, ++own->changes, note, sizeof *note);
}

/* Only the owner writes, so it may read without the version. */
static uint64_t *find(struct thread_notes *own, const char *key)
{
    for (size_t i = 0; i < SWI_THREAD_NOTES_MAX; i++)
        if (strcmp((const char *)&own->notes[i][1], key) == 0)
            return own->notes[i];
    return NULL;
}

static void release(void *slot)
{
    struct thread_notes *own = slot;
    for (size_t i = 0; i < SWI_THREAD_NOTES_MAX; i++) {
        swi_seqlock_reset_after_fork(own->notes[i]);
        store(own, own->notes[i], &(struct swi_note_text){0});
    }
    swi_thread_slot_free(slot);
}

__attribute__((constructor(101))) static void create_slots(void)
{
    swi_thread_slots_init(&slots, sizeof(struct thread_notes), release);
}

__attribute__((destructor(101))) static void delete_slots(void)
{
    swi_thread_slots_deinit(&slots);
}

int swi_thread_note_set(const char *key, const char *value, struct swi_error *error)
{
    if (swi_note_check(key, value, error) < 0)
        return -EINVAL;
    struct thread_notes *own = swi_thread_slot_get(&slots);
    if (!own)
        return swi_fail(error, -ENOMEM, "cannot map memory for a thread's notes; check ulimit -v");
    /* A fork before sw_prepare() has run no handler of ours. */
    __atomic_store_n(&own->slot.tid, swi_cached_tid(), __ATOMIC_RELAXED);
    struct swi_note_text note = {0};
    uint64_t *place = find(own, key);
    if (value) {
        place = place ? place : find(own, "");
        memcpy(note.key, key, strlen(key) + 1);
        memcpy(note.value, value, strlen(value) + 1);
    }
    if (place)
        store(own, place, &note);
    else if (value)
        return swi_fail(error, -ENOSPC, "this thread has %d notes already; remove one",
                        SWI_THREAD_NOTES_MAX);
    return 0;
}

void swi_thread_notes_export(struct swi_profile *profile, struct swi_fault_record *record)
{
    for (struct swi_thread_slot *slot = swi_thread_slots_first(&slots); slot; slot = slot->next) {
        int tid = swi_thread_slot_tid(slot);
        for (size_t i = 0; tid && i < SWI_THREAD_NOTES_MAX; i++) {
            struct swi_note_text note;
            if (!swi_seqlock_read(((struct thread_notes *)slot)->notes[i], &note, sizeof note) ||
                !note.key[0] || swi_thread_slot_tid(slot) != tid)
                continue;
            struct swi_thread_note *row =
                swi_rows_push(&profile->faults.thread_notes, &record->thread_notes);
            if (row)
                *row = (struct swi_thread_note){tid, swi_profile_add_string(profile, note.key),
                                                swi_profile_add_string(profile, note.value)};
        }
    }
}

void swi_thread_notes_reset_after_fork(void)
{
    swi_thread_slots_reset_after_fork(&slots);
}
