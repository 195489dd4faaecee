/* Lists the state that a forked child must reset. The parent's threads may have been anywhere in
 * their work, so a reset frees nothing of theirs. Their large mappings were not inherited; the
 * small ones stay, shared with the parent. */
#include "base/reserve.h"
#include "fault/breadcrumbs.h"
#include "fault/crash/library_history.h"
#include "fault/crash/own_reason.h"
#include "fault/thread_notes.h"
#include "monitor/crash/actions.h"
#include "monitor/crash/handler.h"
#include "monitor/crash/pause_threads.h"
#include "monitor/crash/pending_fault.h"
#include "monitor/crash/shared_action.h"
#include "monitor/crash/signal_redelivery.h"
#include "monitor/crash/stack_room.h"
#include "monitor/state.h"
#include "process/own_threads.h"
#include "runtime/lperf_state.h"
#include "runtime/monitoring.h"
#include "runtime/recorders.h"
#include "runtime/runtime.h"
#include "sampler/timer_source.h"
#include "trace/recent.h"

/* Run in this order, which matters only where a comment says so. */
static void (*const resets[])(void) = {
    swi_runtime_threads_reset_after_fork,
    swi_threads_reset_after_fork,
    swi_timers_reset_after_fork,
    swi_reserve_reset_after_fork,
    swi_lperf_reset_after_fork,
    swi_recorders_reset_after_fork,
    swi_monitoring_reset_after_fork,
    swi_monitor_reset_after_fork,
    swi_crash_reset_after_fork,
    swi_shared_actions_reset_after_fork, /* frees the lock that the next one takes */
    swi_actions_reset_after_fork,
    swi_redelivery_reset_after_fork,
    swi_pending_fault_reset_after_fork,
    swi_stack_room_reset_after_fork,
    swi_standstill_reset_after_fork,
    swi_notes_reset_after_fork,
    swi_own_reasons_reset_after_fork,
    swi_library_history_reset_after_fork,
    swi_recent_reset_after_fork,
    swi_thread_notes_reset_after_fork,
    swi_breadcrumbs_reset_after_fork,
};

void swi_reset_after_fork(void)
{
    for (size_t i = 0; i < SWI_COUNT_OF(resets); i++)
        resets[i]();
}
