/* Opens the DWARF of a profile's binaries. libdw unpacks a compressed debug file whole as it opens
 * it, so the first few are opened on other threads while a long input is still being read. */
#ifndef SWI_TOOLS_DEBUGINFO_H
#define SWI_TOOLS_DEBUGINFO_H

#include "symbolize/symbols.h"
#include "table/profile.h"

#include <limits.h>
#include <pthread.h>

struct swi_debug_file {
    int fd;
    struct Dwarf *dwarf; /* NULL if there is none */
};

/* Zeroed at first, but for the symbolizer. */
struct swi_debuginfo {
    struct swi_symbolizer *symbolizer;
    size_t modules_seen;
    size_t early_count;
    struct swi_early_file {
        char path[PATH_MAX];
        pthread_t opener;
        bool taken;
        struct swi_debug_file file;
    } early[4];
};

/* Starts on the modules that the profile has gained since the last call. */
void swi_debuginfo_look_ahead(struct swi_debuginfo *debuginfo, const struct swi_profile *profile);

/* Close the result, whether or not it has DWARF. */
struct swi_debug_file swi_debuginfo_open(struct swi_debuginfo *debuginfo,
                                         const struct swi_profile *profile, uint32_t module);
void swi_debug_file_close(struct swi_debug_file file);

void swi_debuginfo_deinit(struct swi_debuginfo *debuginfo);

#endif
