/* Reads a perf.data: takes its records in turn, matches them to events and plays them in time
 * order. */
#include "tools/perfdata/perfdata.h"

#include "perf/sideband.h"
#include "tools/perfdata/events.h"
#include "tools/perfdata/framing.h"
#include "tools/perfdata/header.h"
#include "tools/perfdata/samples.h"

#include <stdlib.h>

enum { MISC_FILTERED_BY_BPF = 1 << 15 };

struct reader {
    struct swi_recording recording;
    struct swi_perfdata_bytes input;
    struct swi_order order;
    struct swi_machine machine;
    struct swi_sample_maker samples;
    uint64_t lost_records;
    uint64_t lost_samples;
    uint64_t throttles;
    uint64_t damaged;
};

static void play(void *context, const struct swi_timed_record *timed)
{
    struct reader *reader = context;
    if (timed->record.type == PERF_RECORD_SAMPLE)
        swi_make_sample(&reader->samples, timed);
    else if (timed->record.type == SWI_RECORD_CALLCHAIN_DEFERRED)
        swi_complete_samples(&reader->samples, timed);
    else
        reader->damaged += !swi_machine_apply(&reader->machine, &timed->record);
}

/* What the producer made up about the time before it began has no time, and goes first. Samples
 * wait only where the other records have times to be ordered by. */
static void schedule(struct reader *reader, const struct swi_timed_record *timed)
{
    if (timed->time && timed->time != SWI_NEVER && reader->recording.events.attrs.at->sample_id_all)
        swi_order_add(&reader->order, timed);
    else
        play(reader, timed);
}

static void take_sample(struct reader *reader, struct swi_timed_record *timed, uint64_t position)
{
    struct swi_perf_sample *sample = &timed->sample;
    if (!swi_perf_decode_sample(&reader->recording.events.attrs.at[timed->event], &timed->record,
                                sample)) {
        reader->recording.profile->lost[SWI_LOSS_INVALID]++;
        return;
    }
    if (position && sample->stack)
        timed->stack_position =
            position + (uint64_t)((const uint8_t *)sample->stack - timed->record.body.start);
    timed->time = sample->time;
    schedule(reader, timed);
}

static void take_side_band(struct reader *reader, struct swi_timed_record *timed)
{
    const struct swi_perf_record *record = &timed->record;
    if (record->type == PERF_RECORD_LOST) {
        reader->lost_records += swi_perf_decode_lost(record);
    } else if (record->type == PERF_RECORD_LOST_SAMPLES) {
        reader->lost_samples +=
            record->misc & MISC_FILTERED_BY_BPF ? 0 : swi_perf_decode_lost(record);
    } else if (record->type == PERF_RECORD_THROTTLE) {
        reader->throttles++;
    } else if (swi_machine_follows(record->type) || record->type == SWI_RECORD_CALLCHAIN_DEFERRED) {
        timed->time =
            swi_perf_decode_time(&reader->recording.events.attrs.at[timed->event], record);
        schedule(reader, timed);
    }
}

static void take_kernel_record(struct reader *reader, const struct swi_perf_record *record,
                               uint64_t position)
{
    struct swi_recording *recording = &reader->recording;
    int event = swi_perf_events_match(&recording->events, record);
    struct swi_timed_record timed = {.event = (uint32_t)SWI_MAX(event, 0), .record = *record};
    if (event < 0) {
        recording->profile->lost[SWI_LOSS_UNKNOWN_ID]++;
        /* Its time cannot be found, but what it says is the same for every event. */
        if (swi_machine_follows(record->type))
            play(reader, &timed);
    } else if (record->type == PERF_RECORD_SAMPLE) {
        take_sample(reader, &timed, position);
    } else {
        take_side_band(reader, &timed);
    }
}

static void read_records(struct reader *reader, bool piped)
{
    struct swi_recording *recording = &reader->recording;
    struct swi_framing framing = {.input = &reader->input, .piped = piped};
    struct swi_perf_record record;
    while (!recording->status && swi_framing_next(&framing, &record)) {
        if (record.type < SWI_RECORD_FIRST_OF_TOOLS)
            take_kernel_record(reader, &record, framing.body_position);
        else if (record.type == SWI_RECORD_FINISHED_ROUND)
            swi_order_end_round(&reader->order);
        else
            swi_read_header_record(recording, &record);
        swi_recording_got(recording, !recording->profile->out_of_memory);
    }
    swi_framing_deinit(&framing);
}

static void read_section(struct reader *reader, struct swi_file_section section)
{
    swi_bytes_select(&reader->input, section.position, section.size);
    read_records(reader, false);
}

static void check_events(struct swi_recording *recording)
{
    if (!recording->status)
        recording->status = swi_perf_events_check(&recording->events, recording->error);
}

static void read_timeline(struct reader *reader)
{
    struct swi_perfdata_layout layout = swi_read_perfdata_header(&reader->input);
    if (layout.piped) {
        read_records(reader, true);
        check_events(&reader->recording);
    } else {
        check_events(&reader->recording);
        read_section(reader, layout.first_maps);
        read_section(reader, layout.data);
    }
    swi_order_finish(&reader->order);
}

static void warn_of(struct reader *reader, uint64_t count, const char *what)
{
    if (count)
        swi_recording_warn(&reader->recording, "%s: %llu", what, (unsigned long long)count);
}

static void add_note(struct swi_recording *recording, const char *key, uint32_t value)
{
    if (value)
        swi_profile_add_note(recording->profile, key, swi_recording_text(recording, value));
}

static void finish(struct reader *reader)
{
    struct swi_recording *recording = &reader->recording;
    swi_finish_events(recording);
    swi_name_recorded_frames(&reader->machine);
    add_note(recording, "command", recording->command);
    add_note(recording, "arch", recording->arch);
    /* Since Linux 6.0 perf reports each loss in both ways. */
    recording->profile->lost[SWI_LOSS_RING_FULL] =
        SWI_MAX(reader->lost_records, reader->lost_samples);
    warn_of(reader, reader->throttles, "times that the kernel held sampling back");
    warn_of(reader, reader->damaged, "damaged records about threads or mappings");
    warn_of(reader, reader->order.late, "records too far out of time order to be put in place");
    swi_recording_got(recording,
                      !recording->profile->out_of_memory && !recording->pool.out_of_memory);
}

int swi_read_perfdata(struct swi_profile *profile, const struct swi_perfdata_input *input,
                      struct swi_error *error)
{
    struct reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return swi_fail(error, -ENOMEM, "out of memory");
    struct swi_recording *recording = &reader->recording;
    swi_recording_init(recording, profile, error);
    swi_bytes_open(&reader->input, recording, input);
    reader->order.input = &reader->input;
    reader->order.deliver = play;
    reader->order.context = reader;
    reader->machine.recording = recording;
    reader->machine.binaries.recording = recording;
    reader->machine.binaries.input = input;
    reader->samples.machine = reader->samples.dwarf.machine = &reader->machine;

    if (!recording->status)
        read_timeline(reader);
    if (!recording->status)
        finish(reader);

    int status = recording->status;
    swi_sample_maker_deinit(&reader->samples);
    swi_machine_deinit(&reader->machine);
    swi_bytes_close(&reader->input);
    swi_recording_deinit(recording);
    free(reader);
    return status;
}
