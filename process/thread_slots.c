/* Memory that belongs to one thread of the program. */
#include "process/thread_slots.h"

#include "base/map.h"

#include <time.h>

void swi_thread_slots_init(struct swi_thread_slots *slots, size_t size, void (*release)(void *slot))
{
    slots->size = size;
    slots->release = release;
    slots->has_key = pthread_key_create(&slots->key, release) == 0;
}

void swi_thread_slots_deinit(struct swi_thread_slots *slots)
{
    if (__atomic_exchange_n(&slots->has_key, false, __ATOMIC_RELAXED))
        pthread_key_delete(slots->key);
}

int swi_cached_tid(void)
{
    /* The kernel's id for a thread's CPU clock is the complement of its tid, then three bits. */
    clockid_t clock = -1;
    pthread_getcpuclockid(pthread_self(), &clock);
    return ~(clock >> 3);
}

static struct swi_thread_slot *take(struct swi_thread_slots *slots, int tid)
{
    for (struct swi_thread_slot *slot = swi_thread_slots_first(slots); slot; slot = slot->next)
        if (!swi_thread_slot_tid(slot) &&
            __atomic_compare_exchange_n(&slot->tid, &(int){0}, tid, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_RELAXED))
            return slot;
    struct swi_thread_slot *slot = swi_map(slots->size, NULL);
    if (!slot)
        return NULL;
    *slot = (struct swi_thread_slot){swi_thread_slots_first(slots), tid};
    while (!__atomic_compare_exchange_n(&slots->first, &slot->next, slot, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE)) {
    }
    return slot;
}

static __attribute__((noinline)) void *take_for_caller(struct swi_thread_slots *slots)
{
    struct swi_thread_slot *slot = take(slots, swi_cached_tid());
    if (!slot || pthread_setspecific(slots->key, slot) == 0)
        return slot;
    swi_thread_slot_free(slot);
    return NULL;
}

void *swi_thread_slot_get(struct swi_thread_slots *slots)
{
    if (!__atomic_load_n(&slots->has_key, __ATOMIC_RELAXED))
        return NULL;
    void *slot = pthread_getspecific(slots->key);
    return slot ? slot : take_for_caller(slots);
}

void swi_thread_slot_free(struct swi_thread_slot *slot)
{
    __atomic_store_n(&slot->tid, 0, __ATOMIC_RELEASE);
}

void *swi_thread_slots_reset_after_fork(struct swi_thread_slots *slots)
{
    struct swi_thread_slot *own = slots->has_key ? pthread_getspecific(slots->key) : NULL;
    for (struct swi_thread_slot *slot = slots->first; slot; slot = slot->next)
        if (slot != own && slot->tid)
            slots->release(slot);
    if (own)
        own->tid = swi_cached_tid();
    return own;
}
