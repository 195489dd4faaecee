/* The words that reports use for marks, states and losses. */
#include "table/profile.h"

const char *swi_mark_name(uint64_t pc)
{
    static const char *const names[SWI_MARK_END] = {
        [SWI_MARK_TRUNCATED] = "[truncated]",
        [SWI_MARK_KERNEL] = "[kernel, stack unknown]",
        [SWI_MARK_RUNNABLE] = "[waiting for a CPU]",
        [SWI_MARK_BLOCKED] = "[blocked, stack unknown]",
        [SWI_MARK_CPU] = "[running, stack unknown]",
        [SWI_MARK_LOST] = "[sample lost]",
        [SWI_MARK_TABLE_FULL] = "[stack table full]",
        [SWI_MARK_STOPPED] = "[process stopped]",
        [SWI_MARK_GAP] = "[caller unknown]",
    };
    return pc < SWI_MARK_END && names[pc] ? names[pc] : "[unknown]";
}

const char *swi_state_name(enum swi_state state)
{
    static const char *const names[SWI_STATE_COUNT] = {"cpu", "runnable", "blocked", "stopped"};
    return state < SWI_STATE_COUNT ? names[state] : "unknown";
}

const char *swi_loss_name(enum swi_loss loss)
{
    static const char *const names[SWI_LOSS_COUNT] = {
        [SWI_LOSS_RING_FULL] = "ring_full",
        [SWI_LOSS_THROTTLED] = "throttled",
        [SWI_LOSS_INVALID] = "invalid",
        [SWI_LOSS_TABLE_FULL] = "table_full",
        [SWI_LOSS_LOG_FULL] = "log_full",
        [SWI_LOSS_KERNEL] = "kernel",
        [SWI_LOSS_NO_SOURCE] = "no_source",
        [SWI_LOSS_BLOCKED_UNSEEN] = "blocked_unseen",
        [SWI_LOSS_THREAD_UNSEEN] = "thread_unseen",
        [SWI_LOSS_UNKNOWN_ID] = "unknown_id",
        [SWI_LOSS_NOT_WRITTEN] = "not_written",
    };
    return loss < SWI_LOSS_COUNT ? names[loss] : "unknown";
}
