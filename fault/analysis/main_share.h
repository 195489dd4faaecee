/* Finds what took most of a stall, or else the two things that took the most. Pure. */
#ifndef SWI_FAULT_ANALYSIS_MAIN_SHARE_H
#define SWI_FAULT_ANALYSIS_MAIN_SHARE_H

#include "table/profile.h"

struct swi_callee {
    uint32_t frame;
    uint64_t count;
};

/* One wait, or the work of one function. */
struct swi_activity {
    uint64_t count; /* 0 for none */
    uint32_t stack; /* a wait's heaviest; for work, as deep as three quarters of it agree */
    bool is_wait;

    uint32_t syscall;  /* string */
    uint64_t object;   /* as in struct swi_share; 0 also where there were several */
    uint32_t name;     /* string */
    bool many_objects; /* so it is not the wait for any one of them */
    bool many_places;  /* several functions waited for the object */
    bool by_callers;   /* only the stack's callers tell it from another wait */

    uint64_t runnable;            /* the part of the work's count that waited for a CPU */
    bool partly_seen;             /* it counts samples without a stack, too */
    struct swi_callee callees[2]; /* where the work divides, if both took much */
};

struct swi_main_share {
    uint64_t total; /* of the samples in which the process was not stopped */
    struct swi_activity first;
    struct swi_activity second; /* only where the first did not take most */
};

/* Short of memory, it finds nothing. */
struct swi_main_share swi_find_main_share(const struct swi_profile *profile,
                                          const struct swi_fault_record *record);

/* Whether the thread is in that wait now. */
bool swi_is_in_activity(const struct swi_profile *profile, const struct swi_thread_state *thread,
                        const struct swi_activity *activity);

/* The wait as far as its samples tell. It has no holders and no descriptors. */
struct swi_wait swi_wait_of_activity(const struct swi_profile *profile,
                                     const struct swi_activity *activity);

#endif
