/* Runs jobs on a thread with detached descriptors, and ends it when the host has gone. */
#include "trace/worker.h"

#include "base/clock.h"
#include "base/sys.h"
#include "process/pin.h"
#include "process/tasks.h"

#define LOOK_PERIOD_NS (250 * SWI_MS)

/* Release, and acquire in swi_worker_start(): this hands over `error`. */
static void end_start(struct swi_worker *worker)
{
    __atomic_store_n(&worker->started, 1, __ATOMIC_RELEASE);
    swi_futex_wake(&worker->started);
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
    swi_mailbox_open(&worker->box);
    end_start(worker);
    for (uint32_t heard = 0; !worker->stopping;) {
        uint32_t before = heard;
        swi_mailbox_serve(&worker->box, &heard, swi_now() + LOOK_PERIOD_NS);
        worker->stopping |= heard == before && host_has_gone();
    }
    swi_mailbox_close(&worker->box);
    worker->finish(worker->context);
}

static void keep(void *argument)
{
    struct swi_worker *worker = argument;
    if (swi_thread_start(&worker->thread, &worker->error))
        end_start(worker);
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
    while (!__atomic_load_n(&worker->started, __ATOMIC_ACQUIRE))
        swi_futex_wait(&worker->started, 0, SWI_NEVER);
    if (!worker->error.code)
        return 0;
    swi_thread_join(&worker->keeper);
    return swi_fail(error, worker->error.code, "%s", worker->error.text);
}

int swi_worker_run(struct swi_worker *worker, swi_fallible_job *job, void *argument,
                   struct swi_error *error)
{
    struct swi_fallible_call call = {job, argument, error, 0};
    if (swi_mailbox_call(&worker->box, swi_make_fallible_call, &call, SWI_NEVER) < 0)
        return swi_fail(error, -ESHUTDOWN, "the trace ended with the program's last thread");
    return call.result;
}

static void stop(void *worker)
{
    ((struct swi_worker *)worker)->stopping = true;
}

void swi_worker_stop(struct swi_worker *worker)
{
    swi_mailbox_post(&worker->box, stop, worker);
    /* An atexit handler may run on the keeper itself. The join then fails at once, harmlessly. */
    swi_thread_join(&worker->keeper);
}
