/* Gives each thread that the program starts a signal stack, so that its overflow can be logged. */
#include "tools/preload/preload.h"

#include <pthread.h>
#include <stackwatch/stackwatch.h>
#include <threads.h>

SWI_NEXT(pthread_create)
SWI_NEXT(thrd_create)

struct start {
    void *(*function)(void *);
    void *argument;
    bool literal_mask;
};

static __attribute__((noinline)) struct start protect(struct start *given)
{
    struct start start = *given;
    /* Our own list, not free(): that would give every thread a malloc arena. */
    __atomic_store_n(&given->function, NULL, __ATOMIC_RELEASE);
    sw_thread_protect();
    swi_preload_inherit_mask(start.literal_mask);
    return start;
}

/* Ends in a tail call, so that an optimized build adds no frame to the program's stacks. */
static void *run_protected(void *given)
{
    struct start start = protect(given);
    return start.function(start.argument);
}

static int run_protected_c11(void *given)
{
    struct start start = protect(given);
    return ((thrd_start_t)(void (*)(void))start.function)(start.argument);
}

/* NULL while too many threads are starting at once. */
static struct start *claim_start(void *(*function)(void *), void *argument)
{
    static struct start starts[4096];
    for (size_t i = 0; i < SWI_COUNT_OF(starts); i++) {
        void *(*unused)(void *) = NULL;
        if (__atomic_compare_exchange_n(&starts[i].function, &unused, function, false,
                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
            starts[i].argument = argument;
            starts[i].literal_mask = swi_preload_mask_is_literal();
            return &starts[i];
        }
    }
    return NULL;
}

/* libc's headers give the parameters reserved names. */
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

SWI_EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                              void *(*function)(void *), void *argument)
{
    struct start *start = swi_preload_is_running() ? claim_start(function, argument) : NULL;
    if (!start)
        return next_pthread_create()(thread, attributes, function, argument);
    int result = next_pthread_create()(thread, attributes, run_protected, start);
    if (result != 0)
        __atomic_store_n(&start->function, NULL, __ATOMIC_RELEASE);
    return result;
}

SWI_EXPORT int thrd_create(thrd_t *thread, thrd_start_t function, void *argument)
{
    void *(*stored)(void *) = (void *(*)(void *))(void (*)(void))function;
    struct start *start = swi_preload_is_running() ? claim_start(stored, argument) : NULL;
    if (!start)
        return next_thrd_create()(thread, function, argument);
    int result = next_thrd_create()(thread, run_protected_c11, start);
    if (result != thrd_success)
        __atomic_store_n(&start->function, NULL, __ATOMIC_RELEASE);
    return result;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
