/* The program's own key-value notes for fault logs. */
#include "fault/notes.h"

#include "base/lock.h"

#include <string.h>

/* The holder of the lock may be the very thread that has crashed or been interrupted. */
#define PATIENCE (100 * SWI_MS)

static struct swi_lock lock;

/* The last byte of each field is never written, so even a torn note is a string. */
static struct swi_note_text notes[SWI_NOTES_MAX];

static struct swi_note_text *find(const char *key)
{
    for (size_t i = 0; i < SWI_NOTES_MAX; i++)
        if (strcmp(notes[i].key, key) == 0)
            return &notes[i];
    return NULL;
}

int swi_note_check(const char *key, const char *value, struct swi_error *error)
{
    if (!key || !*key || strlen(key) > SWI_NOTE_KEY_MAX ||
        (value && strlen(value) > SWI_NOTE_VALUE_MAX))
        return swi_fail(error, -EINVAL, "a note's key has 1 to %d bytes, and its value at most %d",
                        SWI_NOTE_KEY_MAX, SWI_NOTE_VALUE_MAX);
    return 0;
}

int swi_note_set(const char *key, const char *value, struct swi_error *error)
{
    if (swi_note_check(key, value, error) < 0)
        return -EINVAL;
    if (!swi_lock_until(&lock, swi_now() + 10 * PATIENCE))
        return swi_fail(error, -EBUSY, "another sw_note_set() has been interrupted");
    struct swi_note_text *note = find(key);
    if (!note && value)
        note = find("");
    if (note && value) {
        memcpy(note->value, value, strlen(value) + 1);
        memcpy(note->key, key, strlen(key) + 1);
    } else if (note) {
        note->key[0] = '\0';
    }
    swi_unlock(&lock);
    if (!note && value)
        return swi_fail(error, -ENOSPC, "there are %d notes already; remove one", SWI_NOTES_MAX);
    return 0;
}

static void put(struct swi_faults *faults, struct swi_fault_record *record, uint32_t key,
                uint32_t value)
{
    struct swi_fault_note *same = NULL;
    for (SWI_EACH_ROW(note, &faults->notes, record->notes))
        same = note->key == key ? note : same;
    struct swi_fault_note *row = same ? same : swi_rows_push(&faults->notes, &record->notes);
    if (row)
        *row = (struct swi_fault_note){key, value};
}

void swi_notes_export(struct swi_profile *profile, struct swi_fault_record *record)
{
    bool locked = swi_lock_until(&lock, swi_now() + PATIENCE);
    for (size_t i = 0; i < SWI_NOTES_MAX; i++)
        if (notes[i].key[0])
            put(&profile->faults, record, swi_profile_add_string(profile, notes[i].key),
                swi_profile_add_string(profile, notes[i].value));
    if (locked)
        swi_unlock(&lock);
}

void swi_notes_complete(struct swi_profile *profile, struct swi_fault_record *record)
{
    /* After a stall that has ended, the thread's notes may be those of its next task. */
    for (SWI_EACH_ROW(note, &profile->faults.thread_notes, record->thread_notes))
        if (note->tid == record->tid && !record->late_ns)
            put(&profile->faults, record, note->key, note->value);
    for (SWI_EACH_ROW(note, &profile->faults.notes, record->notes)) {
        /* Copies, because adding a string may move the others. */
        char key[sizeof SWI_NOTE_PREFIX + SWI_NOTE_KEY_MAX];
        char value[SWI_NOTE_VALUE_MAX + 1];
        stpcpy(stpcpy(key, SWI_NOTE_PREFIX), swi_profile_string(profile, note->key));
        stpcpy(value, swi_profile_string(profile, note->value));
        swi_profile_add_note(profile, key, value);
    }
}

void swi_notes_reset_after_fork(void)
{
    lock = (struct swi_lock){0};
}
