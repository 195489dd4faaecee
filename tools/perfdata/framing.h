/* Cuts a perf.data's bytes into whole records: undoes compression and splitting, and deals with
 * payloads that lie outside their record. */
#ifndef SWI_TOOLS_PERFDATA_FRAMING_H
#define SWI_TOOLS_PERFDATA_FRAMING_H

#include "tools/perfdata/input.h"

#include <zstd.h>

/* Types that the tools write, and kernel types newer than our oldest headers. */
enum swi_record_type {
    SWI_RECORD_KSYMBOL = 17,
    SWI_RECORD_CALLCHAIN_DEFERRED = 22,
    SWI_RECORD_FIRST_OF_TOOLS = 64,
    SWI_RECORD_ATTR = 64,
    SWI_RECORD_EVENT_TYPE = 65,
    SWI_RECORD_TRACING_DATA = 66,
    SWI_RECORD_BUILD_ID = 67,
    SWI_RECORD_FINISHED_ROUND = 68,
    SWI_RECORD_AUXTRACE = 71,
    SWI_RECORD_EVENT_UPDATE = 78,
    SWI_RECORD_FEATURE = 80,
    SWI_RECORD_COMPRESSED = 81,
    SWI_RECORD_COMPRESSED2 = 83,
    SWI_RECORD_SIMPLEPERF_KALLSYMS = 32769,
    SWI_RECORD_SIMPLEPERF_SPLIT = 32772,
    SWI_RECORD_SIMPLEPERF_SPLIT_END = 32773,
    SWI_RECORD_SIMPLEPERF_EVENT_ID = 32774,
    SWI_RECORD_SIMPLEPERF_TRACING_DATA = 32777,
    SWI_RECORD_LAST = 0xffff,
};

struct swi_framing {
    struct swi_perfdata_bytes *input;
    bool piped; /* in pipe format, where perf's messages may be mixed in */
    bool ended;
    uint64_t body_position; /* of the last record in the input; 0 if it cannot be read again */
    struct swi_bytes large; /* the last record, where that was larger than a window may be */
    struct swi_bytes pieces;

    ZSTD_DStream *zstd;
    ZSTD_inBuffer packed; /* in the input's window */
    bool may_unpack_more;
    struct swi_window unpacked;
    uint64_t packed_bytes;
    uint64_t unpacked_bytes;
};

/* Valid until the next call. The body of either kind of tracing data is the data itself. False at
 * the end, which is a warning if the input is cut or damaged there. */
bool swi_framing_next(struct swi_framing *framing, struct swi_perf_record *record);

void swi_framing_deinit(struct swi_framing *framing);

#endif
