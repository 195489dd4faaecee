/* The lists of pmu.h. Threads share them, and the last one to let go frees them. */
#include "api/pmu_error.h"
#include "process/seccomp_probe.h"
#include "stackwatch/pmu.h"
#include "trace/lists.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum family { EVENTS, SYSCALLS, FAMILIES };

struct list {
    const char **names; /* one block, with the text at its end */
    unsigned count;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list lists[FAMILIES][ALL_EVENT + 1];
static size_t holders[FAMILIES];
static _Thread_local bool holding[FAMILIES];

static void lock_lists(void)
{
    pthread_mutex_lock(&lock);
}

static void unlock_lists(void)
{
    pthread_mutex_unlock(&lock);
}

static void watch_forks(void)
{
    pthread_atfork(lock_lists, unlock_lists, unlock_lists);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool index_names(struct list *list, const struct swi_bytes *names)
{
    size_t count = 0;
    for (size_t i = 0; i < names->count; i++)
        count += !names->at[i];
    const char **index = calloc(1, (count + 1) * sizeof *index + names->count);
    if (!index)
        return false;
    char *text = (char *)(index + count + 1);
    if (count)
        memcpy(text, names->at, names->count);
    for (size_t i = 0; i < count; i++, text += strlen(text) + 1)
        index[i] = text;
    qsort(index, count, sizeof *index, compare_names);
    *list = (struct list){index, (unsigned)count};
    return true;
}

static void fill(struct list *list, swi_lister *lister, int failure)
{
    struct swi_bytes names = {0};
    struct swi_writer out = swi_writer_to_bytes(&names);
    struct swi_error error;
    swi_probe_calls();
    if (lister(&out, &error))
        swi_pmu_fail(failure, "%s", error.text);
    else if (swi_writer_flush(&out) || !index_names(list, &names))
        swi_pmu_fail(failure, "out of memory");
    swi_vec_deinit(&names);
}

static const char **take(enum family family, size_t kind, swi_lister *lister, unsigned *count)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    SWI_PMU_GUARD();
    if (!count) {
        swi_pmu_fail(LIBPERF_ERR_NULL_POINTER, "the pointer for the list's length is NULL");
        return NULL;
    }
    swi_pmu_succeed();
    pthread_once(&once, watch_forks);
    lock_lists();
    if (!lists[family][kind].names)
        fill(&lists[family][kind], lister,
             family == EVENTS ? LIBPERF_ERR_QUERY_EVENT_LIST_FAILED
                              : LIBPERF_ERR_QUERY_SYSCALL_LIST_FAILED);
    struct list list = lists[family][kind];
    if (list.names && !holding[family]) {
        holding[family] = true;
        holders[family]++;
    }
    unlock_lists();
    *count = list.count;
    return list.names;
}

static void let_go(enum family family)
{
    SWI_PMU_GUARD();
    if (!holding[family])
        return;
    holding[family] = false;
    lock_lists();
    holders[family]--;
    for (size_t kind = 0; !holders[family] && kind <= ALL_EVENT; kind++) {
        free(lists[family][kind].names);
        lists[family][kind] = (struct list){0};
    }
    unlock_lists();
}

SWI_EXPORT const char **PmuEventList(enum PmuEventType eventType, unsigned *count)
{
    static swi_lister *const listers[] = {[CORE_EVENT] = swi_list_core_events,
                                          [UNCORE_EVENT] = swi_list_uncore_events,
                                          [TRACE_EVENT] = swi_list_tracepoints,
                                          [ALL_EVENT] = swi_list_all_events};
    if ((unsigned)eventType <= ALL_EVENT)
        return take(EVENTS, eventType, listers[eventType], count);
    swi_pmu_fail(LIBPERF_ERR_QUERY_EVENT_TYPE_INVALID,
                 "there is no event type %d; give CORE_EVENT, UNCORE_EVENT, TRACE_EVENT or "
                 "ALL_EVENT",
                 (int)eventType);
    if (count)
        *count = 0;
    return NULL;
}

SWI_EXPORT void PmuEventListFree(void)
{
    let_go(EVENTS);
}

SWI_EXPORT const char **PmuSysCallFuncList(unsigned *count)
{
    return take(SYSCALLS, 0, swi_list_syscalls, count);
}

SWI_EXPORT void PmuSysCallFuncListFree(void)
{
    let_go(SYSCALLS);
}
