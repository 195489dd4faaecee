/* Turns a snapshot of a thread into validated frames. Pure: registers and views of memory in,
 * frames and a reason for stopping out. One thread uses an unwinder at a time. */
#ifndef SWI_UNWIND_UNWIND_H
#define SWI_UNWIND_UNWIND_H

#include "base/arch/arch.h"
#include "base/error.h"
#include "symbolize/code.h"
#include "table/cut.h"

struct swi_snapshot {
    struct swi_regs regs; /* at least sp and pc; a blocked thread gives no more */
    const void *stack;    /* a copy of [stack_start, stack_start + stack_size), perhaps unaligned */
    uint64_t stack_start; /* sp, or lower where the red zone was copied too */
    size_t stack_size;
    const void *callchain; /* the kernel's u64s with their PERF_CONTEXT markers, or NULL */
    size_t callchain_count;
    /* Stack memory outside the copy, or NULL. Only for a thread that stands still meanwhile. */
    const struct swi_memory *live_stack;
    /* For a thread that may wake, else NULL. live_stack is then read only if the copy falls short,
     * and what it gave is kept only if this returns true afterwards. */
    bool (*stood_still)(const void *thread);
    const void *thread;
    bool after_syscall; /* pc follows a system call instruction, perhaps its function's last */
    /* The script frames that were read at the same moment, or NULL: see unwind/vm/tracker.h. */
    const struct swi_script_stack *script;
};

/* Where swi_unwind() writes a stack, leaf first. Each array has room for depth + 1 entries. */
struct swi_frame_buffer {
    struct swi_raw_frame *frames;
    size_t depth;
    /* Each frame's sp, or NULL. The locals of frame i lie from sps[i] up to the next entry that is
     * not 0. It is 0 where it is unknown: for a mark, and for a frame from the kernel's callchain.
     */
    uint64_t *sps;
};

enum swi_unwind_stop {
    SWI_UNWIND_ROOT,
    SWI_UNWIND_COPY_ENDED, /* a larger copy would have gone further */
    SWI_UNWIND_NO_RULE,
    SWI_UNWIND_BAD_FRAME,
    SWI_UNWIND_TOO_DEEP,
};

struct swi_unwind_result {
    size_t count; /* frames, marks included; 0 if not even the leaf is valid */
    enum swi_unwind_stop stop;
    uint64_t last_sp; /* of the outermost frame found: tells how large a copy must be */
    enum swi_cut cut; /* `stop`, as a report tells it */
};

enum swi_interpreter_kind {
    SWI_INTERPRETER_BUILTIN,   /* takes no lock and opens nothing: signal-safe and fork-safe */
    SWI_INTERPRETER_LIBUNWIND, /* the built-in one unless swi_libunwind_usable() */
};

/* Loads libunwind outside the host's symbol scope, once. Takes the loader's lock and allocates, so
 * it belongs in the prepare step. libunwind itself makes no system call until it is used. Returns
 * 0, or a negative errno with the reason. */
int swi_libunwind_load(struct swi_error *error);

/* Whether libunwind is loaded and reads a known table correctly. This is a use of it, so only the
 * thread that unwinds with it may ask. */
bool swi_libunwind_usable(void);

struct swi_unwinder;

/* libunwind has locks of its own, and opens two descriptors on first use, in the calling thread's
 * table. So at most one unwinder of a process may ask for it, and none in a forked child or a
 * signal handler. Takes no lock of the host's. */
int swi_unwinder_create(enum swi_interpreter_kind kind, struct swi_unwinder **out);
void swi_unwinder_destroy(struct swi_unwinder *unwinder);

/* Forgets the cached rules. Call it when `code` changes for a pc that it has found before. */
void swi_unwinder_flush(struct swi_unwinder *unwinder);

/* The one way from a snapshot to a stack. A stack that does not reach its root ends with
 * SWI_MARK_TRUNCATED, which holds the reason. */
struct swi_unwind_result swi_unwind(struct swi_unwinder *unwinder, const struct swi_code_view *code,
                                    const struct swi_snapshot *snapshot,
                                    struct swi_frame_buffer buffer);

struct swi_unwind_counters {
    uint64_t cache_hits;
    uint64_t cache_misses;
    uint64_t frames_by_callchain; /* or by frame pointer, where there was no table */
    uint64_t frames_by_recovery;  /* found without a register that the table asks for */
};

struct swi_unwind_counters swi_unwinder_counters(const struct swi_unwinder *unwinder);

#endif
