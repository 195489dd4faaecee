/* What the probes share that look for holders in other processes. Signal-safe. */
#ifndef SWI_FAULT_WAITS_HOLDERS_H
#define SWI_FAULT_WAITS_HOLDERS_H

#include "fault/waits/probes.h"
#include "process/open_files.h"
#include "process/sockets.h"

/* Tables of the whole host, each read at most once for a fault. */
struct swi_waits_cache {
    uint64_t deadline_ns; /* for all that looks beyond the process */
    int own_tid;          /* a thread of our own process that has the program's descriptors */
    bool has_files;
    struct swi_open_files files;
    struct swi_sockets sockets;
};

void swi_waits_cache_deinit(struct swi_waits_cache *cache);

/* The descriptors of all processes. */
const struct swi_open_files *swi_open_files_of(const struct swi_wait_query *query);

static inline struct swi_fd swi_query_fd(const struct swi_wait_query *query, int number)
{
    return (struct swi_fd){query->tasks->process.pid, query->proc_tid, number};
}

/* Whether the call's name is in `list`, which has a space on both sides of each name. */
bool swi_call_is_among(const struct swi_wait_query *query, const char *list);

/* Adds a holder for which any thread of that process can act, unless the wait has it already. */
void swi_add_holding_process(const struct swi_wait_query *query, struct swi_wait *wait, int pid,
                             bool certain);

/* Ends a search for the other end of a pipe or socket. An end that only the waiter's own process
 * has leads to no thread: a signal handler may use it as well as any. */
void swi_end_search_for_end(const struct swi_wait_query *query, struct swi_wait *wait);

#endif
