/* The probe for waits that another process ends by exiting. */
#include "base/sys.h"
#include "fault/waits/descriptors.h"
#include "process/signals.h"

#include <sys/wait.h>

struct search {
    const struct swi_wait_query *query;
    struct swi_wait *wait;
    int pid;   /* in the waiter's pid namespace; 0 for any */
    int group; /* 0 for any */
    bool certain;
    bool is_inner; /* the waiter's pid namespace lies inside ours */
    int latest;    /* the last child that was listed */
};

static bool is_in_inner_namespace(const struct swi_wait_query *query)
{
    struct swi_proc_status status;
    return swi_task_status(query->tasks, query->proc_tid, &status) == 0 && status.inner_tid &&
           status.inner_tid != query->proc_tid;
}

static bool is_wanted(const struct search *search, int child)
{
    struct swi_tasks tasks;
    struct swi_proc_stat stat;
    struct swi_proc_status status;
    swi_tasks_init(&tasks, &(struct swi_process){.pid = child}, false, NULL);
    if (swi_task_stat(&tasks, child, &stat) < 0 ||
        (stat.state == 'Z' && swi_tasks_count(&tasks) <= 1))
        return false;
    if (search->pid && search->is_inner)
        return swi_task_status(&tasks, child, &status) == 0 && status.inner_tid == search->pid;
    if (search->pid)
        return child == search->pid;
    return !search->group || stat.group == search->group;
}

static void add_child(struct search *search, int child)
{
    if (is_wanted(search, child))
        swi_add_holding_process(search->query, search->wait, child, search->certain);
}

static void note_child(struct search *search, int child)
{
    search->latest = child;
}

/* The file is one line of numbers, which may be longer than any buffer. */
static void each_child(struct search *search, int proc_tid, void (*visit)(struct search *, int))
{
    enum { PID_LIMIT = 1 << 22 };
    char buffer[1024];
    int child = 0;
    int fd = swi_open(AT_FDCWD,
                      swi_thread_path(&search->query->tasks->process, proc_tid, "children", buffer),
                      O_RDONLY);
    for (long got; fd >= 0 && (got = swi_sys(SYS_read, fd, buffer, sizeof buffer)) > 0;) {
        for (long at = 0; at < got; at++) {
            if (buffer[at] == ' ')
                visit(search, child);
            child = buffer[at] == ' ' ? 0 : (child * 10 + buffer[at] - '0') % PID_LIMIT;
        }
    }
    swi_close(&fd);
}

/* A thread can wait for the children of every thread of its process. */
static void add_children_of(void *search, int proc_tid)
{
    each_child(search, proc_tid, add_child);
}

static void add_pidfd(const struct swi_wait_query *query, int fd, struct swi_wait *wait)
{
    int64_t pid = swi_fd_info(swi_query_fd(query, fd), "Pid:");
    if (pid > 0 && pid != query->pid && query->following)
        swi_add_holding_process(query, wait, (int)pid, true);
}

bool swi_probe_pidfd(const struct swi_wait_query *query, const struct swi_awaited *awaited,
                     struct swi_wait *wait)
{
    if (awaited->file.type != SWI_FILE_PIDFD)
        return false;
    wait->kind = SWI_WAIT_CHILD;
    add_pidfd(query, awaited->fd.number, wait);
    return true;
}

static int own_group(const struct swi_wait_query *query)
{
    struct swi_proc_stat stat = {0};
    swi_task_stat(query->tasks, query->proc_tid, &stat);
    return stat.group;
}

static void read_selector(struct search *search)
{
    const struct swi_proc_syscall *call = search->query->call;
    int id = (int)call->args[call->number == SYS_waitid];
    bool by_group = call->number == SYS_waitid ? (int)call->args[0] == P_PGID : id == 0 || id < -1;
    search->is_inner = is_in_inner_namespace(search->query);
    if (by_group)
        search->group = !id ? own_group(search->query) : (int)SWI_MAX(id, -(int64_t)id);
    else if (call->number == SYS_waitid ? (int)call->args[0] == P_PID : id > 0)
        search->pid = id;
}

/* Shells, timeout and container inits wait for SIGCHLD, but the same calls serve any signal. Where
 * Yama hides the call, the kernel's function still shows. */
static bool may_await_children(const struct swi_wait_query *query, const struct swi_wait *wait)
{
    uint64_t signals = 0;
    bool suspends = query->call->number == SYS_rt_sigsuspend;
    if (!suspends && query->call->number != SYS_rt_sigtimedwait)
        return strcmp(swi_profile_string(query->profile, wait->channel), "do_wait") == 0;
    swi_memory_read(swi_query_memory(query), query->call->args[0], &signals, sizeof signals);
    return suspends != ((signals & swi_signal_bit(SIGCHLD)) != 0);
}

static bool is_in_vfork(const struct swi_wait_query *query, const struct swi_wait *wait)
{
    const char *channel = swi_profile_string(query->profile, wait->channel);
    return swi_call_is_among(query, " vfork clone clone3 ") &&
           (strstr(channel, "kernel_clone") || strstr(channel, "do_fork") ||
            strstr(channel, "vfork"));
}

bool swi_probe_child(const struct swi_wait_query *query, struct swi_wait *wait)
{
    enum { BY_PIDFD = 3 };
    long call = query->call->number;
    struct search search = {query, wait, .certain = call == SYS_wait4 || call == SYS_waitid};
    if (call == SYS_waitid && (int)query->call->args[0] == BY_PIDFD) {
        add_pidfd(query, (int)query->call->args[1], wait);
    } else if (query->following && is_in_vfork(query, wait)) {
        each_child(&search, query->proc_tid, note_child);
        if (search.latest)
            swi_add_holding_process(query, wait, search.latest, true);
    } else if (query->following && (search.certain || may_await_children(query, wait))) {
        if (search.certain)
            read_selector(&search);
        swi_tasks_each(query->tasks, add_children_of, &search);
    }
    if (!search.certain && !wait->holders.count)
        return false;
    wait->kind = SWI_WAIT_CHILD;
    return true;
}
