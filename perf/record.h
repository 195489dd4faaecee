/* Decodes perf records, from a live ring or a file. Pointers in the results point into the record
 * and may be unaligned. Pure and signal-safe. */
#ifndef SWI_PERF_RECORD_H
#define SWI_PERF_RECORD_H

#include "base/cursor.h"

#include <linux/perf_event.h>

struct swi_perf_record {
    uint32_t type;
    uint16_t misc;
    struct swi_cursor body; /* what follows the header */
};

/* Fields that the attr does not ask for are 0; cpu is -1 then. */
struct swi_perf_sample {
    uint64_t ip;
    int32_t pid;
    int32_t tid;
    uint64_t time;
    uint64_t period;
    int32_t cpu;
    const void *callchain;
    size_t callchain_count;
    const void *raw;
    size_t raw_size;
    const void *branches; /* struct perf_branch_entry, newest first */
    size_t branch_count;
    uint64_t regs_abi; /* PERF_SAMPLE_REGS_ABI_*; with NONE, regs is NULL */
    const void *regs;  /* for swi_regs_from_perf(), with attr->sample_regs_user */
    const void *stack;
    size_t stack_size;      /* the bytes that the kernel filled in */
    struct swi_cursor rest; /* what follows the fields that perf defines */
};

/* False if the record is too short for what the attr promises. */
bool swi_perf_decode_sample(const struct perf_event_attr *attr,
                            const struct swi_perf_record *record, struct swi_perf_sample *sample);

/* How many records a PERF_RECORD_LOST or PERF_RECORD_LOST_SAMPLES stands for; 0 for any other. */
uint64_t swi_perf_decode_lost(const struct swi_perf_record *record);

#endif
