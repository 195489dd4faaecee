/* A process's threads, as /proc shows them. Signal-safe. */
#ifndef SWI_PROCESS_TASKS_H
#define SWI_PROCESS_TASKS_H

#include "base/error.h"
#include "process/proc.h"
#include "process/process.h"

struct swi_tasks {
    struct swi_process process;
    int dir_fd;             /* -1 where the host could close it: then each use goes by path */
    int leader;             /* the main thread's number in /proc */
    int creator;            /* and, in this process, that of the thread that made this */
    bool foreign_namespace; /* /proc numbers our threads otherwise than gettid() does */
    unsigned fds_to_keep;   /* how many more swi_task_keep_open() may take */
    unsigned spare_fds;     /* and swi_task_keep_more() */
    int leader_stat_fd;
};

/* A thread, and the files of it that are kept open. */
struct swi_task {
    int tid;
    int proc_tid;
    int syscall_fd;
    int schedstat_fd;
    int stat_fd;
    int status_fd;
};

/* `keep_open` only on a thread with detached descriptors. Returns 0 or a negative errno. */
int swi_tasks_init(struct swi_tasks *tasks, const struct swi_process *process, bool keep_open,
                   struct swi_error *error);
void swi_tasks_deinit(struct swi_tasks *tasks);

/* How many threads there are, ours too, in one cheap call; 0 if unknown. */
size_t swi_tasks_count(const struct swi_tasks *tasks);

/* Calls `visit` with each thread's number in /proc. */
int swi_tasks_each(const struct swi_tasks *tasks, void (*visit)(void *context, int proc_tid),
                   void *context);

/* False if the thread has gone. */
bool swi_task_init(struct swi_task *task, const struct swi_tasks *tasks, int proc_tid);

/* Keeps the files that every look reads open, while the budget lasts. That is faster, and they
 * stay readable after the process has dropped its privileges. */
void swi_task_keep_open(struct swi_task *task, struct swi_tasks *tasks);

/* Keeps stat and status open too, for a few threads that have lasted. */
void swi_task_keep_more(struct swi_task *task, struct swi_tasks *tasks);
void swi_task_deinit(struct swi_task *task, struct swi_tasks *tasks);

/* These return 0 or a negative errno. */
int swi_task_syscall(const struct swi_tasks *tasks, const struct swi_task *task,
                     struct swi_proc_syscall *call);
int swi_task_schedstat(const struct swi_tasks *tasks, const struct swi_task *task,
                       struct swi_proc_schedstat *stat);
int swi_task_stat(const struct swi_tasks *tasks, int proc_tid, struct swi_proc_stat *stat);
int swi_task_status(const struct swi_tasks *tasks, int proc_tid, struct swi_proc_status *status);

/* A number that changes whenever the thread runs. In this process it is the thread's CPU clock.
 * False if the thread has gone. */
bool swi_task_progress(const struct swi_tasks *tasks, const struct swi_task *task,
                       uint64_t *progress);

/* swi_task_stat() and swi_task_status(), through the kept files if there are any. */
int swi_task_kept_stat(const struct swi_tasks *tasks, const struct swi_task *task,
                       struct swi_proc_stat *stat);
int swi_task_kept_status(const struct swi_tasks *tasks, const struct swi_task *task,
                         struct swi_proc_status *status);

/* Any other file, as swi_read_file() reads it. */
long swi_task_read(const struct swi_tasks *tasks, int proc_tid, const char *file, char *buffer,
                   size_t size);

/* True once the main thread has called pthread_exit and no other thread of the host's is left. */
bool swi_tasks_host_has_ended(const struct swi_tasks *tasks);

#endif
