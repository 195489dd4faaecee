/* Builds perf records out of 64-bit words. */
#ifndef SWI_TESTS_PERF_RECORDS_H
#define SWI_TESTS_PERF_RECORDS_H

#include "perf/record.h"

#define RECORD(type, misc, ...)                                                                    \
    ((struct swi_perf_record){                                                                     \
        type, misc, swi_cursor((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))})

/* Two 32-bit fields, in order. */
#define PAIR(first, second) ((uint64_t)(second) << 32 | (uint32_t)(first))

static inline uint64_t word_at(const void *words, size_t index)
{
    uint64_t word;
    memcpy(&word, (const char *)words + index * sizeof word, sizeof word);
    return word;
}

#endif
