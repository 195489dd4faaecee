/* The probe for flock(), POSIX and OFD locks. */
#include "fault/waits/file_locks.h"

#include "base/clock.h"
#include "base/sys.h"
#include "fault/waits/descriptors.h"

#include <sys/file.h>
#include <unistd.h>

static bool take_word(struct swi_cursor *line, const char *word)
{
    swi_take_blanks(line);
    return swi_take_literal(line, word);
}

bool swi_parse_file_lock(struct swi_cursor line, struct swi_file_lock *lock)
{
    *lock = (struct swi_file_lock){0};
    swi_take_until(&line, ':');
    lock->is_awaited = take_word(&line, "->");
    if (take_word(&line, "POSIX"))
        lock->type = SWI_LOCK_POSIX;
    else if (take_word(&line, "OFDLCK"))
        lock->type = SWI_LOCK_OFD;
    else if (!take_word(&line, "FLOCK"))
        return false;
    swi_take_blanks(&line);
    swi_take_until(&line, ' '); /* ADVISORY */
    lock->is_exclusive = take_word(&line, "WRITE");
    take_word(&line, "READ");
    lock->pid = take_word(&line, "-1") ? 0 : (int)swi_take_number(&line, 10);
    swi_take_until(&line, ':'); /* the device's two numbers */
    swi_take_until(&line, ':');
    lock->inode = swi_take_number(&line, 10);
    lock->first = swi_take_number(&line, 10);
    lock->last = take_word(&line, "EOF") ? UINT64_MAX : swi_take_number(&line, 10);
    return !line.failed;
}

bool swi_file_locks_conflict(const struct swi_file_lock *a, const struct swi_file_lock *b)
{
    return (a->type == SWI_LOCK_FLOCK) == (b->type == SWI_LOCK_FLOCK) &&
           (a->is_exclusive || b->is_exclusive) && a->first <= b->last && b->first <= a->last;
}

struct search {
    const struct swi_wait_query *query;
    struct swi_wait *wait;
    struct swi_fd fd;
    struct swi_file_id file;
    struct swi_file_lock wanted;
    bool knows_range;
    struct swi_fd candidate;   /* whose fdinfo is being read */
    struct swi_file_lock held; /* the latest that /proc/locks has listed */
};

static void read_range(struct search *search, const struct flock *request)
{
    int64_t origin = request->l_whence == SEEK_SET   ? 0
                     : request->l_whence == SEEK_CUR ? swi_fd_info(search->fd, "pos:")
                                                     : -1;
    search->knows_range = origin >= 0;
    if (origin < 0)
        return;
    uint64_t start = (uint64_t)origin + (uint64_t)request->l_start;
    uint64_t end = start + (uint64_t)request->l_len;
    search->wanted.first = request->l_len < 0 ? end : start;
    if (request->l_len)
        search->wanted.last = (request->l_len < 0 ? start : end) - 1;
}

static bool read_request(struct search *search)
{
    const uint64_t *args = search->query->call->args;
    struct flock request;
    search->wanted = (struct swi_file_lock){.last = UINT64_MAX};
    if (search->query->call->number == SYS_flock) {
        search->wanted.is_exclusive = args[1] & LOCK_EX;
        search->knows_range = true;
        return true;
    }
    if (search->query->call->number != SYS_fcntl ||
        ((int)args[1] != F_SETLKW && (int)args[1] != F_OFD_SETLKW) ||
        !swi_memory_read(swi_query_memory(search->query), args[2], &request, sizeof request))
        return false;
    search->wanted.type = (int)args[1] == F_SETLKW ? SWI_LOCK_POSIX : SWI_LOCK_OFD;
    search->wanted.is_exclusive = request.l_type == F_WRLCK;
    read_range(search, &request);
    return true;
}

/* A POSIX lock belongs to a process, and the others to an open file. */
static bool is_the_waiters_own(const struct search *search, const struct swi_file_lock *lock)
{
    return search->candidate.pid == search->query->pid && lock->type == search->wanted.type &&
           (lock->type == SWI_LOCK_POSIX || search->candidate.number == search->fd.number);
}

static bool visit_fdinfo(void *context, struct swi_cursor line)
{
    const struct search *search = context;
    struct swi_file_lock lock;
    if (!swi_take_literal(&line, "lock:") || !swi_parse_file_lock(line, &lock) ||
        !swi_file_locks_conflict(&lock, &search->wanted) || is_the_waiters_own(search, &lock))
        return true;
    if (swi_is_same_file(search->file, swi_fd_file_id(search->candidate)))
        swi_add_holding_process(search->query, search->wait, search->candidate.pid,
                                search->knows_range);
    return false;
}

/* Every process that shares a locked open file shows its lock. Those that have the file by the
 * waiter's name for it are tried first; a hard link or a bind mount gives it another. */
static void search_descriptors(struct search *search)
{
    const struct swi_open_files *files = swi_open_files_of(search->query);
    char target[SWI_FD_TARGET_BYTES];
    uint64_t name = swi_file_key_of(swi_fd_target(search->fd, target)).key;
    bool is_late = false;
    for (int by_name = 1; by_name >= 0 && !search->wait->holders.count; by_name--) {
        for (size_t i = 0; i < files->list.count && !is_late; i++) {
            const struct swi_open_file *file = &files->list.at[i];
            if (file->file.type != SWI_FILE_PATH || (file->file.key == name) != by_name)
                continue;
            search->candidate = file->fd;
            swi_fd_each_info(file->fd, visit_fdinfo, search);
            is_late = swi_now() >= search->query->cache->deadline_ns;
        }
    }
    if (is_late || files->is_cut_short)
        search->wait->search = SWI_SEARCH_TIMED_OUT;
}

/* The pid of a flock is that of the process that took it, which may have passed it on and ended. */
static bool visit_listed_lock(void *context, struct swi_cursor line)
{
    struct search *search = context;
    const struct swi_file_lock *held = &search->held;
    struct swi_file_lock lock;
    bool is_lock = swi_parse_file_lock(line, &lock);
    if (!lock.is_awaited)
        search->held = is_lock ? lock : (struct swi_file_lock){0};
    else if (is_lock && lock.inode == search->file.inode && held->pid &&
             (lock.pid == search->query->pid ||
              (!lock.pid && search->wanted.type == SWI_LOCK_OFD)) &&
             swi_file_locks_conflict(held, &search->wanted) &&
             swi_sys(SYS_kill, held->pid, 0) != -ESRCH)
        swi_add_holding_process(search->query, search->wait, held->pid,
                                held->type == SWI_LOCK_POSIX && search->knows_range);
    return swi_now() < search->query->cache->deadline_ns;
}

/* This shows other users' locks too, but holds up every lock operation of the host while it is
 * read, so it comes last. */
static void search_lock_list(struct search *search)
{
    char buffer[4096];
    swi_each_line_at("/proc/locks", buffer, sizeof buffer, visit_listed_lock, search);
}

bool swi_probe_file_lock(const struct swi_wait_query *query, struct swi_wait *wait)
{
    struct search search = {query, wait, .fd = swi_query_fd(query, (int)query->call->args[0])};
    if (!read_request(&search))
        return false;
    wait->kind = SWI_WAIT_FILE_LOCK;
    wait->lock_type = (uint8_t)search.wanted.type;
    wait->writes = search.wanted.is_exclusive;
    swi_add_descriptor(query, wait, search.fd.number);
    if (!query->following)
        return true;
    search.file = swi_fd_file_id(search.fd);
    search_descriptors(&search);
    if (!wait->holders.count)
        search_lock_list(&search);
    if (!wait->holders.count && !wait->search)
        wait->search = SWI_SEARCH_HIDDEN;
    return true;
}
