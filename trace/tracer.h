/* A running trace: its events, and the threads that hold them and drain their rings. Calls may
 * come from any thread, but none during swi_tracer_close(). Not signal-safe, except where noted.
 * Those that return int give 0 or a negative errno. */
#ifndef SWI_TRACE_TRACER_H
#define SWI_TRACE_TRACER_H

#include "trace/follower.h"
#include "trace/worker.h"

enum { SWI_TRACE_MAX_THREADS = 1 << 16 };

struct swi_tracer;

/* It starts disabled. The sink is called with the tracer held. Fails as swi_check_targets() and
 * swi_events_open() do. */
int swi_tracer_open(const struct swi_trace_options *options, const struct swi_call_sink *sink,
                    struct swi_tracer **out, struct swi_error *error);
void swi_tracer_close(struct swi_tracer *tracer);

/* Calls that are under way at either moment are not reported. */
int swi_tracer_enable(struct swi_tracer *tracer, bool on, struct swi_error *error);

/* Runs a job on the thread that has the trace's descriptors. */
int swi_tracer_run(struct swi_tracer *tracer, swi_fallible_job *job, void *argument,
                   struct swi_error *error);

/* Reads the records up to the present, and keeps the drainer out until swi_tracer_release().
 * NULL if the deadline came first. Without stacks, these two are signal-safe and for any thread;
 * with them, only for a job. */
struct swi_pairer *swi_tracer_hold(struct swi_tracer *tracer, uint64_t deadline_ns);
void swi_tracer_release(struct swi_tracer *tracer);

/* Calls that were lost or dropped, and calls that did not return, since the trace was opened.
 * Exact while no call is being made; else `lost` may lag. Only for a job. */
void swi_tracer_count(struct swi_tracer *tracer, uint64_t *lost, uint64_t *unfinished);

#endif
