/* Looks at one thread, and gives its time to samples. */
#ifndef SWI_SAMPLER_POLL_THREAD_H
#define SWI_SAMPLER_POLL_THREAD_H

#include "sampler/sampler.h"

/* When a poll goes on from the thread's clock to a look, which finds its wait through /proc. A
 * thread that has stayed on a CPU, or in a known wait, needs none. */
enum swi_poll {
    SWI_POLL_NO_LOOK,
    SWI_POLL_IF_STILL, /* if it has not run since the last poll, or nothing else is known of it */
    /* Always, and the wait stands for the thread's waits until the next such look. For shares to be
     * unbiased, the choice of this kind must not depend on what the thread is doing. */
    SWI_POLL_SAMPLE,
    SWI_POLL_FOCUS,  /* always, but the wait stands only for itself */
    SWI_POLL_SETTLE, /* as a sample, and time that still lacks a stack goes to marks */
};

/* Also drains the thread's sources. Sets `ended` if the thread has gone. */
void swi_poll_thread(struct swi_sampler *sampler, struct swi_followed *thread, enum swi_poll how);

#endif
