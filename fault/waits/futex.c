/* What the probes of futex waits share, and the probe for a futex that no other one knows. */
#include "fault/waits/locks.h"
#include "fault/waits/probes.h"

#include <linux/futex.h>
#include <sys/syscall.h>

enum { FUTEX_OP_LOCK_PI2 = 13 };

bool swi_as_futex_wait(const struct swi_proc_syscall *call, struct swi_futex_wait *wait)
{
    uint32_t op = (uint32_t)call->args[1] & (uint32_t)FUTEX_CMD_MASK;
    *wait = (struct swi_futex_wait){.address = call->args[0],
                                    .value = (uint32_t)call->args[2],
                                    .inherits = op == FUTEX_LOCK_PI || op == FUTEX_OP_LOCK_PI2,
                                    .shared = !(call->args[1] & FUTEX_PRIVATE_FLAG),
                                    .timed = call->args[3] != 0};
    return call->number == SYS_futex &&
           (wait->inherits || op == FUTEX_WAIT || op == FUTEX_WAIT_BITSET);
}

bool swi_may_wait_for_lock(const struct swi_proc_syscall *call)
{
    struct swi_futex_wait wait;
    return swi_as_futex_wait(call, &wait) && (wait.inherits || wait.value);
}

bool swi_take_lock_wait(const struct swi_wait_query *query, const struct swi_lock_wait *lock,
                        struct swi_wait *wait)
{
    wait->kind = (uint8_t)lock->kind;
    wait->timed = lock->timed;
    wait->shared = lock->shared;
    wait->address = lock->address;
    wait->readers = lock->readers;
    if (lock->owner)
        swi_add_holder(query, wait, (struct swi_holder){query->pid, lock->owner, .certain = true});
    return true;
}

/* The word's address shows who else waits for it, and may have a name. The frames may tell its kind
 * later: see fault/analysis/wait_kinds.h. */
bool swi_probe_futex(const struct swi_wait_query *query, struct swi_wait *wait)
{
    struct swi_futex_wait futex;
    if (!swi_as_futex_wait(query->call, &futex))
        return false;
    const struct swi_lock_wait lock = {
        .address = futex.address, .timed = futex.timed, .shared = futex.shared};
    return swi_take_lock_wait(query, &lock, wait);
}
