/* A tid in shared memory names a thread only together with its pid namespace, which the lock does
 * not record. So the owner is looked for among the processes that map the same memory. */
#include "fault/waits/shared_locks.h"

#include "base/clock.h"
#include "base/sys.h"
#include "process/maps.h"

enum { LINK_BYTES = 32 };

/* A search of a maps file for an address, or else for the object of an earlier result. */
struct mapping_search {
    uint64_t address;
    uint64_t device, inode;
    bool is_shared;
    bool is_anonymous; /* so only relatives have it */
};

static bool visit_mapping(void *context, struct swi_cursor line)
{
    struct mapping_search *search = context;
    struct swi_mapping mapping;
    if (!swi_maps_parse_line(line, &mapping) ||
        (search->address ? search->address >= mapping.end
                         : mapping.inode != search->inode || mapping.device != search->device))
        return true;
    *search =
        (struct mapping_search){search->address, mapping.device, mapping.inode, mapping.shared,
                                swi_take_literal(&mapping.name, "/dev/zero") ||
                                    swi_take_literal(&mapping.name, "[anon_shmem")};
    return !search->address && !mapping.shared;
}

/* Returns 0 or a negative errno. */
static int search_maps(const struct swi_process *process, struct mapping_search *search)
{
    char buffer[1024];
    return swi_each_line_at(swi_process_path(process, "maps", buffer), buffer, sizeof buffer,
                            visit_mapping, search);
}

struct search {
    const struct swi_wait_query *query;
    struct swi_wait *wait;
    int number; /* in the lock */
    struct mapping_search memory;
    char own_namespace[LINK_BYTES];
    struct swi_holder unproven; /* a thread with that number whose maps we may not read */
    struct swi_tasks tasks;     /* of the process at hand */
    int found;                  /* its thread with that number, or 0 */
};

static const char *pid_namespace_of(const struct swi_process *process, char link[LINK_BYTES])
{
    char path[SWI_PROC_PATH_BYTES];
    swi_read_link(AT_FDCWD, swi_thread_path(process, 0, "ns/pid", path), link, LINK_BYTES);
    return link;
}

static void check_thread(void *context, int proc_tid)
{
    struct search *search = context;
    struct swi_proc_status status;
    if (!search->found && swi_task_status(&search->tasks, proc_tid, &status) == 0 &&
        status.state != 'Z' && (status.inner_tid ? status.inner_tid : proc_tid) == search->number)
        search->found = proc_tid;
}

static void check_process(void *context, int pid)
{
    struct search *search = context;
    char link[LINK_BYTES];
    if (swi_now() >= search->query->cache->deadline_ns) {
        search->wait->search = SWI_SEARCH_TIMED_OUT;
        return;
    }
    search->found = 0;
    swi_tasks_init(&search->tasks, &(struct swi_process){.pid = pid}, false, NULL);
    if (*pid_namespace_of(&search->tasks.process, link) && strcmp(link, search->own_namespace) != 0)
        swi_tasks_each(&search->tasks, check_thread, search);
    else
        check_thread(search, search->number);
    if (!search->found)
        return;
    const struct swi_process process = swi_process_of(pid);
    const struct swi_holder holder = {.pid = pid, .tid = search->found, .certain = true};
    struct mapping_search theirs = {.device = search->memory.device, .inode = search->memory.inode};
    if (search_maps(&process, &theirs) < 0 && search->number != 1)
        search->unproven = (struct swi_holder){.pid = pid, .tid = search->found};
    else if (theirs.is_shared)
        swi_add_holder(search->query, search->wait, holder);
}

/* From inside a pid namespace, its neighbours and ancestors cannot be seen. Small tids recur in
 * each of them, so a thread of the waiter's own process may have the owner's number by chance.
 * Anonymous memory crosses that border only into a namespace's first process. */
static bool may_be_chance(const struct search *search, const struct swi_holder *holder)
{
    static const char initial_namespace[] = "pid:[4026531836]";
    char link[LINK_BYTES];
    return holder->pid == search->query->pid &&
           strcmp(pid_namespace_of(&search->query->tasks->process, link), initial_namespace) != 0 &&
           (!search->memory.is_anonymous || search->number == 1);
}

static void weigh_candidates(const struct search *search, int waiter_tid)
{
    struct swi_wait *wait = search->wait;
    for (SWI_EACH_ROW(holder, &search->query->profile->faults.holders, wait->holders)) {
        bool is_chance = may_be_chance(search, holder);
        holder->certain &= wait->holders.count == 1 && !is_chance && !wait->search;
        if (is_chance && holder->tid == waiter_tid)
            *holder = (struct swi_holder){.tid = search->number, .absence = SWI_ABSENCE_NAMESPACE};
    }
}

bool swi_find_shared_owner(const struct swi_wait_query *query, int waiter_tid,
                           struct swi_wait *wait)
{
    struct search search = {query, wait, query->profile->faults.holders.at[wait->holders.first].tid,
                            .memory.address = wait->address};
    if (swi_now() < query->cache->deadline_ns &&
        search_maps(&query->tasks->process, &search.memory) == 0 && !search.memory.is_shared)
        return false;
    wait->holders = (struct swi_rows){0};
    pid_namespace_of(&swi_own_process, search.own_namespace);
    if (query->following && search.memory.is_shared)
        swi_each_number_at("/proc", check_process, &search);
    weigh_candidates(&search, waiter_tid);
    bool has_searched = query->following && search.memory.is_shared && !wait->search;
    const struct swi_holder unknown = {.tid = search.number,
                                       .absence = has_searched ? SWI_ABSENCE_ELSEWHERE
                                                               : SWI_ABSENCE_UNKNOWN};
    if (!wait->holders.count)
        swi_add_holder(query, wait, search.unproven.pid ? search.unproven : unknown);
    return true;
}
