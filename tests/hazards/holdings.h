/* What the process holds, for finding leaks. */
#ifndef SWI_TESTS_HAZARDS_HOLDINGS_H
#define SWI_TESTS_HAZARDS_HOLDINGS_H

#include "tests/hazards/scenes/scene.h"

#include <glob.h>

struct holdings {
    long mapped_kib;
    size_t fds; /* of all threads, some of which have tables of their own */
    size_t threads;
    bool timers;
};

static inline size_t count_paths(const char *pattern)
{
    glob_t found = {0};
    size_t count = glob(pattern, GLOB_NOSORT, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static inline long status_kib(const char *field)
{
    return strtol(strstr(read_text("/proc/self/status"), field) + strlen(field), NULL, 10);
}

/* The heap and the main stack grow by themselves, and are left out. */
static inline struct holdings holdings(void)
{
    extern char end;
    struct holdings held = {.fds = count_paths("/proc/self/task/*/fd/*"),
                            .threads = count_paths("/proc/self/task/*"),
                            .timers = *read_text("/proc/self/timers")};
    long heap_kib = ((char *)sbrk(0) - &end + getpagesize() - 1) / 1024;
    held.mapped_kib = status_kib("VmSize:") - status_kib("VmStk:") - heap_kib;
    return held;
}

static inline bool holds_no_more(struct holdings before)
{
    struct holdings now = holdings();
    if (now.mapped_kib <= before.mapped_kib && now.fds == before.fds &&
        now.threads == before.threads && !now.timers)
        return true;
    (void)fprintf(stderr, "leak: %ld KiB, %zd fds, %zd threads, timers: %d\n",
                  now.mapped_kib - before.mapped_kib, (ssize_t)(now.fds - before.fds),
                  (ssize_t)(now.threads - before.threads), now.timers);
    return false;
}

#endif
