/* Opens the DWARF of a profile's binaries. libdw unpacks a compressed debug file whole as it opens
 * it, so the first few are opened on other threads while a long input is still being read. */
#ifndef SWI_TOOLS_DEBUGINFO_H
#define SWI_TOOLS_DEBUGINFO_H

#include "symbolize/symbols.h"
#include "table/profile.h"
#include "tools/debuginfod.h"

#include <limits.h>
#include <pthread.h>

struct swi_debug_file {
    int fd;
    struct Dwarf *dwarf;      /* NULL if there is none */
    struct swi_error problem; /* why a file that was found gave none */
};

enum { SWI_DEBUG_DIRS_MAX = 64 };

/* Zeroed at first. It must not move once it is started. */
struct swi_debuginfo {
    const char *dirs[SWI_DEBUG_DIRS_MAX + 2]; /* the user's, debuginfod's cache, and NULL */
    size_t dir_count;                         /* of the user's */
    struct swi_debuginfod servers;
    struct swi_symbolizer *symbolizer;
    SWI_VEC(struct swi_kept_file) kept; /* those that naming has opened already */
    size_t modules_seen;
    size_t early_count;
    struct swi_early_file {
        char path[PATH_MAX];
        pthread_t opener;
        bool taken;
        struct swi_debug_file file;
    } early[4];
};

/* Takes the value of a --debug-dir option. Returns an exit status. */
int swi_debuginfo_add_dir(struct swi_debuginfo *debuginfo, const char *command, const char *dir);

/* Creates the symbolizer. Returns 0 or -ENOMEM. */
int swi_debuginfo_start(struct swi_debuginfo *debuginfo);

/* If debuginfod is in use, asks it for a binary (want_debug false) or a debug file that is not at
 * hand. The symbolizer then finds that. */
void swi_debuginfo_fetch(struct swi_debuginfo *debuginfo, const struct swi_symbols_module *module,
                         bool want_debug);

/* The same for the debug file of each of the profile's modules. */
void swi_debuginfo_fetch_all(struct swi_debuginfo *debuginfo, const struct swi_profile *profile);

/* Starts on the modules that the profile has gained since the last call. */
void swi_debuginfo_look_ahead(struct swi_debuginfo *debuginfo, const struct swi_profile *profile);

/* Warns of a file that cannot be read. Close the result, whether or not it has DWARF. */
struct swi_debug_file swi_debuginfo_open(struct swi_debuginfo *debuginfo,
                                         const struct swi_profile *profile, uint32_t module);
void swi_debug_file_close(struct swi_debug_file file);

void swi_debuginfo_deinit(struct swi_debuginfo *debuginfo);

#endif
