/* Runs jobs on a thread with detached descriptors, and ends it when the host has gone. */
#include "trace/worker.h"

#include "process/pin.h"
#include "process/tasks.h"

enum state { STARTING, IDLE, BUSY, ENDED };

#define LOOK_PERIOD_NS (250 * SWI_MS)

/* Acquire and release on `state` hand the job and its result from one thread to the other. */
static uint32_t state_of(const struct swi_worker *worker)
{
    return __atomic_load_n(&worker->state, __ATOMIC_ACQUIRE);
}

static bool change_state(struct swi_worker *worker, uint32_t from, uint32_t to)
{
    if (!__atomic_compare_exchange_n(&worker->state, &from, to, false, __ATOMIC_ACQ_REL,
                                     __ATOMIC_ACQUIRE))
        return false;
    swi_futex_wake(&worker->state);
    return true;
}

static void wait_while(const struct swi_worker *worker, uint32_t state)
{
    while (state_of(worker) == state)
        swi_futex_wait(&worker->state, state, SWI_NEVER);
}

static bool host_has_gone(void)
{
    struct swi_tasks tasks;
    bool gone =
        !swi_tasks_init(&tasks, &swi_own_process, false, NULL) && swi_tasks_host_has_ended(&tasks);
    swi_tasks_deinit(&tasks);
    return gone;
}

static void serve(void *argument)
{
    struct swi_worker *worker = argument;
    swi_thread_detach_fds();
    change_state(worker, STARTING, IDLE);
    for (uint32_t state; (state = state_of(worker)) != ENDED;) {
        if (state == BUSY) {
            worker->result = worker->job(worker->argument, &worker->error);
            change_state(worker, BUSY, IDLE);
        } else if (!swi_futex_wait(&worker->state, IDLE, swi_now() + LOOK_PERIOD_NS) &&
                   host_has_gone()) {
            change_state(worker, IDLE, ENDED);
        }
    }
    worker->finish(worker->context);
}

static void keep(void *argument)
{
    struct swi_worker *worker = argument;
    int result = swi_thread_start(&worker->thread, &worker->error);
    if (result)
        change_state(worker, STARTING, ENDED);
    else
        swi_thread_join(&worker->thread);
}

int swi_worker_start(struct swi_worker *worker, void (*finish)(void *context), void *context,
                     struct swi_error *error)
{
    swi_pin_library();
    worker->finish = finish;
    worker->context = context;
    worker->keeper =
        (struct swi_own_thread){.name = SWI_TRACE_THREAD_NAME, .run = keep, .argument = worker};
    worker->thread =
        (struct swi_own_thread){.name = SWI_TRACE_THREAD_NAME, .run = serve, .argument = worker};
    int result = swi_thread_start(&worker->keeper, error);
    if (result)
        return result;
    wait_while(worker, STARTING);
    if (state_of(worker) != ENDED)
        return 0;
    swi_thread_join(&worker->keeper);
    return swi_fail(error, worker->error.code, "%s", worker->error.text);
}

int swi_worker_run(struct swi_worker *worker, swi_trace_job *job, void *argument,
                   struct swi_error *error)
{
    int result;
    swi_lock(&worker->callers);
    worker->job = job;
    worker->argument = argument;
    if (change_state(worker, IDLE, BUSY)) {
        wait_while(worker, BUSY);
        result = worker->result;
        if (result && error)
            *error = worker->error;
    } else {
        result = swi_fail(error, -ESHUTDOWN, "the trace ended with the program's last thread");
    }
    swi_unlock(&worker->callers);
    return result;
}

void swi_worker_stop(struct swi_worker *worker)
{
    change_state(worker, IDLE, ENDED);
    /* An atexit handler may run on the keeper itself. The join then fails at once, harmlessly. */
    swi_thread_join(&worker->keeper);
}
