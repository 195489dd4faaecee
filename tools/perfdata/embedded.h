/* Reads the tables that simpleperf and hiperf put in their feature sections. */
#ifndef SWI_TOOLS_PERFDATA_EMBEDDED_H
#define SWI_TOOLS_PERFDATA_EMBEDDED_H

#include "tools/perfdata/recording.h"

/* Symbols by file: simpleperf's packed and protobuf forms, and hiperf's. */
void swi_read_simpleperf_files(struct swi_recording *recording, struct swi_cursor *bytes);
void swi_read_simpleperf_files2(struct swi_recording *recording, struct swi_cursor *bytes);
void swi_read_hiperf_files(struct swi_recording *recording, struct swi_cursor *bytes);

void swi_read_hiperf_stacks(struct swi_recording *recording, struct swi_cursor *bytes);

/* Writes the callchain that a sample's stack id stands for, and returns its length. */
size_t swi_hiperf_callchain(const struct swi_recording *recording, int32_t pid, uint64_t stack_id,
                            uint64_t *chain, size_t capacity);

#endif
