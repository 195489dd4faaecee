/* Decodes sample records, whose layout the event's attr decides, and counts of lost records. */
#include "perf/record.h"

/* Newer than the oldest kernel headers that we build with. */
enum {
    FORMAT_LOST = 1 << 4,
    BRANCH_HW_INDEX = 1 << 17,
    BRANCH_COUNTERS = 1 << 19,
    SAMPLE_AUX = 1 << 20,
    SAMPLE_CGROUP = 1 << 21,
    SAMPLE_DATA_PAGE_SIZE = 1 << 22,
    SAMPLE_CODE_PAGE_SIZE = 1 << 23,
    SAMPLE_WEIGHT_STRUCT = 1 << 24,
};

enum { WORD = sizeof(uint64_t) };

/* Steps over one word for each bit. */
static const void *take_words(struct swi_cursor *body, uint64_t bits)
{
    return swi_take(body, swi_count_bits(bits) * WORD);
}

static void take_fixed_fields(uint64_t type, struct swi_cursor *body,
                              struct swi_perf_sample *sample)
{
    take_words(body, type & PERF_SAMPLE_IDENTIFIER);
    if (type & PERF_SAMPLE_IP)
        sample->ip = swi_take_u64(body);
    if (type & PERF_SAMPLE_TID) {
        sample->pid = (int32_t)swi_take_u32(body);
        sample->tid = (int32_t)swi_take_u32(body);
    }
    if (type & PERF_SAMPLE_TIME)
        sample->time = swi_take_u64(body);
    take_words(body, type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
    if (type & PERF_SAMPLE_CPU)
        sample->cpu = (int32_t)(uint32_t)swi_take_u64(body);
    if (type & PERF_SAMPLE_PERIOD)
        sample->period = swi_take_u64(body);
}

static void skip_counter_values(uint64_t format, struct swi_cursor *body)
{
    uint64_t counters = format & PERF_FORMAT_GROUP ? swi_take_u64(body) : 1;
    take_words(body, format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    swi_take_array(body, counters,
                   WORD * (1 + swi_count_bits(format & (PERF_FORMAT_ID | FORMAT_LOST))));
}

static void take_branches(uint64_t branch_type, struct swi_cursor *body,
                          struct swi_perf_sample *sample)
{
    sample->branch_count = swi_take_u64(body);
    take_words(body, branch_type & BRANCH_HW_INDEX);
    sample->branches = swi_take_array(body, sample->branch_count, sizeof(struct perf_branch_entry));
    if (branch_type & BRANCH_COUNTERS)
        swi_take_array(body, sample->branch_count, WORD);
}

static void take_user_state(const struct perf_event_attr *attr, struct swi_cursor *body,
                            struct swi_perf_sample *sample)
{
    if (attr->sample_type & PERF_SAMPLE_REGS_USER) {
        sample->regs_abi = swi_take_u64(body);
        if (sample->regs_abi != PERF_SAMPLE_REGS_ABI_NONE)
            sample->regs = take_words(body, attr->sample_regs_user);
    }
    uint64_t reserved = attr->sample_type & PERF_SAMPLE_STACK_USER ? swi_take_u64(body) : 0;
    if (reserved) {
        sample->stack = swi_take(body, reserved);
        uint64_t filled = swi_take_u64(body);
        body->failed |= filled > reserved;
        sample->stack_size = filled;
    }
}

/* The kernel writes AUX last, whatever the comment in its header says. */
static void skip_last_fields(const struct perf_event_attr *attr, struct swi_cursor *body)
{
    uint64_t type = attr->sample_type;
    if (type & (PERF_SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT))
        swi_take(body, WORD);
    take_words(body, type & (PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION));
    if (type & PERF_SAMPLE_REGS_INTR && swi_take_u64(body) != PERF_SAMPLE_REGS_ABI_NONE)
        take_words(body, attr->sample_regs_intr);
    take_words(body, type & (PERF_SAMPLE_PHYS_ADDR | SAMPLE_CGROUP | SAMPLE_DATA_PAGE_SIZE |
                             SAMPLE_CODE_PAGE_SIZE));
    if (type & SAMPLE_AUX)
        swi_take(body, swi_take_u64(body));
}

bool swi_perf_decode_sample(const struct perf_event_attr *attr,
                            const struct swi_perf_record *record, struct swi_perf_sample *sample)
{
    uint64_t type = attr->sample_type;
    struct swi_cursor body = record->body;
    *sample = (struct swi_perf_sample){.cpu = -1};
    take_fixed_fields(type, &body, sample);
    if (type & PERF_SAMPLE_READ)
        skip_counter_values(attr->read_format, &body);
    if (type & PERF_SAMPLE_CALLCHAIN) {
        sample->callchain_count = swi_take_u64(&body);
        sample->callchain = swi_take_array(&body, sample->callchain_count, WORD);
    }
    if (type & PERF_SAMPLE_RAW) {
        sample->raw_size = swi_take_u32(&body);
        sample->raw = swi_take(&body, sample->raw_size);
    }
    if (type & PERF_SAMPLE_BRANCH_STACK)
        take_branches(attr->branch_sample_type, &body, sample);
    take_user_state(attr, &body, sample);
    skip_last_fields(attr, &body);
    if (body.failed) {
        *sample = (struct swi_perf_sample){.cpu = -1};
        return false;
    }
    sample->rest = swi_take_cursor(&body, swi_cursor_left(&body));
    return true;
}

uint64_t swi_perf_decode_lost(const struct swi_perf_record *record)
{
    struct swi_cursor body = record->body;
    if (record->type == PERF_RECORD_LOST)
        swi_take(&body, WORD); /* the event's id */
    else if (record->type != PERF_RECORD_LOST_SAMPLES)
        return 0;
    return swi_take_u64(&body);
}
