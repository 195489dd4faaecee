/* Works out which rule keeps us from reading another process. */
#include "fault/access.h"

#include "base/clock.h"
#include "base/sys.h"

int swi_yama_scope(void)
{
    int64_t scope = 0;
    swi_read_number("/proc/sys/kernel/yama/ptrace_scope", &scope);
    return (int)scope;
}

/* Links such as exe need the same user and a dumpable process, and Yama lets them through. */
static enum swi_denial explain_refusal(const struct swi_tasks *tasks)
{
    char path[SWI_PROC_PATH_BYTES];
    char target[2];
    struct swi_proc_status status;
    if (swi_read_link(AT_FDCWD, swi_process_path(&tasks->process, "exe", path), target,
                      sizeof target) >= 0)
        return swi_yama_scope() ? SWI_DENIAL_YAMA : SWI_DENIAL_POLICY;
    long own_uid = swi_sys(SYS_geteuid);
    if (swi_task_status(tasks, tasks->process.tid, &status) < 0 || !own_uid)
        return SWI_DENIAL_POLICY;
    return status.uid == own_uid ? SWI_DENIAL_NOT_DUMPABLE : SWI_DENIAL_OTHER_USER;
}

struct lock_search {
    const struct swi_tasks *tasks;
    bool found;
};

static void check_thread(void *context, int proc_tid)
{
    struct lock_search *search = context;
    char channel[64];
    if (search->found ||
        swi_task_read(search->tasks, proc_tid, "wchan", channel, sizeof channel) < 0)
        return;
    search->found = strstr(channel, "mmap") || strstr(channel, "munmap") ||
                    strstr(channel, "mprotect") || strstr(channel, "lock_mm") ||
                    strstr(channel, "exit_mm") || strstr(channel, "coredump");
}

/* Reading maps or memory takes the lock on the process's memory map. While one of its own threads
 * sleeps on that lock, so would we, and for as long. */
static bool is_memory_map_locked(const struct swi_tasks *tasks)
{
    enum { THREADS_CHECKED_MAX = 1024 };
    struct lock_search search = {tasks, false};
    if (swi_tasks_count(tasks) <= THREADS_CHECKED_MAX)
        swi_tasks_each(tasks, check_thread, &search);
    return search.found;
}

/* Its system calls have other numbers. Each entry of the auxiliary vector begins with a small type,
 * which has a value above it when two 32-bit words are read as one. */
static bool is_32_bit(const struct swi_tasks *tasks)
{
    uint64_t words[2] = {0};
    swi_task_read(tasks, tasks->process.tid, "auxv", (char *)words, sizeof words);
    return words[0] > UINT32_MAX;
}

enum swi_denial swi_check_access(const struct swi_tasks *tasks)
{
    enum { TRIES = 3 };
    char text[8];
    long result = swi_task_read(tasks, tasks->process.tid, "syscall", text, sizeof text);
    if (result == -EPERM || result == -EACCES)
        return explain_refusal(tasks);
    if (is_32_bit(tasks))
        return SWI_DENIAL_32_BIT;
    for (int attempt = 0; attempt < TRIES; attempt++) {
        if (!is_memory_map_locked(tasks))
            return SWI_DENIAL_NONE;
        swi_sleep_until(swi_now() + 2 * SWI_MS);
    }
    return SWI_DENIAL_MAP_LOCKED;
}
