/* Cuts a perf.data's bytes into whole records. */
#include "tools/perfdata/framing.h"

#include "base/writer.h"
#include "process/lazy_library.h"

#include <stdlib.h>

#define FUNCTIONS(X)                                                                               \
    X(ZSTD_createDStream) X(ZSTD_freeDStream) X(ZSTD_decompressStream) X(ZSTD_isError)
SWI_LATE_LIBRARY(zstd, "libzstd.so.1", FUNCTIONS)

enum {
    HEADER_BYTES = sizeof(struct perf_event_header),
    MESSAGE_BYTES = 4096,
    FREE_EXPANSION_BYTES = 16 << 20,
};

void swi_framing_deinit(struct swi_framing *framing)
{
    if (framing->zstd)
        zstd.ZSTD_freeDStream(framing->zstd);
    free(framing->unpacked.bytes);
    swi_vec_deinit(&framing->large);
    swi_vec_deinit(&framing->pieces);
}

/* Ends the reading early, and returns false. */
static bool give_up(struct swi_framing *framing, const char *what)
{
    swi_recording_warn(framing->input->recording,
                       "the file is %s near byte %llu; the whole records before that were read",
                       what, (unsigned long long)framing->input->position);
    framing->ended = true;
    return false;
}

/* Fills in type and misc, and returns the record's length, or 0 if this is no header. */
static size_t parse_header(struct swi_cursor bytes, struct swi_perf_record *record)
{
    record->type = swi_take_u32(&bytes);
    record->misc = swi_take_u16(&bytes);
    size_t size = swi_take_u16(&bytes);
    if (record->type >= SWI_RECORD_SIMPLEPERF_KALLSYMS)
        size |= (size_t)record->misc << 16;
    bool valid = record->type && record->type <= SWI_RECORD_LAST && size >= HEADER_BYTES;
    return valid ? size : 0;
}

/* Sets the body, unless `bytes` hold less than `size`. */
static bool take_body(struct swi_cursor bytes, size_t size, struct swi_perf_record *record)
{
    swi_take(&bytes, HEADER_BYTES);
    record->body = swi_take_cursor(&bytes, size - HEADER_BYTES);
    return !bytes.failed;
}

/* Steps over a line of text, as `perf record -o - 2>&1` leaves between records. */
static bool skip_message(struct swi_perfdata_bytes *input)
{
    struct swi_cursor bytes = swi_bytes_peek(input, MESSAGE_BYTES);
    struct swi_cursor line = swi_take_until(&bytes, '\n');
    for (size_t i = 0; i < line.size; i++)
        if (line.start[i] < ' ' && line.start[i] != '\t' && line.start[i] != '\r')
            return false;
    return bytes.offset && swi_bytes_skip(input, bytes.offset, NULL);
}

static bool read_large(struct swi_framing *framing, uint64_t size, struct swi_cursor *bytes)
{
    framing->large.count = 0;
    if (!swi_recording_within(framing->input->recording, size, SWI_PERFDATA_MAX_SECTION_BYTES,
                              "bytes in one record"))
        return false;
    if (!swi_bytes_skip(framing->input, size, &framing->large))
        return give_up(framing, "cut short");
    *bytes = swi_cursor(framing->large.at, framing->large.count);
    return true;
}

/* The length of the record that comes next in the input, or 0. */
static size_t find_header(struct swi_framing *framing, struct swi_perf_record *record)
{
    struct swi_perfdata_bytes *input = framing->input;
    for (;;) {
        struct swi_cursor bytes = swi_bytes_peek(input, HEADER_BYTES);
        size_t size = parse_header(bytes, record);
        if (size)
            return size;
        if (!bytes.size && (input->limit == UINT64_MAX || input->position == input->limit))
            return 0;
        if (!framing->piped || !skip_message(input)) {
            give_up(framing, bytes.size < HEADER_BYTES ? "cut short" : "damaged");
            return 0;
        }
    }
}

static bool next_stored(struct swi_framing *framing, struct swi_perf_record *record)
{
    struct swi_perfdata_bytes *input = framing->input;
    size_t size = find_header(framing, record);
    struct swi_cursor bytes;
    if (size > UINT16_MAX)
        return read_large(framing, size, &bytes) && take_body(bytes, size, record);
    if (!size)
        return false;
    if (!take_body(swi_bytes_peek(input, size), size, record))
        return give_up(framing, "cut short");
    framing->body_position = input->seekable ? input->position + HEADER_BYTES : 0;
    return swi_bytes_skip(input, size, NULL);
}

/* All compressed records make one zstd frame, and records may straddle them. */
static bool start_unpacking(struct swi_framing *framing, const struct swi_perf_record *record)
{
    struct swi_cursor body = record->body;
    size_t size = record->type == SWI_RECORD_COMPRESSED2 ? swi_take_u64(&body) : body.size;
    framing->packed = (ZSTD_inBuffer){.src = swi_take(&body, size), .size = size};
    if (body.failed)
        return give_up(framing, "damaged");
    if (!framing->zstd) {
        struct swi_error error;
        if (load_zstd(&error) < 0) {
            swi_recording_fail(framing->input->recording, error.code, "%s", error.text);
            return false;
        }
        framing->zstd = zstd.ZSTD_createDStream();
        framing->unpacked.bytes = malloc(SWI_WINDOW_BYTES);
    }
    framing->packed_bytes += size;
    framing->may_unpack_more = true;
    return swi_recording_got(framing->input->recording, framing->zstd && framing->unpacked.bytes);
}

static bool unpack(struct swi_framing *framing)
{
    struct swi_window *window = &framing->unpacked;
    swi_window_compact(window);
    ZSTD_outBuffer out = {window->bytes, SWI_WINDOW_BYTES, window->end};
    if (zstd.ZSTD_isError(zstd.ZSTD_decompressStream(framing->zstd, &out, &framing->packed)))
        return give_up(framing, "damaged in its compressed data");
    framing->unpacked_bytes += out.pos - window->end;
    window->end = out.pos;
    framing->may_unpack_more = out.pos == out.size || framing->packed.pos < framing->packed.size;
    uint64_t excess = swi_sub_saturating(framing->unpacked_bytes, FREE_EXPANSION_BYTES);
    return swi_recording_within(framing->input->recording, excess / (framing->packed_bytes + 1),
                                SWI_PERFDATA_MAX_EXPANSION, "bytes from each compressed byte");
}

/* False when the compressed records so far hold no further whole record. */
static bool next_unpacked(struct swi_framing *framing, struct swi_perf_record *record)
{
    do {
        struct swi_cursor bytes = swi_window_unread(&framing->unpacked);
        size_t size = parse_header(bytes, record);
        if (bytes.size >= HEADER_BYTES && (!size || size > UINT16_MAX))
            return give_up(framing, "damaged in its compressed data");
        if (size && take_body(bytes, size, record)) {
            framing->unpacked.start += size;
            return true;
        }
    } while (framing->may_unpack_more && unpack(framing));
    return false;
}

static bool next_plain(struct swi_framing *framing, struct swi_perf_record *record)
{
    for (;;) {
        framing->body_position = 0;
        if (framing->zstd && next_unpacked(framing, record))
            return true;
        if (framing->ended || framing->input->recording->status)
            return false;
        if (!next_stored(framing, record)) {
            bool partial = framing->unpacked.start != framing->unpacked.end;
            return partial && !framing->ended ? give_up(framing, "cut short") : false;
        }
        if (record->type != SWI_RECORD_COMPRESSED && record->type != SWI_RECORD_COMPRESSED2)
            return true;
        if (!start_unpacking(framing, record))
            return false;
    }
}

/* simpleperf stores a long record, header and all, in the bodies of several short ones. */
static bool join_pieces(struct swi_framing *framing, struct swi_perf_record *record)
{
    struct swi_recording *recording = framing->input->recording;
    struct swi_bytes *pieces = &framing->pieces;
    pieces->count = 0;
    struct swi_writer out = swi_writer_to_bytes(pieces);
    while (record->type == SWI_RECORD_SIMPLEPERF_SPLIT) {
        swi_put(&out, record->body.start, record->body.size);
        if (!swi_recording_within(recording, out.total, SWI_PERFDATA_MAX_SECTION_BYTES,
                                  "bytes in one record") ||
            !next_plain(framing, record))
            return false;
    }
    if (!swi_recording_got(recording, swi_writer_flush(&out) == 0))
        return false;
    framing->body_position = 0;
    struct swi_cursor whole = swi_cursor(pieces->at, pieces->count);
    size_t size = record->type == SWI_RECORD_SIMPLEPERF_SPLIT_END ? parse_header(whole, record) : 0;
    return (size && take_body(whole, size, record)) || give_up(framing, "damaged");
}

/* perf puts the data after the record, simpleperf inside it. */
static bool take_tracing_data(struct swi_framing *framing, struct swi_perf_record *record)
{
    uint32_t size = swi_take_u32(&record->body);
    if (size > swi_cursor_left(&record->body) && !framing->may_unpack_more)
        return read_large(framing, size, &record->body);
    record->body = swi_take_cursor(&record->body, size);
    return true;
}

static bool skip_trace(struct swi_framing *framing, struct swi_perf_record *record)
{
    uint64_t size = swi_take_u64(&record->body);
    record->body = swi_cursor(NULL, 0);
    /* The tools never compress these, and skipping would move the bytes being unpacked. */
    if (framing->may_unpack_more)
        return give_up(framing, "damaged in its compressed data");
    return swi_bytes_skip(framing->input, size, NULL) || give_up(framing, "cut short");
}

bool swi_framing_next(struct swi_framing *framing, struct swi_perf_record *record)
{
    if (!next_plain(framing, record) ||
        (record->type == SWI_RECORD_SIMPLEPERF_SPLIT && !join_pieces(framing, record)))
        return false;
    if (record->type == SWI_RECORD_TRACING_DATA ||
        record->type == SWI_RECORD_SIMPLEPERF_TRACING_DATA)
        return take_tracing_data(framing, record);
    return record->type != SWI_RECORD_AUXTRACE || skip_trace(framing, record);
}
