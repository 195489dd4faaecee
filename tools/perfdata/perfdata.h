/* Reads perf.data, as perf, simpleperf and hiperf write it, into a profile. */
#ifndef SWI_TOOLS_PERFDATA_PERFDATA_H
#define SWI_TOOLS_PERFDATA_PERFDATA_H

#include "base/error.h"
#include "symbolize/symbols.h"
#include "table/profile.h"

enum { SWI_PERFDATA_MAGIC_BYTES = 8 };

bool swi_is_perfdata(const void *head, size_t size);

struct swi_perfdata_input {
    int fd;           /* may be a pipe */
    const void *head; /* what the caller has read from fd already, to tell its kind */
    size_t head_size;
    struct swi_symbolizer *symbolizer; /* finds the binaries to unwind with */
    const char *const *debug_dirs; /* the user's, which may hold a file with no recorded build id */
    size_t debug_dir_count;
    /* May be NULL. Called for a file that is not at hand, before it is sought once more. */
    void (*fetch)(void *context, const struct swi_symbols_module *module);
    void (*progress)(void *context, uint64_t bytes); /* may be NULL */
    void *context;
};

/* Fills an empty profile. Frames have the names that the file itself holds; the caller names the
 * rest from binaries. Doubts go into "warning" notes. Returns 0 or a negative errno. */
int swi_read_perfdata(struct swi_profile *profile, const struct swi_perfdata_input *input,
                      struct swi_error *error);

#endif
