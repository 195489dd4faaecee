/* Has the sampler look closely at threads in which a fault may be forming. For the collector. */
#ifndef SWI_MONITOR_FOCUS_H
#define SWI_MONITOR_FOCUS_H

#include "sampler/sampler.h"

/* For a thread whose work began at `since_ns` and may take `deadline_ns`, and for the holders of
 * the lock that it waits for. Call it at every poll while the work lasts. Returns when it wants the
 * next call. `sampler` may be NULL. */
uint64_t swi_focus_on(struct swi_sampler *sampler, int tid, uint64_t since_ns, uint64_t deadline_ns,
                      uint64_t now_ns);

/* For a thread that holds a lock which others have waited long for. It asks for no wake-up. */
void swi_focus_on_holder(struct swi_sampler *sampler, int tid, uint64_t now_ns);

#endif
