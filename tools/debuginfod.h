/* Asks debuginfod servers for files, through libdebuginfod and its cache. */
#ifndef SWI_TOOLS_DEBUGINFOD_H
#define SWI_TOOLS_DEBUGINFOD_H

#include "base/idmap.h"

#include <limits.h>

/* A zeroed one asks nobody. */
struct swi_debuginfod {
    struct debuginfod_client *client;
    struct swi_idmap asked;
    char cache[PATH_MAX]; /* holds BUILDID/debuginfo and BUILDID/executable; "" before the first */
};

/* Warns if there is no library or no server. */
void swi_debuginfod_start(struct swi_debuginfod *servers);

/* Gets a binary (want_debug false) or its debug file into the cache. Each is asked for once, and a
 * failure is a warning. `path` is for that. */
void swi_debuginfod_fetch(struct swi_debuginfod *servers, const char *path, const char *build_id,
                          bool want_debug);

void swi_debuginfod_stop(struct swi_debuginfod *servers);

#endif
