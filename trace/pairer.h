/* Pairs each thread's system call entries with its exits. Pure: it is told what happened, in time
 * order, and where records may be missing. Every entry that it is given ends as exactly one of: a
 * finished call, dropped, unfinished, ignored, or still open. Signal-safe. */
#ifndef SWI_TRACE_PAIRER_H
#define SWI_TRACE_PAIRER_H

#include "process/proc.h"

struct swi_traced_call {
    uint64_t start_ns;
    uint64_t duration_ns;
    int64_t result;
    int32_t number;
    int32_t pid;
    int32_t tid;
    uint32_t stack; /* 0 for none */
    int32_t cpu;    /* where it began */
    bool compat;    /* `number` is from the table for 32-bit programs */
    bool ignored;   /* to be neither reported nor counted */
    char comm[SWI_THREAD_NAME_BYTES];
};

struct swi_traced_thread {
    int32_t pid;
    int32_t tid; /* 0 in a free slot */
    uint32_t slot;
    uint32_t next;
    uint64_t serial;   /* tells apart the threads that one slot has held */
    uint64_t birth_ns; /* 0 if it is older than the trace */
    char comm[SWI_THREAD_NAME_BYTES];
    bool ours;
    bool in_call;
    bool has_execed; /* during the open call */
    struct swi_traced_call call;
    uint32_t stack; /* of the open call, or of the one about to begin */
    uint64_t stack_ns;
};

enum { SWI_PAIRER_BUCKETS = 4096 };

struct swi_pairer {
    struct swi_traced_thread *threads; /* slots 1 to `used` */
    uint32_t capacity;
    uint32_t used;
    uint32_t first_free;
    uint32_t buckets[SWI_PAIRER_BUCKETS];
    uint64_t serial;
    uint64_t unsafe_until_ns; /* a call that began before this may have lost its exit */
    uint64_t entries;
    uint64_t dropped;
    uint64_t unfinished; /* its thread or the trace ended first */
};

/* *pairer is zeroed. Returns 0 or -ENOMEM. */
int swi_pairer_init(struct swi_pairer *pairer, uint32_t max_threads);
void swi_pairer_deinit(struct swi_pairer *pairer);

struct swi_traced_thread *swi_pairer_find(struct swi_pairer *pairer, int tid);

/* Takes the place of any thread with this tid. A full table forgets the threads that are between
 * calls; NULL if there is none. */
struct swi_traced_thread *swi_pairer_add(struct swi_pairer *pairer, int pid, int tid);

void swi_pairer_remove(struct swi_pairer *pairer, struct swi_traced_thread *thread);
void swi_pairer_remove_all(struct swi_pairer *pairer);

/* Any thread of a process, or NULL. */
struct swi_traced_thread *swi_pairer_find_process(struct swi_pairer *pairer, int pid);

/* Records of any thread may be missing from now until then. */
void swi_pair_gap(struct swi_pairer *pairer, uint64_t until_ns);

/* `entry` has start_ns, number, cpu, compat and ignored. `thread` is NULL for want of room. */
void swi_pair_enter(struct swi_pairer *pairer, struct swi_traced_thread *thread,
                    const struct swi_traced_call *entry);

/* The finished call, valid until the thread's next entry; or NULL. */
const struct swi_traced_call *swi_pair_exit(struct swi_pairer *pairer,
                                            struct swi_traced_thread *thread, uint64_t time_ns,
                                            int32_t number, int64_t result);

/* The thread that called exec goes on as the main thread. */
void swi_pair_exec(struct swi_pairer *pairer, int pid);

/* Whether the thread is in a call, and no record can have been lost since it began. */
static inline bool swi_pair_is_sound(const struct swi_pairer *pairer,
                                     const struct swi_traced_thread *thread)
{
    return thread->in_call && thread->call.start_ns > pairer->unsafe_until_ns;
}

#endif
