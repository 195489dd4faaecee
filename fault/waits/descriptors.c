/* The probe for system calls that wait on descriptors. */
#include "fault/waits/descriptors.h"

#include "fault/waits/graph.h"

#include <poll.h>

/* A thread that waits on more is an event loop, and waits for nobody in particular. */
enum { SHOWN_MAX = 3, FOLLOWED_MAX = 12 };

struct awaited_set {
    const struct swi_wait_query *query;
    struct swi_awaited at[FOLLOWED_MAX];
    uint32_t count; /* of them all, so it may exceed the array */
};

void swi_add_descriptor(const struct swi_wait_query *query, struct swi_wait *wait, int fd)
{
    char target[SWI_FD_TARGET_BYTES];
    struct swi_file_key file = swi_file_key_of(swi_fd_target(swi_query_fd(query, fd), target));
    struct swi_descriptor *row =
        swi_rows_push(&query->profile->faults.descriptors, &wait->descriptors);
    if (!row)
        return;
    *row = (struct swi_descriptor){fd, .target = swi_profile_add_string(query->profile, target)};
    if (file.type == SWI_FILE_SOCKET && query->cache)
        swi_describe_socket(query, file.key, row);
}

static void add_awaited(struct awaited_set *set, int fd, bool writes)
{
    if (fd >= 0 && set->count++ < FOLLOWED_MAX)
        set->at[set->count - 1] =
            (struct swi_awaited){.fd = swi_query_fd(set->query, fd), .writes = writes};
}

static void list_polled(struct awaited_set *set)
{
    const uint64_t *args = set->query->call->args;
    struct pollfd polled[FOLLOWED_MAX];
    uint32_t read = SWI_MIN((uint32_t)args[1], (uint32_t)FOLLOWED_MAX);
    if (!swi_memory_read(swi_query_memory(set->query), args[0], polled, read * sizeof *polled))
        return;
    for (size_t i = 0; i < read; i++)
        add_awaited(set, polled[i].fd, polled[i].events & POLLOUT);
    if ((uint32_t)args[1] > read && set->count == read)
        set->count = (uint32_t)args[1];
    else if ((uint32_t)args[1] > read)
        set->count = 0; /* unused entries hide how many there are */
}

static void list_selected(struct awaited_set *set)
{
    enum { WORD_BITS = 64, FDS_MAX = 1024 };
    const uint64_t *args = set->query->call->args;
    uint64_t sets[2][FDS_MAX / WORD_BITS] = {0}; /* to read, and to write */
    uint32_t limit = (uint32_t)args[0];
    for (size_t i = 0; i < 2 && limit <= FDS_MAX; i++)
        if (args[1 + i])
            swi_memory_read(swi_query_memory(set->query), args[1 + i], sets[i],
                            (limit + WORD_BITS - 1) / WORD_BITS * sizeof **sets);
    for (uint32_t fd = 0; fd < limit && limit <= FDS_MAX; fd++)
        if ((sets[0][fd / WORD_BITS] | sets[1][fd / WORD_BITS]) >> fd % WORD_BITS & 1)
            add_awaited(set, (int)fd, sets[1][fd / WORD_BITS] >> fd % WORD_BITS & 1);
}

static bool add_epoll_member(void *context, struct swi_cursor line)
{
    struct awaited_set *set = context;
    if (!swi_take_literal(&line, "tfd:"))
        return true;
    int fd = (int)swi_take_number(&line, 10);
    swi_take_until(&line, ':');
    add_awaited(set, fd, swi_take_number(&line, 16) & POLLOUT);
    return set->count <= FOLLOWED_MAX;
}

static bool has_timeout(const struct swi_wait_query *query)
{
    const uint64_t *args = query->call->args;
    return swi_call_is_among(query, " poll ")                     ? (int)args[2] >= 0
           : swi_call_is_among(query, " epoll_wait epoll_pwait ") ? (int)args[3] >= 0
           : swi_call_is_among(query, " ppoll ")                  ? args[2] != 0
           : swi_call_is_among(query, " epoll_pwait2 ")
               ? args[3] != 0
               : swi_call_is_among(query, " select pselect6 ") && args[4];
}

static bool probe_awaited(const struct swi_wait_query *query, const struct swi_awaited *awaited,
                          struct swi_wait *wait)
{
    return swi_probe_pipe(query, awaited, wait) || swi_probe_socket(query, awaited, wait) ||
           swi_probe_pidfd(query, awaited, wait);
}

/* Reads what each descriptor is. False if the set is a server's. */
static bool identify(struct awaited_set *set)
{
    bool listens = false;
    for (size_t i = 0; i < set->count; i++) {
        char target[SWI_FD_TARGET_BYTES];
        set->at[i].file = swi_file_key_of(swi_fd_target(set->at[i].fd, target));
        listens |= swi_is_listening(set->query, set->at[i].file);
    }
    return !listens;
}

/* How likely one of several descriptors is to be what the thread really waits for. */
enum interest { UNINTERESTING, EMPTY_PIPE, REMOTE_SOCKET, LOCAL_SOCKET, UNWRITABLE };

/* A loop wakes itself through a pipe of its own, and watches one of its parent's for its death. */
static enum interest interest_of(const struct swi_wait_query *query, const struct swi_wait *wait,
                                 int parent)
{
    if (!wait->kind || wait->search == SWI_SEARCH_OWN_ONLY)
        return UNINTERESTING;
    if (wait->writes)
        return UNWRITABLE;
    if (wait->kind == SWI_WAIT_SOCKET)
        return wait->holders.count ? LOCAL_SOCKET : REMOTE_SOCKET;
    return wait->holders.count && !swi_wait_leads_to(&query->profile->faults, wait, parent)
               ? EMPTY_PIPE
               : UNINTERESTING;
}

/* Describes the wait by the most interesting descriptor. Its holders are a guess if another one is
 * of interest too, and leads elsewhere. */
static bool follow_one_of(const struct awaited_set *set, struct swi_wait *wait)
{
    const struct swi_wait_query *query = set->query;
    struct swi_wait trials[FOLLOWED_MAX];
    enum interest interests[FOLLOWED_MAX] = {0};
    struct swi_proc_stat stat = {0};
    size_t best = 0;
    swi_task_stat(query->tasks, query->proc_tid, &stat);
    for (size_t i = 0; i < set->count; i++) {
        trials[i] = *wait;
        probe_awaited(query, &set->at[i], &trials[i]);
        interests[i] = interest_of(query, &trials[i], stat.parent);
        best = interests[i] > interests[best] ? i : best;
    }
    if (!interests[best])
        return false;
    *wait = trials[best];
    for (SWI_EACH_ROW(holder, &query->profile->faults.holders, wait->holders))
        for (size_t i = 0; i < set->count && !wait->writes; i++)
            holder->certain &= !interests[i] ||
                               swi_wait_leads_to(&query->profile->faults, &trials[i], holder->pid);
    swi_add_descriptor(query, wait, set->at[best].fd.number);
    wait->descriptors_left_out = set->count - 1;
    return true;
}

static void probe_set(struct awaited_set *set, bool is_epoll, struct swi_wait *wait)
{
    const struct swi_wait_query *query = set->query;
    bool is_single = set->count == 1 && !is_epoll;
    if (query->cache && set->count <= FOLLOWED_MAX && (is_single || query->following) &&
        identify(set)) {
        if (is_single)
            probe_awaited(query, set->at, wait);
        else if (follow_one_of(set, wait))
            return;
    }
    if (is_epoll) {
        swi_add_descriptor(query, wait, (int)query->call->args[0]);
        return;
    }
    for (size_t i = 0; i < SWI_MIN(set->count, (uint32_t)SHOWN_MAX); i++)
        swi_add_descriptor(query, wait, set->at[i].fd.number);
    wait->descriptors_left_out = set->count - wait->descriptors.count;
}

bool swi_probe_descriptors(const struct swi_wait_query *query, struct swi_wait *wait)
{
    struct awaited_set set = {.query = query};
    int first = (int)query->call->args[0];
    bool is_epoll = swi_call_is_among(query, " epoll_wait epoll_pwait epoll_pwait2 ");
    if (swi_call_is_among(query, " read readv preadv2 recvfrom recvmsg recvmmsg "))
        add_awaited(&set, first, false);
    else if (swi_call_is_among(query, " write writev pwritev2 sendto sendmsg sendmmsg connect "))
        add_awaited(&set, first, true);
    else if (swi_call_is_among(query, " poll ppoll "))
        list_polled(&set);
    else if (swi_call_is_among(query, " select pselect6 "))
        list_selected(&set);
    else if (is_epoll && query->following)
        swi_fd_each_info(swi_query_fd(query, first), add_epoll_member, &set);
    else if (swi_call_is_among(query, " pread64 pwrite64 preadv pwritev accept accept4 fsync "
                                      "fdatasync syncfs sync_file_range fcntl ioctl ftruncate "
                                      "fallocate getdents64 sendfile splice copy_file_range "
                                      "io_uring_enter "))
        swi_add_descriptor(query, wait, first);
    wait->timed = has_timeout(query);
    if (set.count || is_epoll)
        probe_set(&set, is_epoll, wait);
    return wait->descriptors.count != 0;
}
