/* Looks at a crashed thread's stack before its record is made: for a fault that came before the
 * one that ended the process, and for what the faulting address was. Signal-safe on the terms of
 * symbolize/modules.h. */
#ifndef SWI_FAULT_CRASH_SITE_H
#define SWI_FAULT_CRASH_SITE_H

#include "fault/event.h"
#include "symbolize/modules.h"
#include "unwind/unwind.h"

#include <signal.h>

struct swi_crash_site {
    /* The event, but with the first fault's signal and registers if the thread was inside a handler
     * of that one. */
    struct swi_fault_event fault;
    bool has_earlier_fault;
    siginfo_t earlier_info;

    struct swi_modules *modules;
    struct swi_unwinder *unwinder;
    size_t count; /* of the frames of `fault`, innermost first */
    struct swi_raw_frame frames[SWI_DEPTH_DEFAULT + 1];
    uint64_t sps[SWI_DEPTH_DEFAULT + 1];
};

/* The event must have registers, and its thread must stand still. NULL without memory. */
struct swi_crash_site *swi_crash_site_create(const struct swi_fault_event *fault);

/* Takes NULL. */
void swi_crash_site_destroy(struct swi_crash_site *site);

#endif
