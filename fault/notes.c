/* The program's own key-value notes for fault logs. */
#include "fault/notes.h"

#include "base/lock.h"

#include <string.h>

/* The holder of the lock may be the very thread that has crashed or been interrupted. */
#define PATIENCE (100 * SWI_MS)

static struct swi_lock lock;

/* The last byte of each field is never written, so even a torn note is a string. */
static struct note {
    char key[SWI_NOTE_KEY_MAX + 1];
    char value[SWI_NOTE_VALUE_MAX + 1];
} notes[SWI_NOTES_MAX];

static struct note *find(const char *key)
{
    for (size_t i = 0; i < SWI_NOTES_MAX; i++)
        if (strcmp(notes[i].key, key) == 0)
            return &notes[i];
    return NULL;
}

int swi_note_set(const char *key, const char *value, struct swi_error *error)
{
    if (!key || !*key || strlen(key) > SWI_NOTE_KEY_MAX ||
        (value && strlen(value) > SWI_NOTE_VALUE_MAX))
        return swi_fail(error, -EINVAL, "a note's key has 1 to %d bytes, and its value at most %d",
                        SWI_NOTE_KEY_MAX, SWI_NOTE_VALUE_MAX);
    if (!swi_lock_until(&lock, swi_now() + 10 * PATIENCE))
        return swi_fail(error, -EBUSY, "another sw_note_set() has been interrupted");
    struct note *note = find(key);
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

void swi_notes_export(struct swi_profile *profile, struct swi_fault_record *record)
{
    bool locked = swi_lock_until(&lock, swi_now() + PATIENCE);
    for (size_t i = 0; i < SWI_NOTES_MAX; i++) {
        char key[sizeof SWI_NOTE_PREFIX + sizeof notes[i].key] = SWI_NOTE_PREFIX;
        memcpy(key + sizeof SWI_NOTE_PREFIX - 1, notes[i].key, sizeof notes[i].key);
        if (!notes[i].key[0])
            continue;
        swi_profile_add_note(profile, key, notes[i].value);
        struct swi_fault_note *row = swi_rows_push(&profile->faults.notes, &record->notes);
        if (row) {
            row->key = swi_profile_add_string(profile, notes[i].key);
            row->value = swi_profile_add_string(profile, notes[i].value);
        }
    }
    if (locked)
        swi_unlock(&lock);
}

void swi_notes_reset_after_fork(void)
{
    lock = (struct swi_lock){0};
}
