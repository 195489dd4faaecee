/* A struct sigaction that handlers read while other threads change it. Signal-safe. */
#ifndef SWI_MONITOR_CRASH_SHARED_ACTION_H
#define SWI_MONITOR_CRASH_SHARED_ACTION_H

#include "base/util.h"

#include <signal.h>

/* Zeroed, it holds the default action. */
struct swi_shared_action {
    uint64_t version; /* its lowest bit picks the copy in force */
    uint64_t copies[2][sizeof(struct sigaction) / sizeof(uint64_t)];
};

/* Never waits for a writer. */
void swi_shared_action_read(const struct swi_shared_action *shared, struct sigaction *action);

/* Puts *action in force, and leaves the one before in its place. */
void swi_shared_action_swap(struct swi_shared_action *shared, struct sigaction *action);

void swi_shared_actions_reset_after_fork(void);

#endif
