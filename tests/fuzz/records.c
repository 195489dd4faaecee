/* The target for perf records. The input is two attrs, whose ids are 1 and 2, then records. */
#include "perf/match.h"
#include "perf/sideband.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

static bool decode_sample(const struct perf_event_attr *attr, const struct swi_perf_record *record)
{
    struct swi_perf_sample sample;
    if (!swi_perf_decode_sample(attr, record, &sample))
        return false;
    REQUIRE(sample.callchain_count <= record->body.size &&
            sample.branch_count <= record->body.size);
    fuzz_touch(sample.callchain, sample.callchain_count * sizeof(uint64_t));
    fuzz_touch(sample.raw, sample.raw_size);
    fuzz_touch(sample.branches, sample.branch_count * sizeof(struct perf_branch_entry));
    fuzz_touch(sample.stack, sample.stack_size);
    if (sample.regs)
        fuzz_touch(sample.regs,
                   (size_t)__builtin_popcountll(attr->sample_regs_user) * sizeof(uint64_t));
    return true;
}

static void decode_sideband(const struct perf_event_attr *attr,
                            const struct swi_perf_record *record)
{
    struct swi_perf_mmap mmap;
    struct swi_perf_comm comm;
    if (swi_perf_decode_mmap(record, &mmap)) {
        REQUIRE(strlen(mmap.path) < record->body.size);
        REQUIRE(mmap.build_id_size <= SWI_PERF_BUILD_ID_BYTES);
        fuzz_touch(mmap.build_id, mmap.build_id_size);
    }
    if (swi_perf_decode_comm(record, &comm))
        REQUIRE(strlen(comm.name) < record->body.size);
    swi_perf_decode_time(attr, record);
    swi_perf_decode_task(record, &(struct swi_perf_task){0});
    swi_perf_decode_lost(record);
}

static bool decode_next(const struct swi_perf_events *events, struct swi_cursor *input)
{
    struct swi_perf_record record = {.type = swi_take_u32(input)};
    record.misc = swi_take_u16(input);
    struct swi_cursor body = swi_take_cursor(input, swi_sub_saturating(swi_take_u16(input), 8));
    if (input->failed || !body.size)
        return false;
    void *alone = malloc(body.size); /* so that an overrun does not land in the next record */
    REQUIRE(alone);
    record.body = swi_cursor(memcpy(alone, body.start, body.size), body.size);
    int event = swi_perf_events_match(events, &record);
    REQUIRE(event < (int)events->attrs.count);
    const struct perf_event_attr *attr = &events->attrs.at[SWI_MAX(event, 0)];
    decode_sideband(attr, &record);
    bool decoded = record.type == PERF_RECORD_SAMPLE && decode_sample(attr, &record);
    free(alone);
    return decoded;
}

bool fuzz_records(struct swi_cursor input)
{
    struct swi_perf_events events = {0};
    for (uint64_t id = 1; id <= 2; id++) {
        struct swi_cursor attr = swi_take_cursor(&input, swi_take_u8(&input));
        int event = attr.size ? swi_perf_events_add(&events, attr.start, attr.size, NULL) : -1;
        if (event >= 0)
            swi_perf_events_add_id(&events, (size_t)event, id, NULL);
    }
    bool any = false;
    if (swi_perf_events_check(&events, NULL) == 0)
        while (swi_cursor_left(&input))
            any |= decode_next(&events, &input);
    swi_perf_events_deinit(&events);
    return any;
}
