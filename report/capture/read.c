/* Reads captures chunk by chunk, and keeps all that comes before a cut or damage. */
#include "report/capture/capture.h"

#include "report/capture/embedded.h"
#include "report/capture/sections.h"
#include "report/capture/status.h"
#include "report/input.h"

#ifdef SWI_HAVE_LZ4
#include <lz4.h>
#endif

enum {
    LZ4_BEST_RATIO = 255,
    /* What a file may define, so that a small one cannot take much memory or time. Real ones need
     * less than one entry for each byte. */
    FREE_ENTRIES = 1 << 20,
    ENTRIES_PER_BYTE = 8,
    MAX_WARNINGS = 16,
};

struct reader {
    struct swi_decoder decoder;
    struct swi_bytes unpacked;
    struct swi_error problem; /* the latest */
    char subject[48];         /* "the capture" */
    size_t chunks;
    size_t warnings;
    bool is_cut;      /* the latest capture lacks its end */
    bool is_finished; /* by the latest status */
    size_t whole_at;  /* an offset at which a status says that a capture ends, marked or not */
};

static bool at_magic(struct swi_cursor in)
{
    return swi_take_literal(&in, SWI_CAPTURE_MAGIC);
}

static int cut(struct reader *reader, size_t offset)
{
    reader->is_cut = true;
    return swi_fail(&reader->problem, -EINVAL,
                    "%s is cut short after byte %zu: it was read or copied while being written, "
                    "or copied in part, or its writer was killed",
                    reader->subject, offset);
}

static int damaged(struct reader *reader, size_t offset, const char *how)
{
    return swi_fail(&reader->problem, -EINVAL, "%s is damaged: the chunk at byte %zu %s",
                    reader->subject, offset, how);
}

/* Replaces *bytes by what they unpack to. */
static int unpack(struct reader *reader, struct swi_cursor *bytes, uint32_t size, size_t offset)
{
#ifdef SWI_HAVE_LZ4
    reader->unpacked.count = 0;
    if (!swi_vec_grow(&reader->unpacked, size))
        return -ENOMEM;
    if (LZ4_decompress_safe((const char *)bytes->start, reader->unpacked.at, (int)bytes->size,
                            (int)size) != (int)size)
        return damaged(reader, offset, "does not decompress");
    *bytes = swi_cursor(reader->unpacked.at, size);
    return 0;
#else
    (void)bytes;
    (void)size;
    (void)offset;
    return swi_fail(&reader->problem, -EOPNOTSUPP,
                    "%s is compressed with lz4, which this build of stackwatch lacks; install "
                    "liblz4-dev and build again",
                    reader->subject);
#endif
}

static bool is_plausible(const struct swi_chunk_header *header)
{
    if (header->flags > SWI_CHUNK_FLAGS || header->size > SWI_CHUNK_MAX_BYTES)
        return false;
    if (!(header->flags & SWI_CHUNK_LZ4))
        return header->size == header->stored_size;
    return header->stored_size < header->size &&
           header->size <= (uint64_t)header->stored_size * LZ4_BEST_RATIO;
}

/* Returns the chunk's flags, or a negative errno. `in` moves on only if its checksum is right. */
static int read_chunk(struct reader *reader, struct swi_cursor *in)
{
    size_t offset = in->offset;
    struct swi_cursor rest = *in;
    struct swi_chunk_header header;
    const void *header_bytes = swi_take(&rest, sizeof header);
    if (!header_bytes)
        return cut(reader, offset);
    memcpy(&header, header_bytes, sizeof header);
    if (!(header.flags | header.stored_size | header.size | header.crc))
        return cut(reader, offset); /* the free space of a bounded file */
    if (!is_plausible(&header))
        return damaged(reader, offset, "has an impossible header");
    struct swi_cursor bytes = swi_take_cursor(&rest, header.stored_size);
    if (rest.failed)
        return cut(reader, offset);
    if (swi_chunk_crc(&header, bytes.start) != header.crc)
        return damaged(reader, offset, "fails its checksum");
    *in = rest;
    int result = header.flags & SWI_CHUNK_LZ4 ? unpack(reader, &bytes, header.size, offset) : 0;
    if (result < 0)
        return result;
    if (header.flags & SWI_CHUNK_RESTART)
        swi_decoder_restart(&reader->decoder);
    result = swi_decode_chunk(&reader->decoder, bytes);
    if (result == -EINVAL)
        return damaged(reader, offset, "holds an entry that is not valid");
    reader->chunks += result == 0;
    return result < 0 ? result : (int)header.flags;
}

/* Reads from a file header to the end mark or the next file header. */
static int read_one(struct reader *reader, struct swi_cursor *in)
{
    size_t offset = in->offset;
    swi_take(in, SWI_CAPTURE_MAGIC_BYTES);
    uint32_t version = swi_take_u32(in);
    if (in->failed)
        return cut(reader, offset);
    if (version != SWI_CAPTURE_VERSION)
        return swi_fail(&reader->problem, -EINVAL,
                        "%s has format version %u, and this stackwatch reads version %d; use a "
                        "newer stackwatch",
                        reader->subject, version, SWI_CAPTURE_VERSION);
    swi_decoder_restart(&reader->decoder);
    reader->is_cut = false;
    int flags = 0;
    while (flags >= 0 && !(flags & SWI_CHUNK_END) && !at_magic(*in) &&
           in->offset != reader->whole_at)
        flags = read_chunk(reader, in);
    return SWI_MIN(flags, 0);
}

static void warn(struct reader *reader)
{
    char text[sizeof reader->problem.text + 48];
    swi_format(text, sizeof text, "%s; all before that is kept", reader->problem.text);
    if (++reader->warnings == MAX_WARNINGS)
        swi_format(text, sizeof text, "the file is damaged in too many places to read on");
    swi_profile_add_note(reader->decoder.profile, "warning", text);
}

static bool only_padding(struct swi_cursor in, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (swi_take_u8(&in) > ' ')
            return false;
    return true;
}

/* Reads a capture, or the bytes before the next one. Damage ends a capture, not the next. */
static int read_next(struct reader *reader, struct swi_cursor *in)
{
    size_t gap = swi_find(in, SWI_CAPTURE_MAGIC);
    gap = SWI_MIN(gap, swi_cursor_left(in));
    int result = 0;
    if (!gap)
        result = read_one(reader, in);
    else if (!only_padding(*in, gap))
        result = swi_fail(&reader->problem, -EINVAL,
                          "%s has %zu bytes that belong to no chunk, from byte %zu on",
                          reader->subject, gap, in->offset);
    if (result < 0 && result != -EINVAL)
        return result;
    if (result < 0) {
        warn(reader);
        gap = swi_find(in, SWI_CAPTURE_MAGIC);
    }
    swi_take(in, gap);
    return 0;
}

static bool reads_on(const struct reader *reader, const struct swi_cursor *in, int result)
{
    return result == 0 && swi_cursor_left(in) && reader->warnings < MAX_WARNINGS;
}

static int read_part(struct reader *reader, struct swi_cursor part, size_t whole_at)
{
    int result = 0;
    reader->whole_at = whole_at;
    while (reads_on(reader, &part, result))
        result = read_next(reader, &part);
    return result;
}

/* `in` is just past the status. A file that has wrapped round is read here, oldest part first. */
static int follow_status(struct reader *reader, struct swi_cursor *in,
                         const struct swi_capture_status *status)
{
    size_t start = in->offset - SWI_STATUS_BYTES;
    size_t whole_at = status->flags & SWI_STATUS_FINISHED ? start + status->end : SIZE_MAX;
    reader->is_finished = status->flags & SWI_STATUS_FINISHED;
    swi_note_status(reader->decoder.profile, status);
    reader->chunks += status->outage_count != 0;
    reader->whole_at = whole_at;
    if (status->size > SWI_STATUS_BYTES)
        (void)cut(reader, in->offset);
    else
        swi_error_set(&reader->problem, -ENODATA,
                      "it is empty: its program has only just started, was killed at once, or "
                      "could not be entered");
    struct swi_cursor newer = {in->start, start + status->older, in->offset, false};
    struct swi_cursor older = {in->start, start + status->size, start + status->older, false};
    if (!status->older || older.size > in->size || !at_magic(older))
        return 0;
    in->offset = older.size;
    int result = read_part(reader, older, older.size);
    return result < 0 ? result : read_part(reader, newer, whole_at);
}

static int read_all(struct reader *reader, struct swi_cursor in)
{
    int result = 0;
    reader->whole_at = SIZE_MAX;
    for (struct swi_capture_status status; reads_on(reader, &in, result);)
        result = swi_take_status(&in, &status) ? follow_status(reader, &in, &status)
                                               : read_next(reader, &in);
    return result;
}

static int read_embedded(struct reader *reader, const void *bytes, size_t size)
{
    struct swi_bytes storage = {0};
    struct swi_bytes capture = {0};
    struct swi_writer out = swi_writer_to_bytes(&capture);
    struct swi_cursor text = swi_plain_text(bytes, size, &storage);
    int result = text.failed ? -ENOMEM : 0;
    for (size_t number = 1; !result && reader->warnings < MAX_WARNINGS; number++) {
        capture.count = 0;
        if (!swi_take_embedded(&text, &out))
            break;
        swi_format(reader->subject, sizeof reader->subject,
                   number == 1 ? "the embedded capture" : "embedded capture %zu", number);
        if (!capture.count) {
            (void)cut(reader, 0);
            warn(reader);
        }
        result = out.error ? out.error : read_all(reader, swi_cursor(capture.at, capture.count));
    }
    swi_vec_deinit(&storage);
    swi_vec_deinit(&capture);
    return result;
}

bool swi_is_capture(const void *bytes, size_t size)
{
    if (at_magic(swi_cursor(bytes, size)))
        return true;
    struct swi_bytes storage = {0};
    struct swi_cursor text = swi_plain_text(bytes, size, &storage);
    bool found = swi_find(&text, SWI_EMBEDDED_BEGIN) != SIZE_MAX;
    swi_vec_deinit(&storage);
    return found;
}

static void note_unfinished(const struct reader *reader)
{
    struct swi_profile *profile = reader->decoder.profile;
    char pid[16];
    if (reader->is_cut && !reader->is_finished && profile->threads.count > 1)
        swi_profile_add_note(
            profile, SWI_UNFINISHED_NOTE,
            swi_format(pid, sizeof pid, "%d", profile->threads.at[profile->threads.count - 1].pid));
}

int swi_read_capture(struct swi_profile *profile, const void *bytes, size_t size,
                     struct swi_error *error)
{
    struct reader reader = {
        .decoder = {.profile = profile,
                    .entries_left = FREE_ENTRIES + (uint64_t)size * ENTRIES_PER_BYTE},
        .problem = {-EINVAL, "this is no capture, and has none embedded"},
        .subject = "the capture"};
    struct swi_cursor in = swi_cursor(bytes, size);
    int result = at_magic(in) ? read_all(&reader, in) : read_embedded(&reader, bytes, size);
    if (at_magic(in))
        note_unfinished(&reader);
    swi_decoder_deinit(&reader.decoder);
    swi_vec_deinit(&reader.unpacked);
    if (result == -ENOMEM || profile->out_of_memory)
        return swi_fail(error, -ENOMEM, "out of memory while reading %s", reader.subject);
    if (result == -EFBIG)
        return swi_fail(error, -EFBIG,
                        "%s is past the reader's limits: %d frames in a stack, %d samples, and %d "
                        "other entries plus %d for each byte of the file",
                        reader.subject, SWI_READ_MAX_DEPTH, SWI_READ_MAX_SAMPLES, FREE_ENTRIES,
                        ENTRIES_PER_BYTE);
    if (result < 0 || !reader.chunks)
        return swi_fail(error, reader.problem.code, "%s", reader.problem.text);
    return 0;
}
