/* A fixed set of slots that pass from asker to owner and back. Every access is sequentially
 * consistent: none is hot, and closing relies on a total order against posting. */
#include "base/mailbox.h"

#include "base/clock.h"
#include "base/sys.h"

enum { FREE, CLAIMED, POSTED, RUNNING, DONE, ABANDONED };

static bool move(struct swi_letter *letter, uint32_t from, uint32_t to)
{
    return __atomic_compare_exchange_n(&letter->state, &from, to, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_SEQ_CST);
}

static int owner_of(const struct swi_mailbox *box)
{
    return __atomic_load_n(&box->owner, __ATOMIC_SEQ_CST);
}

bool swi_mailbox_is_mine(const struct swi_mailbox *box)
{
    return owner_of(box) == swi_gettid();
}

void swi_mailbox_ring(struct swi_mailbox *box)
{
    __atomic_fetch_add(&box->bell, 1, __ATOMIC_SEQ_CST);
    swi_futex_wake(&box->bell);
}

static struct swi_letter *post(struct swi_mailbox *box, swi_job *job, void *argument, bool awaited)
{
    for (struct swi_letter *letter = box->slots; letter < box->slots + SWI_MAILBOX_SLOTS;
         letter++) {
        if (!move(letter, FREE, CLAIMED))
            continue;
        letter->awaited = awaited;
        letter->job = job;
        letter->argument = argument;
        move(letter, CLAIMED, POSTED);
        swi_mailbox_ring(box);
        return letter;
    }
    return NULL;
}

bool swi_mailbox_post(struct swi_mailbox *box, swi_job *job, void *argument)
{
    return owner_of(box) && post(box, job, argument, false);
}

static int await(struct swi_mailbox *box, struct swi_letter *letter, uint64_t deadline_ns)
{
    for (bool in_time = true; !move(letter, DONE, FREE);) {
        if (!owner_of(box) && move(letter, POSTED, FREE))
            return -ESRCH;
        if (!in_time && move(letter, POSTED, FREE))
            return -ETIMEDOUT;
        if (!in_time && move(letter, RUNNING, ABANDONED))
            return -EINPROGRESS;
        uint32_t state = __atomic_load_n(&letter->state, __ATOMIC_SEQ_CST);
        if (state != DONE)
            in_time = swi_futex_wait(&letter->state, state, deadline_ns);
    }
    return 0;
}

int swi_mailbox_call(struct swi_mailbox *box, swi_job *job, void *argument, uint64_t deadline_ns)
{
    if (swi_mailbox_is_mine(box)) {
        job(argument);
        return 0;
    }
    while (owner_of(box)) {
        struct swi_letter *letter = post(box, job, argument, true);
        if (letter)
            return await(box, letter, deadline_ns);
        if (swi_now() >= deadline_ns)
            return -ETIMEDOUT;
        swi_sleep_until(swi_now() + SWI_MS);
    }
    return -ESRCH;
}

void swi_make_fallible_call(void *call)
{
    struct swi_fallible_call *made = call;
    made->result = made->job(made->argument, made->error);
}

void swi_mailbox_let_asker_sleep(struct swi_mailbox *box, uint64_t deadline_ns)
{
    for (struct swi_letter *letter = box->slots; letter < box->slots + SWI_MAILBOX_SLOTS; letter++)
        while (__atomic_load_n(&letter->state, __ATOMIC_SEQ_CST) == RUNNING && letter->awaited &&
               !swi_futex_sleepers(&letter->state) && swi_now() < deadline_ns)
            swi_sleep_until(swi_now() + 200 * SWI_US);
}

static void run_jobs(struct swi_mailbox *box)
{
    for (struct swi_letter *letter = box->slots; letter < box->slots + SWI_MAILBOX_SLOTS;
         letter++) {
        if (__atomic_load_n(&letter->state, __ATOMIC_SEQ_CST) != POSTED ||
            !move(letter, POSTED, RUNNING))
            continue;
        letter->job(letter->argument);
        if (letter->awaited && move(letter, RUNNING, DONE))
            swi_futex_wake(&letter->state);
        else
            __atomic_store_n(&letter->state, FREE, __ATOMIC_SEQ_CST);
    }
}

void swi_mailbox_open(struct swi_mailbox *box)
{
    __atomic_store_n(&box->owner, swi_gettid(), __ATOMIC_SEQ_CST);
}

void swi_mailbox_close(struct swi_mailbox *box)
{
    __atomic_store_n(&box->owner, 0, __ATOMIC_SEQ_CST);
    run_jobs(box);
}

void swi_mailbox_serve(struct swi_mailbox *box, uint32_t *heard, uint64_t deadline_ns)
{
    swi_mailbox_wait(box, *heard, deadline_ns);
    swi_mailbox_run(box, heard);
}

void swi_mailbox_wait(struct swi_mailbox *box, uint32_t heard, uint64_t deadline_ns)
{
    swi_futex_wait(&box->bell, heard, deadline_ns);
}

void swi_mailbox_run(struct swi_mailbox *box, uint32_t *heard)
{
    uint32_t bell = __atomic_load_n(&box->bell, __ATOMIC_SEQ_CST);
    if (bell == *heard)
        return;
    *heard = bell;
    run_jobs(box);
}
