/* Copies raw frames and the flight recorder into a profile, without names. Signal-safe.
 * Running out of memory shows in the profile's `out_of_memory`. */
#ifndef SWI_TABLE_EXPORT_H
#define SWI_TABLE_EXPORT_H

#include "symbolize/modules.h"
#include "table/history.h"

/* Notes this process's program and architecture. Its arguments may be secret, and are left out.
 * Returns the program's path as a string id. */
uint32_t swi_export_process(struct swi_profile *profile);

/* Returns the profile's id for a stack given leaf first. */
uint32_t swi_export_frames(struct swi_profile *profile, const struct swi_modules *modules,
                           const struct swi_raw_frame *frames, size_t count, int pid);

/* The samples in [from_ns, to_ns), with all losses so far. */
void swi_export_window(struct swi_profile *profile, const struct swi_history *history,
                       const struct swi_modules *modules, uint64_t from_ns, uint64_t to_ns);

/* How far a stream has come. Zeroed at first; a history can feed one stream. */
struct swi_stream_position {
    uint64_t log;
    uint64_t periods;
    uint64_t lost[SWI_LOSS_COUNT];
    struct swi_look_rate look_rate;
};

/* The samples and losses that the stream has not had yet. */
void swi_export_news(struct swi_profile *profile, struct swi_history *history,
                     const struct swi_modules *modules, struct swi_stream_position *position);

#endif
