/* The monitor's own state. */
#include "monitor/state.h"

#include "monitor/scopes.h"
#include "monitor/watches.h"

struct swi_monitor swi_monitor;

void swi_monitor_reset_after_fork(void)
{
    const size_t start = offsetof(struct swi_monitor, spare_lock);
    memset((char *)&swi_monitor + start, 0, offsetof(struct swi_monitor, stall_logs.at) - start);
    swi_marks_reset_after_fork();
    swi_watches_reset_after_fork();
    swi_scopes_reset_after_fork();
    swi_dump_signals_reset_after_fork();
}
