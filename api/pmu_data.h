/* Turns a batch of calls into what PmuTraceRead() gives. */
#ifndef SWI_API_PMU_DATA_H
#define SWI_API_PMU_DATA_H

#include "stackwatch/pmu.h"
#include "trace/journal.h"
#include "trace/namer.h"

/* One block of the heap, for free(). Frames, symbols and text follow the calls. */
struct swi_pmu_data {
    struct swi_pmu_data *next;
    int pd;
    size_t count;
    size_t stackless;
    struct PmuTraceData calls[];
};

/* Uses the batch up. NULL without memory. */
struct swi_pmu_data *swi_pmu_data_create(struct swi_call_batch *batch, struct swi_namer *namer);

#endif
