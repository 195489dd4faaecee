/* The runtime's own state. Each part resets its member after a fork. */
#ifndef SWI_RUNTIME_STATE_H
#define SWI_RUNTIME_STATE_H

#include "base/lock.h"
#include "process/own_threads.h"
#include "runtime/threads.h"

#include <stackwatch/stackwatch.h>

struct swi_worker {
    struct swi_own_thread thread;
    struct swi_mailbox *box;
    uint32_t ready;
    bool started;
    bool leave; /* set by a job on the thread itself */
    struct swi_error error;
};

struct swi_workers {
    struct swi_worker collector, reporter, courier;
    enum swi_child_start (*start_child)(void);
    uint64_t child_delay_ns;
    bool libunwind_spent; /* its locks and descriptors belong to a collector that is gone */
};

struct swi_monitoring {
    struct swi_lock lock;       /* held through a start or a stop */
    struct sw_sampler *sampler; /* the reporter's; NULL while there is no monitor */
    struct sw_sampler *own_sampler;
    bool traces;
    void (*callback)(const struct sw_fault *fault, void *context);
    void *context;
};

struct swi_runtime {
    struct swi_lock lock; /* held while threads are started or ended */
    int up_pid;           /* the process in which all three run */
    int pid;              /* the process that this state describes */
    bool hooks_installed;
    struct swi_workers workers;
    struct swi_monitoring monitoring;
};

extern struct swi_runtime swi_runtime;

#endif
