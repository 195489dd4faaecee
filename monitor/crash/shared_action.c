/* A writer fills the copy that is not in force and then switches. A reader tries again if that has
 * happened meanwhile. Every access is sequentially consistent, which the second check relies on. */
#include "monitor/crash/shared_action.h"

#include "base/lock.h"
#include "process/signals.h"

_Static_assert(sizeof(struct sigaction) % sizeof(uint64_t) == 0, "it is copied by words");

/* Held with all signals blocked, so no handler can find it held by its own thread. */
static struct swi_lock writing;

void swi_shared_action_read(const struct swi_shared_action *shared, struct sigaction *action)
{
    uint64_t version;
    do {
        version = __atomic_load_n(&shared->version, __ATOMIC_SEQ_CST);
        for (size_t i = 0; i < SWI_COUNT_OF(shared->copies[0]); i++) {
            uint64_t word = __atomic_load_n(&shared->copies[version & 1][i], __ATOMIC_SEQ_CST);
            memcpy((char *)action + i * sizeof word, &word, sizeof word);
        }
    } while (version != __atomic_load_n(&shared->version, __ATOMIC_SEQ_CST));
}

void swi_shared_action_swap(struct swi_shared_action *shared, struct sigaction *action)
{
    uint64_t mask = swi_mask_signals(SIG_SETMASK, UINT64_MAX);
    /* A debugger may hold the other writer. */
    bool locked = swi_lock_until(&writing, swi_now() + SWI_SECOND);
    uint64_t next = __atomic_load_n(&shared->version, __ATOMIC_SEQ_CST) + 1;
    for (size_t i = 0; i < SWI_COUNT_OF(shared->copies[0]); i++) {
        uint64_t word;
        memcpy(&word, (char *)action + i * sizeof word, sizeof word);
        __atomic_store_n(&shared->copies[next & 1][i], word, __ATOMIC_SEQ_CST);
    }
    swi_shared_action_read(shared, action);
    __atomic_store_n(&shared->version, next, __ATOMIC_SEQ_CST);
    if (locked)
        swi_unlock(&writing);
    swi_mask_signals(SIG_SETMASK, mask);
}

void swi_shared_actions_reset_after_fork(void)
{
    writing = (struct swi_lock){0};
}
