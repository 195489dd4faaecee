/* Starts before the constructors of the program's libraries, and flushes after their destructors.
 *
 * glibc runs a preloaded library's constructor after theirs. But the start-up code of every library
 * first calls __gmon_start__, the hook for gprof, if anything defines it. Linking with -z initfirst
 * would run us before libc's own constructor, which our dlopen() would then run with no arguments.
 * musl runs a preloaded library first, and needs none of this. */
#include "tools/preload/preload.h"

#include <stackwatch/stackwatch.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* Destructors that take less than this are not worth writing the captures again. */
enum { LATE_WORK_US = 5000 };

// NOLINTBEGIN(readability-redundant-declaration,readability-identifier-naming)
int __cxa_atexit(void (*function)(void *), void *argument, void *library);
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                      void *library);
SWI_EXPORT void __gmon_start__(void);
// NOLINTEND(readability-redundant-declaration,readability-identifier-naming)

/* Constructors run one at a time. */
static bool started;
static bool constructed; /* the libraries that come before us have run theirs */
static int64_t destructed_us;

static int64_t now_us(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void flush_late_work(void *unused)
{
    (void)unused;
    if (destructed_us && swi_preload_is_running() && now_us() - destructed_us >= LATE_WORK_US)
        sw_flush();
}

static void start_once(void)
{
    if (started)
        return;
    started = true;
    /* Tied to no library and older than the loader's handler, it runs after every destructor. */
    __cxa_atexit(flush_late_work, NULL, NULL);
    swi_preload_start();
}

#ifdef __GLIBC__
SWI_NEXT(__register_atfork)

/* The library's handler for a forked child starts a thread, which allocates. It must therefore come
 * after an allocator's handler, which a constructor may have yet to register. So it gets two places
 * in libc's list, and the early one serves only until there is the other. */
static void (*child_handler)(void);

static void run_child_handler_early(void)
{
    if (!constructed)
        child_handler();
}

SWI_EXPORT int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                                 void *library)
{
    if (!constructed && !child_handler && swi_preload_in_one_module((void *)child, sw_version())) {
        child_handler = child;
        child = run_child_handler_early;
    }
    return next___register_atfork()(prepare, parent, child, library);
}

void __gmon_start__(void)
{
    /* A library that does not depend on libc can come before libc has set `environ`. */
    if (started || !environ)
        return;
    /* Most allocators set themselves up in their first call. */
    void *volatile first = malloc(1);
    free(first);
    start_once();
}

static void move_child_handler(void)
{
    if (child_handler)
        next___register_atfork()(NULL, NULL, child_handler, NULL);
}
#else
static void move_child_handler(void)
{
}
#endif

__attribute__((constructor)) static void construct(void)
{
    move_child_handler();
    constructed = true;
    start_once();
}

__attribute__((destructor)) static void destruct(void)
{
    if (swi_preload_is_running())
        destructed_us = now_us();
}
