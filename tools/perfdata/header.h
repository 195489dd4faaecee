/* Reads what a perf.data says about itself: from a file's header and feature sections, or from
 * the records that stand in for them in a pipe. */
#ifndef SWI_TOOLS_PERFDATA_HEADER_H
#define SWI_TOOLS_PERFDATA_HEADER_H

#include "tools/perfdata/input.h"

struct swi_file_section {
    uint64_t position;
    uint64_t size;
};

struct swi_perfdata_layout {
    bool piped;                         /* records follow to the end; the sections are unset */
    struct swi_file_section first_maps; /* records that simpleperf keeps apart; they come first */
    struct swi_file_section data;
};

struct swi_perfdata_layout swi_read_perfdata_header(struct swi_perfdata_bytes *input);

/* Takes any record of the tools' own, and ignores those that say nothing that we use. */
void swi_read_header_record(struct swi_recording *recording, const struct swi_perf_record *record);

#endif
