/* Turns sample records into the profile's samples and stacks. */
#ifndef SWI_TOOLS_PERFDATA_SAMPLES_H
#define SWI_TOOLS_PERFDATA_SAMPLES_H

#include "tools/perfdata/dwarf.h"
#include "tools/perfdata/order.h"

/* Frames, leaf first. */
struct swi_callchain {
    size_t count;
    bool cut; /* more were offered than fit */
    struct swi_raw_frame frames[SWI_DEPTH_MAX];
};

/* A sample whose user frames come in a later record. */
struct swi_deferred {
    uint32_t sample;
    uint32_t next; /* with the same cookie, counted from 1 */
};

/* One frame on one caller, as last seen. It spares most frames the look-ups of their mapping, their
 * frame and their stack. */
struct swi_known_step {
    uint64_t pc;
    uint64_t version; /* of the process */
    uint32_t flags;
    uint32_t caller;
    uint32_t stack;
};

enum { SWI_KNOWN_STEPS = 1 << 13 };

/* Set `machine`, here and in `dwarf`, and zero the rest. */
struct swi_sample_maker {
    struct swi_machine *machine;
    struct swi_dwarf dwarf;
    struct swi_callchain kernel;
    struct swi_callchain user;
    struct swi_callchain unwound;
    uint64_t stored_chain[SWI_DEPTH_MAX];
    struct swi_known_step steps[SWI_KNOWN_STEPS];
    struct swi_idmap deferred_by_cookie;
    SWI_VEC(struct swi_deferred) deferred;
};

void swi_sample_maker_deinit(struct swi_sample_maker *maker);

void swi_make_sample(struct swi_sample_maker *maker, const struct swi_timed_record *timed);

/* Takes a PERF_RECORD_CALLCHAIN_DEFERRED. */
void swi_complete_samples(struct swi_sample_maker *maker, const struct swi_timed_record *timed);

#endif
