/* A process's threads, as /proc shows them. */
#include "process/tasks.h"

#include "base/clock.h"
#include "base/sys.h"
#include "base/writer.h"
#include "process/own_threads.h"
#include "process/signals.h"

#include <sys/resource.h>
#include <sys/stat.h>

/* With those that our threads hold anyway, the first two keep us within 128 descriptors. */
enum { KEPT_FDS_MAX = 72, SPARE_FDS = 32, AMPLE_FD_LIMIT = 256 };

/* Opening a file of /proc costs more than reading it, but rings need descriptors more. */
static void allow_spare_fds(struct swi_tasks *tasks)
{
    struct rlimit limit = {0};
    swi_sys(SYS_prlimit64, 0, RLIMIT_NOFILE, 0, &limit);
    if (tasks->dir_fd < 0 || limit.rlim_cur < AMPLE_FD_LIMIT)
        return;
    char path[SWI_PROC_PATH_BYTES];
    tasks->spare_fds = SPARE_FDS;
    tasks->leader_stat_fd =
        swi_open(tasks->dir_fd, swi_format(path, sizeof path, "%d/stat", tasks->leader), O_RDONLY);
}

static int find_own_numbers(struct swi_tasks *tasks, struct swi_error *error)
{
    char link[SWI_PROC_PATH_BYTES];
    long length = swi_read_link(AT_FDCWD, "/proc/thread-self", link, sizeof link);
    if (length < 0)
        return swi_fail(error, (int)length,
                        "cannot read /proc/thread-self: %s; threads and modules are found through "
                        "/proc, so mount it",
                        swi_strerror((int)length));
    struct swi_cursor text = swi_cursor(link, (size_t)length);
    tasks->leader = (int)swi_take_number(&text, 10);
    swi_take_literal(&text, "/task/");
    tasks->creator = (int)swi_take_number(&text, 10);
    tasks->foreign_namespace = tasks->creator != swi_gettid();
    return 0;
}

static const char *task_dir(const struct swi_tasks *tasks, char path[SWI_PROC_PATH_BYTES])
{
    return swi_thread_path(&tasks->process, 0, "task", path);
}

int swi_tasks_init(struct swi_tasks *tasks, const struct swi_process *process, bool keep_open,
                   struct swi_error *error)
{
    *tasks =
        (struct swi_tasks){*process, .dir_fd = -1, .leader = process->pid, .leader_stat_fd = -1};
    int result = process->pid ? 0 : find_own_numbers(tasks, error);
    if (result == 0 && keep_open) {
        char path[SWI_PROC_PATH_BYTES];
        int fd = swi_open(AT_FDCWD, task_dir(tasks, path), O_RDONLY | O_DIRECTORY);
        tasks->dir_fd = SWI_MAX(fd, -1);
        tasks->fds_to_keep = fd < 0 ? 0 : KEPT_FDS_MAX;
        allow_spare_fds(tasks);
    }
    return result;
}

void swi_tasks_deinit(struct swi_tasks *tasks)
{
    swi_close(&tasks->dir_fd);
    swi_close(&tasks->leader_stat_fd);
}

size_t swi_tasks_count(const struct swi_tasks *tasks)
{
    char path[SWI_PROC_PATH_BYTES];
    struct stat info = {0};
    if (tasks->dir_fd >= 0)
        swi_sys(SYS_fstat, tasks->dir_fd, &info);
    else
        swi_sys(SYS_newfstatat, AT_FDCWD, task_dir(tasks, path), &info);
    return swi_sub_saturating(info.st_nlink, 2);
}

int swi_tasks_each(const struct swi_tasks *tasks, void (*visit)(void *context, int proc_tid),
                   void *context)
{
    char path[SWI_PROC_PATH_BYTES];
    return tasks->dir_fd >= 0 ? swi_each_number(tasks->dir_fd, visit, context)
                              : swi_each_number_at(task_dir(tasks, path), visit, context);
}

/* Relative to dir_fd if that is open; else absolute, and then the kernel ignores dir_fd. */
static const char *path_of(const struct swi_tasks *tasks, int proc_tid, const char *file,
                           char path[SWI_PROC_PATH_BYTES])
{
    return tasks->dir_fd >= 0 ? swi_format(path, SWI_PROC_PATH_BYTES, "%d/%s", proc_tid, file)
                              : swi_thread_path(&tasks->process, proc_tid, file, path);
}

long swi_task_read(const struct swi_tasks *tasks, int proc_tid, const char *file, char *buffer,
                   size_t size)
{
    char path[SWI_PROC_PATH_BYTES];
    return swi_read_file(tasks->dir_fd, path_of(tasks, proc_tid, file, path), buffer, size);
}

bool swi_task_init(struct swi_task *task, const struct swi_tasks *tasks, int proc_tid)
{
    *task = (struct swi_task){proc_tid, proc_tid, -1, -1, -1, -1};
    if (!tasks->foreign_namespace)
        return true;
    struct swi_proc_status status;
    task->tid = swi_task_status(tasks, proc_tid, &status) < 0 ? 0 : status.inner_tid;
    return task->tid != 0;
}

/* `budget` counts the descriptors that may still be kept. */
static void keep(const struct swi_tasks *tasks, unsigned *budget, int *fd, int proc_tid,
                 const char *file)
{
    char path[SWI_PROC_PATH_BYTES];
    if (*fd >= 0 || !*budget)
        return;
    *fd = swi_open(tasks->dir_fd, path_of(tasks, proc_tid, file, path), O_RDONLY);
    *budget -= *fd >= 0;
}

void swi_task_keep_open(struct swi_task *task, struct swi_tasks *tasks)
{
    keep(tasks, &tasks->fds_to_keep, &task->syscall_fd, task->proc_tid, "syscall");
    keep(tasks, &tasks->fds_to_keep, &task->schedstat_fd, task->proc_tid, "schedstat");
}

void swi_task_keep_more(struct swi_task *task, struct swi_tasks *tasks)
{
    keep(tasks, &tasks->spare_fds, &task->stat_fd, task->proc_tid, "stat");
    keep(tasks, &tasks->spare_fds, &task->status_fd, task->proc_tid, "status");
}

void swi_task_deinit(struct swi_task *task, struct swi_tasks *tasks)
{
    tasks->spare_fds += (unsigned)(task->stat_fd >= 0) + (unsigned)(task->status_fd >= 0);
    swi_close(&task->stat_fd);
    swi_close(&task->status_fd);
    tasks->fds_to_keep += (unsigned)(task->syscall_fd >= 0) + (unsigned)(task->schedstat_fd >= 0);
    swi_close(&task->syscall_fd);
    swi_close(&task->schedstat_fd);
}

static long read_kept(const struct swi_tasks *tasks, const struct swi_task *task, int fd,
                      const char *file, char *buffer, size_t size)
{
    return fd >= 0 ? swi_pread(fd, buffer, size, 0)
                   : swi_task_read(tasks, task->proc_tid, file, buffer, size);
}

int swi_task_syscall(const struct swi_tasks *tasks, const struct swi_task *task,
                     struct swi_proc_syscall *call)
{
    char text[256];
    long length = read_kept(tasks, task, task->syscall_fd, "syscall", text, sizeof text);
    if (length < 0)
        return (int)length;
    return swi_proc_parse_syscall(swi_cursor(text, (size_t)length), call) ? 0 : -EIO;
}

int swi_task_schedstat(const struct swi_tasks *tasks, const struct swi_task *task,
                       struct swi_proc_schedstat *stat)
{
    char text[80];
    long length = read_kept(tasks, task, task->schedstat_fd, "schedstat", text, sizeof text);
    if (length < 0)
        return (int)length;
    /* A kernel with scheduler statistics turned off prints zeros. */
    return swi_proc_parse_schedstat(swi_cursor(text, (size_t)length), stat) && stat->slices ? 0
                                                                                            : -EIO;
}

int swi_task_kept_stat(const struct swi_tasks *tasks, const struct swi_task *task,
                       struct swi_proc_stat *stat)
{
    char text[512];
    long length = read_kept(tasks, task, task->stat_fd, "stat", text, sizeof text);
    if (length < 0)
        return (int)length;
    return swi_proc_parse_stat(swi_cursor(text, (size_t)length), stat) ? 0 : -EIO;
}

int swi_task_stat(const struct swi_tasks *tasks, int proc_tid, struct swi_proc_stat *stat)
{
    return swi_task_kept_stat(tasks, &(struct swi_task){.proc_tid = proc_tid, .stat_fd = -1}, stat);
}

int swi_task_kept_status(const struct swi_tasks *tasks, const struct swi_task *task,
                         struct swi_proc_status *status)
{
    return task->status_fd >= 0 ? swi_proc_reread_status(task->status_fd, status)
                                : swi_task_status(tasks, task->proc_tid, status);
}

int swi_task_status(const struct swi_tasks *tasks, int proc_tid, struct swi_proc_status *status)
{
    char path[SWI_PROC_PATH_BYTES];
    return swi_proc_read_status(tasks->dir_fd, path_of(tasks, proc_tid, "status", path), status);
}

/* The kernel refuses the CPU clock of another process's thread. Its run time lags by up to a tick,
 * but its count of time slices rises as soon as it gets a CPU. */
bool swi_task_progress(const struct swi_tasks *tasks, const struct swi_task *task,
                       uint64_t *progress)
{
    if (!tasks->process.pid)
        return swi_clock_read(swi_thread_clock(task->tid, SWI_CPU_EXACT), progress);
    struct swi_proc_schedstat stat;
    if (swi_task_schedstat(tasks, task, &stat) == 0) {
        *progress = stat.run_ns + stat.slices;
        return true;
    }
    struct swi_proc_status status;
    if (swi_task_kept_status(tasks, task, &status) < 0)
        return false;
    *progress = 2 * status.times_blocked + (status.state == 'R');
    return true;
}

struct census {
    const struct swi_tasks *tasks;
    size_t seen;
    size_t unmarked[SWI_WORKER_NAMES]; /* a copy of 0.1.0 is known by its whole set of threads */
    bool host_lives;
    bool courier_seen;
};

/* io_uring's workers are the kernel's, and keep no process alive. */
static bool is_io_worker(const struct swi_proc_stat *stat)
{
    enum { FLAG_IO_WORKER = 0x10 };
    return swi_starts_with(stat->name, "iou-") && stat->flags & FLAG_IO_WORKER;
}

static bool may_be_of_another_copy(struct census *census, int proc_tid, const char *name)
{
    struct swi_proc_status status;
    if (!swi_starts_with(name, "sw-") || swi_task_status(census->tasks, proc_tid, &status) < 0)
        return false;
    if (swi_thread_is_marked(name, status.blocked_signals))
        return true;
    int worker = swi_worker_it_resembles(name, status.blocked_signals);
    if (worker >= 0)
        census->unmarked[worker]++;
    return worker >= 0;
}

static void count_thread(void *context, int proc_tid)
{
    struct census *census = context;
    struct swi_proc_stat stat;
    struct swi_task task;
    census->seen++;
    if (census->host_lives || proc_tid == census->tasks->leader)
        return;
    if (swi_task_stat(census->tasks, proc_tid, &stat) < 0 ||
        !swi_task_init(&task, census->tasks, proc_tid)) {
        census->host_lives = true; /* it may have started another on its way out */
        return;
    }
    bool ours = swi_thread_is_ours(task.tid);
    if (!ours && !may_be_of_another_copy(census, proc_tid, stat.name)) {
        census->host_lives = !is_io_worker(&stat);
    } else if (strcmp(stat.name, SWI_COURIER_NAME) == 0) {
        /* With two copies of the library in a process, the older one ends it. */
        census->host_lives = !census->courier_seen && !ours;
        census->courier_seen = true;
    }
}

bool swi_tasks_host_has_ended(const struct swi_tasks *tasks)
{
    struct swi_proc_stat leader;
    const struct swi_task task = {.proc_tid = tasks->leader, .stat_fd = tasks->leader_stat_fd};
    size_t count = swi_tasks_count(tasks);
    if (count > SWI_OWN_THREADS_MAX || swi_task_kept_stat(tasks, &task, &leader) < 0 ||
        leader.state != 'Z')
        return false;
    struct census census = {.tasks = tasks};
    return swi_tasks_each(tasks, count_thread, &census) == 0 && !census.host_lives &&
           census.unmarked[0] == census.unmarked[1] && census.unmarked[1] == census.unmarked[2] &&
           census.seen == count && swi_tasks_count(tasks) == count;
}
