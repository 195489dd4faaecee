/* Starts, runs and ends the collector, the reporter and the courier. */
#include "runtime/threads.h"

#include "base/lock.h"
#include "monitor/dump_request.h"
#include "process/own_threads.h"
#include "process/seccomp_probe.h"
#include "runtime/recorders.h"
#include "runtime/state.h"

#include <stdlib.h>

struct swi_runtime_threads swi_runtime_threads;

static void report_ready(struct swi_worker *worker)
{
    if (!worker->error.code)
        swi_mailbox_open(worker->box);
    __atomic_store_n(&worker->ready, 1, __ATOMIC_RELEASE); /* publishes `error` */
    swi_futex_wake(&worker->ready);
}

/* glibc does this when its last thread ends, and with ours alive it never would. */
static void end_process(void *unused)
{
    (void)unused;
    exit(0);
}

static void run_collector(void *argument)
{
    struct swi_worker *worker = argument;
    struct swi_collector *collector = &swi_runtime_threads.collector;
    bool own_fds = swi_thread_detach_fds();
    /* libunwind opens two descriptors, and they must not be the host's to see. */
    bool libunwind = own_fds && !swi_runtime.workers.libunwind_spent && !swi_probe_found_filter();
    swi_runtime.workers.libunwind_spent = true;
    swi_collector_init(collector, worker->box, own_fds,
                       libunwind ? SWI_INTERPRETER_LIBUNWIND : SWI_INTERPRETER_BUILTIN,
                       &worker->error);
    worker->leave = worker->error.code != 0;
    report_ready(worker);
    for (bool told = false; !worker->leave;) {
        swi_collector_step(collector);
        if (collector->host_has_ended && !told)
            told = swi_mailbox_post(&swi_runtime_threads.courier_box, end_process, NULL);
    }
    swi_mailbox_close(worker->box);
    swi_collector_deinit(collector);
}

static void run_reporter(void *argument)
{
    struct swi_worker *worker = argument;
    swi_runtime_threads.reporter_has_own_fds = swi_thread_detach_fds();
    worker->leave = swi_symbolizer_create(NULL, &swi_runtime_threads.symbolizer) < 0;
    if (worker->leave)
        swi_error_set(&worker->error, -ENOMEM, "cannot map memory for symbols; check ulimit -v");
    report_ready(worker);
    for (uint32_t heard = 0; !worker->leave;)
        swi_mailbox_serve(worker->box, &heard, swi_recorders_stream());
    swi_mailbox_close(worker->box);
    if (swi_runtime_threads.symbolizer)
        swi_symbolizer_destroy(swi_runtime_threads.symbolizer);
    swi_runtime_threads.symbolizer = NULL;
}

static void run_courier(void *argument)
{
    struct swi_worker *worker = argument;
    uint32_t heard = 0;
    report_ready(worker);
    for (bool done = !swi_runtime.workers.start_child; !done && !worker->leave;) {
        swi_mailbox_serve(worker->box, &heard, swi_now() + swi_runtime.workers.child_delay_ns);
        enum swi_child_start result =
            worker->leave ? SWI_CHILD_STARTED : swi_runtime.workers.start_child();
        if (result == SWI_CHILD_FAILED)
            return;
        done = result == SWI_CHILD_STARTED;
    }
    while (!worker->leave)
        swi_mailbox_serve(worker->box, &heard, SWI_NEVER);
    swi_mailbox_close(worker->box);
}

static int start_worker(struct swi_worker *worker, struct swi_mailbox *box, const char *name,
                        void (*run)(void *), struct swi_error *error)
{
    if (worker->started)
        return 0;
    *worker =
        (struct swi_worker){.thread = {.name = name, .run = run, .argument = worker}, .box = box};
    int result = swi_thread_start(&worker->thread, error);
    worker->started = result == 0;
    return result;
}

static int await_worker(struct swi_worker *worker, struct swi_error *error)
{
    while (worker->started && !__atomic_load_n(&worker->ready, __ATOMIC_ACQUIRE))
        swi_futex_wait(&worker->ready, 0, SWI_NEVER);
    if (worker->error.code && error)
        *error = worker->error;
    return worker->error.code;
}

static void tell_to_leave(void *worker)
{
    ((struct swi_worker *)worker)->leave = true;
}

static void stop_worker(struct swi_worker *worker)
{
    if (!worker->started)
        return;
    await_worker(worker, NULL);
    swi_mailbox_call(worker->box, tell_to_leave, worker, SWI_NEVER);
    swi_thread_join(&worker->thread);
    worker->started = false;
}

int swi_runtime_threads_start(bool may_use_loader, struct swi_error *error)
{
    struct swi_runtime_threads *shared = &swi_runtime_threads;
    int result = start_worker(&swi_runtime.workers.collector, &shared->collector_box,
                              "sw-collector", run_collector, error);
    if (result == 0)
        result = start_worker(&swi_runtime.workers.reporter, &shared->reporter_box,
                              SWI_REPORTER_NAME, run_reporter, error);
    if (result == 0)
        result = start_worker(&swi_runtime.workers.courier, &shared->courier_box, SWI_COURIER_NAME,
                              run_courier, error);
    /* While the threads come up. Without it, the built-in interpreter serves. */
    bool libunwind =
        result == 0 && may_use_loader && !swi_probe_found_filter() && swi_libunwind_load(NULL) == 0;
    if (result == 0)
        result = await_worker(&swi_runtime.workers.collector, error);
    if (result == 0)
        result = await_worker(&swi_runtime.workers.reporter, error);
    if (result < 0) {
        swi_runtime_threads_stop();
        return result;
    }
    if (libunwind)
        swi_on_collector(swi_collector_start_libunwind, &shared->collector);
    await_worker(&swi_runtime.workers.courier, NULL);
    return 0;
}

void swi_runtime_threads_stop(void)
{
    stop_worker(&swi_runtime.workers.reporter);
    stop_worker(&swi_runtime.workers.collector);
}

bool swi_courier_stop(void)
{
    bool was_started = swi_runtime.workers.courier.started;
    stop_worker(&swi_runtime.workers.courier);
    swi_runtime.workers.start_child = NULL;
    return was_started;
}

void swi_courier_start_in_child(enum swi_child_start (*start_child)(void), uint64_t delay_ns)
{
    if (swi_runtime.workers.courier.started)
        return;
    swi_runtime.workers.child_delay_ns = delay_ns;
    swi_runtime.workers.start_child = start_child;
    start_worker(&swi_runtime.workers.courier, &swi_runtime_threads.courier_box, SWI_COURIER_NAME,
                 run_courier, NULL);
}

void swi_courier_detach(void)
{
    pthread_detach(swi_runtime.workers.courier.thread.handle);
    swi_mailbox_close(swi_runtime.workers.courier.box);
    swi_runtime.workers.courier.started = false;
    swi_runtime.workers.start_child = NULL;
}

void swi_runtime_threads_reset_after_fork(void)
{
    bool libunwind_spent = swi_runtime.workers.libunwind_spent;
    swi_runtime.workers = (struct swi_workers){0};
    memset(&swi_runtime_threads, 0, sizeof swi_runtime_threads);
    swi_runtime.workers.libunwind_spent = libunwind_spent;
}

void swi_on_collector(swi_job *job, void *argument)
{
    swi_mailbox_call(&swi_runtime_threads.collector_box, job, argument, SWI_NEVER);
}
