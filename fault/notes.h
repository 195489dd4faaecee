/* The program's own key-value notes for fault logs, in fixed memory. Signal-safe. */
#ifndef SWI_FAULT_NOTES_H
#define SWI_FAULT_NOTES_H

#include "base/error.h"
#include "table/profile.h"

enum { SWI_NOTES_MAX = 32, SWI_NOTE_KEY_MAX = 47, SWI_NOTE_VALUE_MAX = 207 };

/* In a profile, their keys are led by this, so they cannot be taken for ours. */
#define SWI_NOTE_PREFIX "app."

struct swi_note_text {
    char key[SWI_NOTE_KEY_MAX + 1];
    char value[SWI_NOTE_VALUE_MAX + 1];
};

/* Refuses a key or a value of the wrong length. */
int swi_note_check(const char *key, const char *value, struct swi_error *error);

/* A NULL value removes the note. */
int swi_note_set(const char *key, const char *value, struct swi_error *error);

void swi_notes_export(struct swi_profile *profile, struct swi_fault_record *record);

/* Once the record's thread is chosen: adds that thread's notes to the process's, and all of those
 * to the profile, for readers that know no records. */
void swi_notes_complete(struct swi_profile *profile, struct swi_fault_record *record);

/* For a forked child, which keeps the notes but not their lock. */
void swi_notes_reset_after_fork(void);

#endif
