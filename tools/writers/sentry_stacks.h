/* The parts of a Sentry event that hold code addresses. */
#ifndef SWI_TOOLS_WRITERS_SENTRY_STACKS_H
#define SWI_TOOLS_WRITERS_SENTRY_STACKS_H

#include "base/json.h"
#include "table/profile.h"

struct swi_sentry_stacks {
    struct swi_json *json;
    const struct swi_profile *profile;
    int pid;       /* of the event; the frames of other processes get no addresses */
    bool *is_used; /* by module; zeroed at first */
};

/* Writes the member "frames". */
void swi_sentry_frames(const struct swi_sentry_stacks *stacks, uint32_t stack);

/* Writes the member "debug_meta", with the image of each frame that has been written. */
void swi_sentry_images(const struct swi_sentry_stacks *stacks);

#endif
