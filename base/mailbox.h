/* Has one of our threads run a function, without a lock: a signal handler may ask too. */
#ifndef SWI_BASE_MAILBOX_H
#define SWI_BASE_MAILBOX_H

#include "base/error.h"

typedef void swi_job(void *argument);

/* Returns 0 or a negative errno. */
typedef int swi_fallible_job(void *argument, struct swi_error *error);

struct swi_fallible_call {
    swi_fallible_job *job;
    void *argument;
    struct swi_error *error;
    int result;
};

/* The swi_job that makes such a call. */
void swi_make_fallible_call(void *call);

enum { SWI_MAILBOX_SLOTS = 32 };

/* Zeroed, it is empty and closed. */
struct swi_mailbox {
    uint32_t bell;
    int owner; /* the tid that serves it, or 0 */
    struct swi_letter {
        uint32_t state;
        bool awaited;
        swi_job *job;
        void *argument;
    } slots[SWI_MAILBOX_SLOTS];
};

/* Runs the job on the owner and waits for it; on the owner itself, runs it at once. Returns 0;
 * -ESRCH if there is no owner; -ETIMEDOUT if it had not begun by the deadline, and never will; or
 * -EINPROGRESS if it is still running, so that `argument` must stay valid. */
int swi_mailbox_call(struct swi_mailbox *box, swi_job *job, void *argument, uint64_t deadline_ns);

/* For a job that looks at the thread which called it. Waking the owner can cost that thread its CPU
 * before it has gone to sleep. */
void swi_mailbox_let_asker_sleep(struct swi_mailbox *box, uint64_t deadline_ns);

/* Does not wait. False if there is no owner or no room. */
bool swi_mailbox_post(struct swi_mailbox *box, swi_job *job, void *argument);

/* Ends the owner's wait. */
void swi_mailbox_ring(struct swi_mailbox *box);

bool swi_mailbox_is_mine(const struct swi_mailbox *box);

/* For the owner. */
void swi_mailbox_open(struct swi_mailbox *box);
void swi_mailbox_close(struct swi_mailbox *box);

/* Waits for a ring that came after the last call, or for the deadline, and runs the jobs that are
 * there. `heard` is the owner's own, 0 at first. */
void swi_mailbox_serve(struct swi_mailbox *box, uint32_t *heard, uint64_t deadline_ns);

/* The two halves of swi_mailbox_serve(). */
void swi_mailbox_wait(struct swi_mailbox *box, uint32_t heard, uint64_t deadline_ns);
void swi_mailbox_run(struct swi_mailbox *box, uint32_t *heard);

#endif
