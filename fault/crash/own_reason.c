/* Keeps the latest reasons that threads have given for a crash. */
#include "fault/crash/own_reason.h"

#include "base/lock.h"
#include "base/sys.h"

#include <string.h>

/* A thread that lives this long after giving a reason has not died of it. */
#define LIFETIME (10 * SWI_SECOND)

/* The holder of the lock may be the very thread that has crashed or been interrupted. */
#define PATIENCE (100 * SWI_MS)

static struct swi_lock lock;

/* One failure often strikes several threads, and the last to speak need not be the first to die. */
static struct reason {
    int tid;
    uint64_t at_ns;
    char message[SWI_MESSAGE_BYTES];
} reasons[16];

static struct reason *own_or_oldest(int tid)
{
    struct reason *oldest = reasons;
    for (struct reason *reason = reasons; reason < reasons + SWI_COUNT_OF(reasons); reason++) {
        if (reason->tid == tid)
            return reason;
        oldest = reason->at_ns < oldest->at_ns ? reason : oldest;
    }
    return oldest;
}

void swi_own_reason_set(const char *text)
{
    struct reason given = {0};
    int tid = swi_gettid();
    if (text) {
        given = (struct reason){.tid = tid, .at_ns = swi_now()};
        swi_copy_message(text, given.message);
    }
    if (!swi_lock_until(&lock, swi_now() + PATIENCE))
        return;
    struct reason *reason = own_or_oldest(tid);
    if (text || reason->tid == tid)
        *reason = given;
    swi_unlock(&lock);
}

bool swi_own_reason_get(int tid, uint64_t crash_ns, char message[SWI_MESSAGE_BYTES])
{
    if (!swi_lock_until(&lock, swi_now() + PATIENCE))
        return false;
    const struct reason *reason = own_or_oldest(tid);
    bool applies = reason->tid == tid && swi_sub_saturating(crash_ns, reason->at_ns) < LIFETIME;
    if (applies) {
        memcpy(message, reason->message, SWI_MESSAGE_BYTES);
        message[SWI_MESSAGE_BYTES - 1] = '\0';
    }
    swi_unlock(&lock);
    return applies;
}

void swi_own_reasons_reset_after_fork(void)
{
    lock = (struct swi_lock){0};
}
