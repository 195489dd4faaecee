/* Keeps the last few system calls of each thread. */
#include "trace/recent.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/map.h"
#include "base/sys.h"
#include "trace/tracer.h"

enum { RING_BYTES = 512 << 10, ADVICE_WIPE_ON_FORK = 18 };

struct kept_call {
    uint64_t start_ns;
    uint64_t duration_ns;
    int64_t result;
    int32_t number;
};

struct history {
    uint64_t serial; /* of the thread that it belongs to */
    uint64_t total;
    struct kept_call calls[SWI_RECENT_CALLS];
};

/* By the thread's slot in the pairer. */
#define HISTORIES_BYTES ((SWI_TRACE_MAX_THREADS + 1) * sizeof(struct history))

static struct {
    struct swi_lock lock;
    struct swi_tracer *tracer;
    struct history *histories;
    bool paused;
} recent;

static void add_call(void *context, const struct swi_traced_thread *thread,
                     const struct swi_traced_call *call)
{
    struct history *history = (struct history *)context + thread->slot;
    if (history->serial != thread->serial)
        history->total = 0;
    history->serial = thread->serial;
    history->calls[history->total++ % SWI_RECENT_CALLS] =
        (struct kept_call){call->start_ns, call->duration_ns, call->result, call->number};
}

static void stop_locked(void)
{
    if (recent.tracer)
        swi_tracer_close(recent.tracer);
    swi_unmap(recent.histories, HISTORIES_BYTES);
    recent.tracer = NULL;
    recent.histories = NULL;
    recent.paused = false;
}

static int start_locked(struct swi_error *error)
{
    static const int self = 0;
    const struct swi_trace_options options = {
        .pids = &self, .pid_count = 1, .ring_bytes = RING_BYTES, .no_children = true};
    recent.histories = swi_map(HISTORIES_BYTES, "stackwatch trace");
    if (!recent.histories)
        return swi_fail(error, -ENOMEM, "out of memory");
    /* A child of _Fork() has the tracer but not its rings. It finds this entry, which no thread
     * uses, wiped; getpid() would push one of the host's calls out of the history. */
    swi_sys(SYS_madvise, recent.histories, HISTORIES_BYTES, ADVICE_WIPE_ON_FORK);
    recent.histories[0].total = 1;
    const struct swi_call_sink sink = {.add = add_call, .context = recent.histories};
    int result = swi_tracer_open(&options, &sink, &recent.tracer, error);
    if (!result)
        result = swi_tracer_enable(recent.tracer, true, error);
    if (result)
        stop_locked();
    return result;
}

int swi_recent_start(struct swi_error *error)
{
    swi_lock(&recent.lock);
    int result = recent.tracer ? 0 : start_locked(error);
    swi_unlock(&recent.lock);
    return result;
}

void swi_recent_stop(void)
{
    swi_lock(&recent.lock);
    stop_locked();
    swi_unlock(&recent.lock);
}

void swi_recent_pause(void)
{
    swi_lock(&recent.lock);
    bool wanted = recent.tracer || recent.paused;
    stop_locked();
    recent.paused = wanted;
    swi_unlock(&recent.lock);
}

void swi_recent_resume(void)
{
    struct swi_error error;
    swi_lock(&recent.lock);
    if (recent.paused && !recent.tracer)
        start_locked(&error);
    recent.paused = false;
    swi_unlock(&recent.lock);
}

/* The tracer's memory stays mapped: the fork may have caught it halfway through a change. */
void swi_recent_reset_after_fork(void)
{
    memset(&recent, 0, sizeof recent);
}

static void describe(struct swi_recent_call *to, struct kept_call call)
{
    *to = (struct swi_recent_call){
        .start_ns = call.start_ns, .duration_ns = call.duration_ns, .result = call.result};
    const char *name = swi_syscall_name(call.number);
    if (name)
        swi_format(to->name, sizeof to->name, "%s", name);
    else
        swi_call_name(call.number, false, to->name);
}

static void copy_calls(const struct swi_pairer *pairer, const struct swi_traced_thread *thread,
                       struct swi_recent_calls *calls)
{
    const struct history *history = &recent.histories[thread->slot];
    uint64_t total = history->serial == thread->serial ? history->total : 0;
    for (uint64_t i = swi_sub_saturating(total, SWI_RECENT_CALLS); i < total; i++)
        describe(&calls->finished[calls->count++], history->calls[i % SWI_RECENT_CALLS]);
    const struct swi_traced_call *open = &thread->call;
    calls->has_in_flight = thread->in_call && !open->ignored;
    if (calls->has_in_flight)
        describe(&calls->in_flight,
                 (struct kept_call){open->start_ns, swi_sub_saturating(swi_now(), open->start_ns),
                                    0, open->number});
    uint64_t first_ns = calls->count ? calls->finished[0].start_ns : calls->in_flight.start_ns;
    calls->incomplete = pairer->unsafe_until_ns > first_ns;
}

static int get_locked(int tid, uint64_t deadline_ns, struct swi_recent_calls *calls)
{
    if (!recent.tracer || !recent.histories[0].total)
        return -ENODEV;
    struct swi_pairer *pairer = swi_tracer_hold(recent.tracer, deadline_ns);
    if (!pairer)
        return -ETIMEDOUT;
    const struct swi_traced_thread *thread = swi_pairer_find(pairer, tid);
    if (thread)
        copy_calls(pairer, thread, calls);
    swi_tracer_release(recent.tracer);
    return 0;
}

int swi_recent_get(int tid, uint64_t deadline_ns, struct swi_recent_calls *calls)
{
    *calls = (struct swi_recent_calls){0};
    if (!swi_lock_until(&recent.lock, deadline_ns))
        return -ETIMEDOUT;
    int result = get_locked(tid, deadline_ns, calls);
    swi_unlock(&recent.lock);
    return result;
}
