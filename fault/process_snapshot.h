/* What every thread of a process is doing at this moment, and what it waits for. Signal-safe on the
 * terms of symbolize/symbols.h. */
#ifndef SWI_FAULT_PROCESS_SNAPSHOT_H
#define SWI_FAULT_PROCESS_SNAPSHOT_H

#include "fault/thread_snapshot.h"
#include "symbolize/symbols.h"

/* Fills record->threads, with their stacks unnamed: those of record->pid, then those of the
 * processes that it waits for. `regs`, if any are known, are those of the record's own thread.
 * What cannot be had is left out. */
void swi_snapshot_process(struct swi_profile *profile, struct swi_fault_record *record,
                          const struct swi_regs *regs, struct swi_symbolizer *symbolizer);

enum { SWI_PROCESSES_MAX = 24 };

/* A record while it is being filled. */
struct swi_process_set {
    struct swi_profile *profile;
    struct swi_fault_record *record;
    struct swi_waits_cache *cache;
    SWI_VEC(struct swi_thread_look) looks; /* one for each of the record's threads */
    struct swi_process_entry {
        struct swi_process_reader *reader;
        uint32_t first; /* of its threads, which follow each other in `looks` */
        uint32_t count;
        bool is_whole; /* no thread was left out */
    } processes[SWI_PROCESSES_MAX];
    size_t count;
};

/* Appends at most `most_threads` threads of the process to the record. NULL if there is no room. */
struct swi_process_entry *swi_process_set_add(struct swi_process_set *set, int pid,
                                              const struct swi_regs *regs, size_t most_threads);

/* Adding a process may move it. */
static inline struct swi_thread_state *swi_set_thread(const struct swi_process_set *set, size_t at)
{
    return &set->profile->faults.threads.at[set->record->threads.first + at];
}

#endif
