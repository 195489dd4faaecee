/* A thread with descriptors of its own that runs jobs for the host's threads, one at a time. It
 * ends by itself once the host has no thread left. Not signal-safe. */
#ifndef SWI_TRACE_WORKER_H
#define SWI_TRACE_WORKER_H

#include "base/mailbox.h"
#include "process/own_threads.h"

/* Of every thread that tracing starts, so that the kernel can filter them out. */
#define SWI_TRACE_THREAD_NAME "sw-trace"

struct swi_worker {
    /* The keeper only waits for the thread, in the host's descriptor table. Should ours be the
     * last threads of the process, exit() runs on the keeper and can flush the host's stdout. */
    struct swi_own_thread keeper;
    struct swi_own_thread thread;
    struct swi_mailbox box;
    uint32_t started; /* set once the box is open, or `error` says why it never will be */
    bool stopping;    /* the thread's own */
    struct swi_error error;
    void (*finish)(void *context);
    void *context;
};

/* *worker is zeroed, and must not move. `finish` is the thread's last act. */
int swi_worker_start(struct swi_worker *worker, void (*finish)(void *context), void *context,
                     struct swi_error *error);

/* Waits for the job, and returns its result; -ESHUTDOWN if the thread has ended. */
int swi_worker_run(struct swi_worker *worker, swi_fallible_job *job, void *argument,
                   struct swi_error *error);

/* No job may be under way. */
void swi_worker_stop(struct swi_worker *worker);

#endif
