/* Memory that belongs to one thread of the program, that our threads can read, and that goes to
 * another thread when its own has ended. A slot is mapped once and never unmapped.
 *
 * Thread-local variables would not do: in a library that was loaded by dlopen, a thread's first use
 * of one calls malloc, and other threads cannot find it. */
#ifndef SWI_PROCESS_THREAD_SLOTS_H
#define SWI_PROCESS_THREAD_SLOTS_H

#include "base/util.h"

#include <pthread.h>

/* The first member of what a slot holds. */
struct swi_thread_slot {
    struct swi_thread_slot *next;
    int tid; /* 0 while it is free */
};

struct swi_thread_slots {
    struct swi_thread_slot *first;
    size_t size;
    void (*release)(void *slot); /* empties it, then calls swi_thread_slot_free() */
    pthread_key_t key;
    bool has_key;
};

/* For a constructor: glibc keeps the values of the first 32 keys without allocating. */
void swi_thread_slots_init(struct swi_thread_slots *slots, size_t size,
                           void (*release)(void *slot));

/* For a destructor, so that no thread calls into a library that has been unloaded. */
void swi_thread_slots_deinit(struct swi_thread_slots *slots);

/* The calling thread's slot. NULL without memory. */
void *swi_thread_slot_get(struct swi_thread_slots *slots);
void swi_thread_slot_free(struct swi_thread_slot *slot);

/* For a forked child: releases the slots of the threads that did not come along. Returns that of
 * the calling thread, or NULL. */
void *swi_thread_slots_reset_after_fork(struct swi_thread_slots *slots);

/* The rest is signal-safe. */

/* The calling thread's tid as libc has it, which takes no system call. */
int swi_cached_tid(void);

/* Acquire, and release where a slot is added or taken: its contents come before its tid. */
static inline struct swi_thread_slot *swi_thread_slots_first(const struct swi_thread_slots *slots)
{
    return __atomic_load_n(&slots->first, __ATOMIC_ACQUIRE);
}

static inline int swi_thread_slot_tid(const struct swi_thread_slot *slot)
{
    return __atomic_load_n(&slot->tid, __ATOMIC_ACQUIRE);
}

#endif
