/* Puts records in time order. They come a CPU's ring at a time, so a sample may precede the
 * mapping that it lies in. */
#ifndef SWI_TOOLS_PERFDATA_ORDER_H
#define SWI_TOOLS_PERFDATA_ORDER_H

#include "tools/perfdata/input.h"

enum { SWI_ORDER_MAX_BYTES = 64 << 20 };

struct swi_timed_record {
    uint64_t time;
    uint32_t event;
    struct swi_perf_record record; /* a sample's body is not kept */
    struct swi_perf_sample sample; /* nor is its raw data */
    uint64_t stack_position;       /* in the input; 0 if it cannot be read again */
};

struct swi_waiting {
    uint64_t time;
    uint64_t arrival;
    struct swi_held *held;
};

struct swi_order {
    struct swi_perfdata_bytes *input;
    void (*deliver)(void *context, const struct swi_timed_record *timed);
    void *context;

    SWI_VEC(struct swi_waiting) heap;
    size_t bytes;
    uint64_t arrivals;
    uint64_t newest;
    uint64_t newest_of_last_round;
    uint64_t forced_time; /* the last that was delivered for want of room */
    uint64_t late;        /* records other than samples that came after that */
    uint8_t stack[UINT16_MAX];
};

/* Copies what it needs. Delivers the oldest records when it is full. */
void swi_order_add(struct swi_order *order, const struct swi_timed_record *timed);

/* The producer has been round all rings: nothing older than its previous round is to come. */
void swi_order_end_round(struct swi_order *order);

/* Delivers the rest, unless the reading has failed, and frees all. */
void swi_order_finish(struct swi_order *order);

#endif
