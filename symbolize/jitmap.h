/* Names code made at run time from its perf-PID.map: lines of START SIZE NAME, in hex, of which
 * later ones win. Signal-safe. */
#ifndef SWI_SYMBOLIZE_JITMAP_H
#define SWI_SYMBOLIZE_JITMAP_H

#include "symbolize/lookup.h"

struct swi_jit_line {
    uint64_t start;
    uint64_t size;
    struct swi_cursor name; /* inside the line; not empty */
};

/* Pure. */
bool swi_jitmap_parse_line(struct swi_cursor line, struct swi_jit_line *parsed);

/* Looks for the map in each of `dirs` (NULL, or ended by NULL), then in /tmp. */
int swi_jitmap_lookup(const char *const *dirs, int pid, const struct swi_query *query,
                      struct swi_error *error);

#endif
