/* Notes that belong to one thread of the program, and end with it. */
#ifndef SWI_FAULT_THREAD_NOTES_H
#define SWI_FAULT_THREAD_NOTES_H

#include "fault/notes.h"

enum { SWI_THREAD_NOTES_MAX = 12 };

/* For the calling thread. A NULL value removes the note. */
int swi_thread_note_set(const char *key, const char *value, struct swi_error *error);

/* Adds every thread's notes to the record. Signal-safe. */
void swi_thread_notes_export(struct swi_profile *profile, struct swi_fault_record *record);

/* A forked child keeps those of the thread that forked. */
void swi_thread_notes_reset_after_fork(void);

#endif
