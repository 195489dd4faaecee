/* Our three threads, as those who hand them work see them.
 *
 * The collector drains the sources and owns the samplers. The reporter reads symbols and writes
 * files, so that neither stalls the rings. Both have descriptor tables of their own. The courier
 * shares the host's, for what needs that: stderr, callbacks and exit().
 *
 * The courier may wait for the reporter, and the reporter for the collector; never the other way.
 */
#ifndef SWI_MONITOR_RUNTIME_THREADS_H
#define SWI_MONITOR_RUNTIME_THREADS_H

#include "sampler/collector.h"
#include "symbolize/symbols.h"

struct swi_runtime_threads {
    struct swi_mailbox collector_box;
    struct swi_mailbox reporter_box;
    struct swi_mailbox courier_box;
    struct swi_collector collector;    /* the collector's own */
    struct swi_symbolizer *symbolizer; /* the reporter's own */
    bool reporter_has_own_fds;
};

#endif
