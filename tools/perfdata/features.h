/* Reads a perf.data's feature sections. */
#ifndef SWI_TOOLS_PERFDATA_FEATURES_H
#define SWI_TOOLS_PERFDATA_FEATURES_H

#include "tools/perfdata/recording.h"

enum { SWI_FEATURE_SIMPLEPERF_FIRST_MAPS = 134 };

bool swi_feature_is_used(uint64_t feature);

/* Keeps what is whole in a damaged section, and warns. */
void swi_read_feature(struct swi_recording *recording, uint64_t feature, struct swi_cursor bytes);

/* One entry of the build id table, after its record header. */
void swi_read_build_id(struct swi_recording *recording, uint16_t misc, struct swi_cursor body);

#endif
