/* Finds the interpreter of a process, and unwinds stacks with its frames spliced in. A module is
 * looked into when it first shows in a stack, so a process without an interpreter pays for two
 * comparisons a frame. Signal-safe; one thread uses a tracker at a time. */
#ifndef SWI_UNWIND_VM_TRACKER_H
#define SWI_UNWIND_VM_TRACKER_H

#include "symbolize/modules.h"
#include "unwind/vm/vm.h"

/* A zeroed one has found nothing yet. */
struct swi_vm_tracker {
    struct swi_vm vm; /* valid if swi_vm_of() says so */
    uint32_t module;  /* that holds it */
    uint32_t refused_module;
    struct swi_error refusal; /* the line that says why that one's frames are left out */
    struct swi_vm_buffers *buffers;
    bool has_seen_all;  /* the modules that were loaded at the first search of all */
    uint32_t seen[128]; /* modules that have been looked into, by id */
};

void swi_vm_tracker_deinit(struct swi_vm_tracker *tracker);

/* NULL until a stack has gone through an interpreter that can be read. */
static inline const struct swi_vm *swi_vm_of(const struct swi_vm_tracker *tracker)
{
    return tracker->module && tracker->buffers ? &tracker->vm : NULL;
}

/* For where no whole stack is at hand to lead to the interpreter. Only the first call searches. */
void swi_vm_search_all_modules(struct swi_vm_tracker *tracker, struct swi_modules *modules);

/* For all trackers, from any thread. On at first. */
void swi_set_script_frames(bool enabled);
bool swi_script_frames_enabled(void);

struct swi_mixed_request {
    struct swi_unwinder *unwinder;
    struct swi_modules *modules; /* of the thread's process; they keep the frames' names */
    /* Its script frames are those of `script`, else they are read through `live_stack`. With
     * neither, as for a perf sample, it has none: a later read would be of another moment. */
    const struct swi_snapshot *snapshot;
    int tid;
    uint64_t now_ns; /* as in struct swi_vm_thread */
};

struct swi_mixed_result {
    struct swi_unwind_result native; /* its count is that of the mixed stack */
    bool in_vm;                      /* the stack goes through the interpreter */
    bool in_refused_vm;
    bool moved; /* the thread ran while its script frames were read, so they are left out */
};

/* swi_unwind() with script frames. `buffer.sps` is not filled in. */
struct swi_mixed_result swi_unwind_mixed(struct swi_vm_tracker *tracker,
                                         const struct swi_mixed_request *request,
                                         struct swi_frame_buffer buffer);

#endif
