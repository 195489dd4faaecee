/* Reads a log's capture, and makes up for a missing fault record from the log's text. */
#include "tools/logs/log_reader.h"

#include "fault/analysis/shares.h"
#include "fault/text/log_text.h"
#include "report/capture/capture.h"
#include "tools/logs/text_threads.h"

#include <errno.h>
#include <time.h>

enum { ROWS_MAX = 256 };

#define WINDOW_WITHOUT_STALL_NS (5 * SWI_SECOND)

struct log_reader {
    struct swi_profile *profile;
    struct swi_log_lines lines;
    struct swi_fault_record record;
};

/* A number, and the one byte after it. */
static int take_part(struct swi_cursor *text)
{
    uint64_t value = swi_take_number(text, 10);
    swi_take(text, swi_cursor_left(text) != 0);
    return (int)(value % 10000);
}

/* "2024-02-29 13:05:09.250 UTC", as a time by the profile's clock. */
static uint64_t take_date(struct swi_profile *profile, struct swi_cursor *text)
{
    struct tm date = {.tm_year = take_part(text) - 1900};
    date.tm_mon = take_part(text) - 1;
    date.tm_mday = take_part(text);
    date.tm_hour = take_part(text);
    date.tm_min = take_part(text);
    date.tm_sec = take_part(text);
    uint64_t realtime_ns =
        (uint64_t)timegm(&date) * SWI_SECOND + (uint64_t)take_part(text) * SWI_MS;
    if (text->failed)
        return 0;
    if (!profile->realtime_offset_ns)
        profile->realtime_offset_ns = SWI_OFFSET_OF_REALTIME;
    return realtime_ns - (uint64_t)profile->realtime_offset_ns;
}

/* "12.5 ms", "3.20 s" or "4 min 10 s". */
static uint64_t duration_of(struct swi_cursor text)
{
    static const struct {
        const char *name;
        uint64_t ns;
    } units[] = {{" us", SWI_US},
                 {" ms", SWI_MS},
                 {" s", SWI_SECOND},
                 {" min", 60 * SWI_SECOND},
                 {" h", 3600 * SWI_SECOND}};
    uint64_t total = 0;
    do {
        uint64_t hundredths = swi_take_number(&text, 10) * 100;
        if (swi_take_literal(&text, ".")) {
            size_t start = text.offset;
            uint64_t fraction = swi_take_number(&text, 10);
            hundredths += text.offset - start == 1 ? 10 * fraction : fraction;
        }
        for (size_t i = 0; i < SWI_COUNT_OF(units); i++)
            total += swi_take_literal(&text, units[i].name) ? hundredths * (units[i].ns / 100) : 0;
    } while (swi_take_literal(&text, " "));
    return total;
}

/* "LABEL stalled 500 ms: ..." */
static uint64_t stall_length(const struct log_reader *reader, struct swi_cursor verdict)
{
    swi_take_literal(&verdict, swi_profile_string(reader->profile, reader->record.label));
    return swi_take_literal(&verdict, " stalled ") ||
                   swi_take_literal(&verdict, " recovered after ")
               ? duration_of(verdict)
               : 0;
}

static void read_process(struct log_reader *reader)
{
    struct swi_fault_record *record = &reader->record;
    struct swi_cursor line = swi_log_field(reader->lines, "process:   ");
    record->pid = (int32_t)swi_take_number(&line, 10);
    swi_take_literal(&line, " ");
    record->program = swi_profile_add_rest(reader->profile, swi_take_before_last(&line, " ("));
    record->arch = swi_profile_add_rest(reader->profile, swi_take_before(&line, ", stackwatch "));
    record->version = swi_profile_add_rest(reader->profile, swi_take_before(&line, ")"));
    line = swi_log_field(reader->lines, "held back: ");
    record->logs_held_back = swi_take_number(&line, 10);
}

static void read_signal(struct log_reader *reader)
{
    struct swi_signal *signal = &reader->record.signal;
    struct swi_cursor line = swi_log_field(reader->lines, "signal:    ");
    signal->number = (int32_t)swi_take_number(&line, 10);
    swi_take_before(&line, ", code ");
    bool is_negative = swi_take_literal(&line, "-");
    int32_t code = (int32_t)(swi_take_number(&line, 10) % 1000);
    signal->code = is_negative ? -code : code;
    line = swi_log_field(reader->lines, "address:   ");
    signal->address = swi_take_number(&line, 16);
    line = swi_log_field(reader->lines, "sent by:   process ");
    if (!line.failed)
        signal->sender = (int32_t)swi_take_number(&line, 10);
    else if (signal->number && signal->code <= 0)
        signal->sender = reader->record.pid;
}

static void read_kind(struct log_reader *reader)
{
    struct swi_fault_record *record = &reader->record;
    struct swi_cursor verdict = swi_log_field(reader->lines, SWI_LOG_VERDICT);
    struct swi_cursor watch = swi_log_field(reader->lines, "watch:     ");
    record->window_ns = WINDOW_WITHOUT_STALL_NS;
    if (!watch.failed) {
        record->kind = SWI_FAULT_HANG;
        record->label =
            swi_profile_add_rest(reader->profile, swi_take_before_last(&watch, ", on thread "));
        record->tid = (int32_t)swi_take_number(&watch, 10);
        swi_take_before(&watch, "deadline of ");
        record->deadline_ns = duration_of(watch);
        record->window_ns = record->length_ns = stall_length(reader, verdict);
        record->stall_id = (record->at_ns - record->length_ns) | 1;
    } else if (record->signal.number) {
        record->kind = SWI_FAULT_CRASH;
        record->tid =
            swi_take_literal(&verdict, "thread ") ? (int32_t)swi_take_number(&verdict, 10) : 0;
    } else if (swi_take_literal(&verdict, "deadlock: ")) {
        record->kind = SWI_FAULT_DEADLOCK;
    }
}

static void read_registers(struct log_reader *reader, struct swi_cursor line)
{
    struct swi_fault_record *record = &reader->record;
    for (swi_take_blanks(&line); swi_cursor_left(&line) && record->registers.count < ROWS_MAX;
         swi_take_blanks(&line)) {
        struct swi_cursor name = swi_take_until(&line, ' ');
        struct swi_register entry = {.value = swi_take_number(&line, 16)};
        if (line.failed || !name.size || name.size >= sizeof entry.name)
            return;
        memcpy(entry.name, name.start, name.size);
        if (strcmp(entry.name, "rip") == 0 || strcmp(entry.name, "pc") == 0)
            record->pc = entry.value;
        if (strcmp(entry.name, "rsp") == 0 || strcmp(entry.name, "sp") == 0)
            record->sp = entry.value;
        struct swi_register *row =
            swi_rows_push(&reader->profile->faults.registers, &record->registers);
        if (row)
            *row = entry;
    }
}

static void read_note(struct log_reader *reader, struct swi_cursor line)
{
    struct swi_fault_note note = {swi_profile_add_rest(reader->profile, swi_take_until(&line, ':')),
                                  0};
    swi_take_literal(&line, " ");
    note.value = swi_profile_add_rest(reader->profile, line);
    struct swi_fault_note *row =
        reader->record.notes.count < ROWS_MAX
            ? swi_rows_push(&reader->profile->faults.notes, &reader->record.notes)
            : NULL;
    if (row)
        *row = note;
}

/* Calls `read` for the indented lines under a heading. */
static void read_section(struct log_reader *reader, const char *heading,
                         void (*read)(struct log_reader *reader, struct swi_cursor line))
{
    struct swi_log_lines lines = reader->lines;
    struct swi_cursor line;
    while (swi_next_log_line(&lines, &line) && !swi_take_literal(&line, heading))
        continue;
    while (swi_next_log_line(&lines, &line) && swi_take_literal(&line, "  "))
        read(reader, line);
}

static void add_record(struct swi_profile *profile, const struct swi_fault_record *record)
{
    profile->out_of_memory |= !swi_vec_add(&profile->faults.records, *record);
}

/* "DATE: it goes on: VERDICT", or "DATE: LABEL recovered after 3.50 s". */
static void read_follow_up(const struct log_reader *reader, struct swi_cursor line)
{
    const struct swi_fault_record *first = &reader->record;
    struct swi_fault_record record = {.kind = first->kind,
                                      .pid = first->pid,
                                      .tid = first->tid,
                                      .stall_id = first->stall_id,
                                      .label = first->label,
                                      .at_ns = take_date(reader->profile, &line)};
    swi_take_literal(&line, "UTC: ");
    record.stage = swi_take_literal(&line, "it goes on: ") ? SWI_STAGE_GOES_ON : SWI_STAGE_ENDED;
    record.length_ns = stall_length(reader, line);
    record.stated_verdict = swi_profile_add_rest(reader->profile, line);
    if (record.length_ns)
        add_record(reader->profile, &record);
}

static void read_follow_ups(const struct log_reader *reader)
{
    struct swi_log_lines lines = reader->lines;
    for (struct swi_cursor line;
         reader->profile->faults.records.count < ROWS_MAX && swi_next_log_line(&lines, &line);)
        if (swi_take_literal(&line, "Follow-up at "))
            read_follow_up(reader, line);
}

/* The text of 0.1.0 holds all that a signature is made of. It does not say which waits are timed,
 * so a cycle of them is a deadlock only by the log's own word. */
static void keep_conclusions(struct log_reader *reader)
{
    struct swi_fault_record *record = &reader->record;
    struct swi_profile *profile = reader->profile;
    struct swi_cursor signature = swi_log_field(reader->lines, SWI_LOG_SIGNATURE);
    record->stated_verdict =
        swi_profile_add_rest(profile, swi_log_field(reader->lines, SWI_LOG_VERDICT));
    if (!profile->samples.count || !record->threads.count ||
        strcmp(swi_profile_string(profile, record->version), "0.1.0") != 0)
        record->stated_signature = swi_profile_add_rest(profile, signature);
    struct swi_wait_graph graph;
    swi_wait_graph_init(&graph, &profile->faults, record->threads);
    const struct swi_thread_state *cycle =
        swi_wait_graph_cycle(&graph, graph.count ? graph.threads : NULL);
    if (cycle && !swi_take_literal(&signature, "deadlock: "))
        profile->faults.holders.at[cycle->wait.holders.first].certain = false;
    swi_wait_graph_deinit(&graph);
}

static void make_record(struct swi_profile *profile, struct swi_cursor log)
{
    struct log_reader reader = {.profile = profile, .lines = swi_log_lines(log)};
    struct swi_cursor date = swi_log_field(reader.lines, SWI_LOG_TIME);
    bool has_follow_ups = profile->faults.records.count != 0;
    reader.record.at_ns = take_date(profile, &date);
    read_process(&reader);
    read_signal(&reader);
    read_kind(&reader);
    if (has_follow_ups)
        reader.record.stall_id = profile->faults.records.at[0].stall_id;
    read_section(&reader, "Registers:", read_registers);
    read_section(&reader, "Notes:", read_note);
    swi_read_text_threads(reader.lines, profile, &reader.record);
    if (reader.record.tid)
        swi_add_shares(profile, &reader.record);
    keep_conclusions(&reader);
    add_record(profile, &reader.record);
    if (!has_follow_ups && reader.record.stall_id)
        read_follow_ups(&reader);
}

static bool has_first_record(const struct swi_profile *profile)
{
    for (size_t i = 0; i < profile->faults.records.count; i++)
        if (profile->faults.records.at[i].stage == SWI_STAGE_FIRST)
            return true;
    return false;
}

int swi_read_log(struct swi_profile *profile, struct swi_cursor log, struct swi_error *error)
{
    struct swi_error problem;
    int result = swi_is_capture(log.start, log.size)
                     ? swi_read_capture(profile, log.start, log.size, &problem)
                     : 0;
    if (result < 0 && result != -EINVAL)
        return swi_fail(error, result, "%s", problem.text);
    if (result < 0 && !swi_profile_note(profile, "warning"))
        swi_profile_add_note(profile, "warning", problem.text);
    if (!has_first_record(profile))
        make_record(profile, log);
    return profile->out_of_memory ? swi_fail(error, -ENOMEM, "out of memory") : 0;
}
