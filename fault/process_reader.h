/* Turns snapshots of one process's threads into stacks of a profile. It has an unwinder and a
 * module list of its own, so it works while the collector is stuck or absent, and on any process.
 * Signal-safe. */
#ifndef SWI_FAULT_PROCESS_READER_H
#define SWI_FAULT_PROCESS_READER_H

#include "sampler/blocked.h"
#include "sampler/perf_source.h"
#include "table/profile.h"
#include "unwind/vm/tracker.h"

struct swi_process_reader {
    struct swi_profile *profile;
    int pid;
    enum swi_denial denial; /* why stacks and system calls cannot be read */
    struct swi_tasks tasks;
    struct swi_modules *modules;
    struct swi_unwinder *unwinder;
    struct swi_vm_tracker vms;
    bool shares_namespace; /* its threads have been found to have the tids that we see */
    bool moved;            /* the last stack lacks its script frames, because its thread woke */
    struct swi_raw_frame frames[SWI_DEPTH_DEFAULT + 1];
    char copy[SWI_STACK_COPY_MAX];
};

/* NULL without memory or /proc. */
struct swi_process_reader *swi_process_reader_create(struct swi_profile *profile, int pid);
void swi_process_reader_destroy(struct swi_process_reader *reader);

/* Whether the thread belongs to a copy of this library, and not to the program. */
bool swi_is_library_thread(const struct swi_process_reader *reader, const struct swi_task *task,
                           const char *name);

/* The tid that gettid() gives the thread itself. */
int swi_own_tid_of(struct swi_process_reader *reader, const struct swi_task *task);

/* Returns the stack's id in the profile. `stop` may be NULL. */
uint32_t swi_read_stack(struct swi_process_reader *reader, const struct swi_task *task,
                        const struct swi_snapshot *snapshot, enum swi_unwind_stop *stop);

/* The stack and time of the next sample in a batch of the source's ring. False at the batch's end.
 */
bool swi_read_perf_stack(struct swi_process_reader *reader, const struct swi_task *task,
                         struct swi_perf_source *source, struct swi_sample *sample);

#endif
