/* What verdicts and signatures say of Python code. Pure. */
#ifndef SWI_FAULT_ANALYSIS_PYTHON_H
#define SWI_FAULT_ANALYSIS_PYTHON_H

#include "base/writer.h"
#include "fault/analysis/analysis.h"

/* Whose code a script frame is, by its file's path. A later one is more the program's own. */
enum swi_script_origin {
    SWI_ORIGIN_NONE, /* a native frame */
    SWI_ORIGIN_STANDARD_LIBRARY,
    SWI_ORIGIN_PACKAGE, /* an installed one */
    SWI_ORIGIN_PROGRAM,
};

enum swi_script_origin swi_script_origin_of(const struct swi_profile *profile, uint32_t frame);

/* The part of a stack that ends at the innermost of its script frames that are most the program's
 * own; 0 if it has none. */
uint32_t swi_script_part(const struct swi_profile *profile, uint32_t stack);

/* The part that ends at the native function in which a stack with script frames has crashed: an
 * extension's, else the interpreter's. 0 if the innermost frame is a script frame. */
uint32_t swi_native_crash_part(const struct swi_profile *profile, uint32_t stack);

/* "parse (feed.py) < load (feed.py)": the three innermost functions like the one at `part`, which
 * swi_script_part() has returned. */
void swi_put_script_signature(struct swi_writer *out, const struct swi_profile *profile,
                              uint32_t part);

/* "in transfer (bank.py:9), " for a thread with script frames that waits for a holder. The rest of
 * the chain is about that holder, which may not be Python code at all. */
void swi_put_script_waiter(struct swi_writer *out, const struct swi_profile *profile,
                           const struct swi_thread_state *thread);

static inline bool swi_is_python_lock(const struct swi_wait *wait)
{
    return wait->kind == SWI_WAIT_PYTHON_LOCK || wait->kind == SWI_WAIT_PYTHON_RLOCK;
}

/* A threading.Lock has no owner. So where the verdict ends without a holder, this adds the other
 * threads that wait for such locks, which in a deadlock hold them too. */
void swi_put_python_lock_waiters(struct swi_writer *out, const struct swi_analysis *analysis);

/* Where the verdict of a dump is about the GIL's holder, this adds that others wait for it. */
void swi_put_gil_waiters(struct swi_writer *out, const struct swi_analysis *analysis);

#endif
