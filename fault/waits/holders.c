/* Helpers of the probes that look for holders in other processes. */
#include "fault/waits/holders.h"

#include "base/arch/syscalls.h"
#include "base/clock.h"
#include "fault/waits/graph.h"

enum { HOLDERS_MAX = 32 };

void swi_waits_cache_deinit(struct swi_waits_cache *cache)
{
    swi_vec_deinit(&cache->files.list);
    swi_sockets_deinit(&cache->sockets);
}

const struct swi_open_files *swi_open_files_of(const struct swi_wait_query *query)
{
    struct swi_waits_cache *cache = query->cache;
    if (!cache->has_files) {
        /* Half of the time is kept for the processes that the scan finds. */
        uint64_t now = swi_now();
        swi_open_files_scan(&cache->files, query->pid, cache->own_tid,
                            now + swi_sub_saturating(cache->deadline_ns, now) / 2);
    }
    cache->has_files = true;
    return &cache->files;
}

bool swi_call_is_among(const struct swi_wait_query *query, const char *list)
{
    char word[40];
    const char *name = swi_syscall_name(query->call->number);
    return name && strstr(list, swi_format(word, sizeof word, " %s ", name));
}

void swi_add_holding_process(const struct swi_wait_query *query, struct swi_wait *wait, int pid,
                             bool certain)
{
    if (wait->holders.count < HOLDERS_MAX && !swi_wait_leads_to(&query->profile->faults, wait, pid))
        swi_add_holder(query, wait,
                       (struct swi_holder){pid, pid, .certain = certain, .any_thread = true});
}

void swi_end_search_for_end(const struct swi_wait_query *query, struct swi_wait *wait)
{
    bool is_own_only = wait->holders.count == 1 &&
                       query->profile->faults.holders.at[wait->holders.first].pid == query->pid;
    if (is_own_only)
        wait->holders = (struct swi_rows){0};
    if (swi_open_files_of(query)->is_cut_short)
        wait->search = SWI_SEARCH_TIMED_OUT;
    else if (!wait->holders.count)
        wait->search = is_own_only ? SWI_SEARCH_OWN_ONLY : SWI_SEARCH_HIDDEN;
}
