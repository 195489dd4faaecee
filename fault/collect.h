/* All that is known of a fault: the history before it, the scene, and what they come to.
 * Signal-safe on the terms of symbolize/symbols.h. */
#ifndef SWI_FAULT_COLLECT_H
#define SWI_FAULT_COLLECT_H

#include "fault/process_snapshot.h"
#include "fault/runtime_threads.h"
#include "report/filter.h"

struct swi_evidence {
    const struct swi_fault_event *fault;
    struct swi_profile profile;
    struct swi_scene scene;
    const struct swi_actor *subject; /* the fault's thread, or NULL */
    struct swi_filter window;        /* its samples during the stall, or just before a crash */
    int cycle;                       /* the lowest tid of a cycle that it is in or waits for */
    char verdict[1536];
    char signature[1024];
};

/* Asks the collector for `preferred`'s history, or else any sampler's, and goes on without if it
 * does not answer in time. Returns 0 or -ENOMEM; deinit after either. */
int swi_evidence_gather(struct swi_evidence *evidence, const struct swi_fault_event *fault,
                        struct swi_runtime_threads *threads, const struct swi_sampler *preferred,
                        struct swi_symbolizer *symbolizer);
void swi_evidence_deinit(struct swi_evidence *evidence);

/* Whether a frame is code outside libc, the C++ runtime and our own libraries. */
bool swi_is_programs_frame(const struct swi_profile *profile, uint32_t frame);

/* The part of a stack that ends at its innermost such frame; all of it if there is none. */
uint32_t swi_programs_part(const struct swi_profile *profile, uint32_t stack);

#endif
