/* The thread that waits in our handler until a dump is written. */
#include "fault/interrupted.h"

#include "base/seqlock.h"

static struct {
    uint64_t changes;
    uint64_t slot[SWI_SEQLOCK_WORDS(struct swi_interrupted)];
} kept;

void swi_interrupted_set(const struct swi_interrupted *thread)
{
    static const struct swi_interrupted none;
    swi_seqlock_reset_after_fork(kept.slot); /* there is no other writer in this process */
    swi_seqlock_write(kept.slot, ++kept.changes, thread ? thread : &none, sizeof none);
}

bool swi_interrupted_get(int pid, struct swi_interrupted *thread)
{
    return swi_seqlock_read(kept.slot, thread, sizeof *thread) && thread->tid && thread->pid == pid;
}
