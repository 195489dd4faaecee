/* Stores and reads a capture file's status, and puts it into words. */
#include "report/capture/status.h"

#include "base/error.h"
#include "base/writer.h"
#include "report/text/words.h"

enum {
    WARNING_BYTES = 320,
    NOTES_MAX = 1000, /* each is compared with all before it, and a file may be all statuses */
};

struct swi_stored_status swi_store_status(const struct swi_capture_status *status)
{
    struct {
        uint8_t tag;
        uint8_t size[2]; /* ULEB128 */
        char status[sizeof *status];
    } section = {SWI_SECTION_STATUS, {0x80 | sizeof *status % 128, sizeof *status / 128}, {0}};
    memcpy(section.status, status, sizeof *status);
    const uint32_t version = SWI_CAPTURE_VERSION;
    struct swi_chunk_header header = {.stored_size = sizeof section, .size = sizeof section};
    header.crc = swi_chunk_crc(&header, &section);
    struct swi_stored_status stored;
    char *next = mempcpy(stored.bytes, SWI_CAPTURE_MAGIC, SWI_CAPTURE_MAGIC_BYTES);
    next = mempcpy(next, &version, sizeof version);
    next = mempcpy(next, &header, sizeof header);
    memcpy(next, &section, sizeof section);
    return stored;
}

static bool is_plausible(const struct swi_capture_status *status)
{
    if (status->end < SWI_STATUS_BYTES || status->size > INT64_MAX / 2)
        return false;
    return status->older ? status->end <= status->older && status->older < status->size
                         : status->end == status->size;
}

bool swi_take_status(struct swi_cursor *in, struct swi_capture_status *status)
{
    struct swi_cursor rest = *in;
    const char *bytes = swi_take(&rest, SWI_STATUS_BYTES);
    if (!bytes || memcmp(bytes, SWI_CAPTURE_MAGIC, SWI_CAPTURE_MAGIC_BYTES) != 0)
        return false;
    struct swi_capture_status found;
    memcpy(&found, bytes + SWI_STATUS_BYTES - sizeof found, sizeof found);
    struct swi_stored_status expected = swi_store_status(&found);
    if (memcmp(bytes, expected.bytes, SWI_STATUS_BYTES) != 0 || !is_plausible(&found))
        return false;
    *status = found;
    *in = rest;
    return true;
}

static SWI_PRINTF(2, 3) void warn(struct swi_profile *profile, const char *format, ...)
{
    char text[WARNING_BYTES];
    struct swi_writer out = swi_writer_to_buffer(text, sizeof text);
    va_list args;
    va_start(args, format);
    swi_vprint(&out, format, args);
    va_end(args);
    swi_profile_add_note(profile, "warning", text);
}

static void note_outage(struct swi_profile *profile, struct swi_outage outage, bool goes_on)
{
    struct swi_words words[3];
    char missing[96] = "the samples waited in memory, and none is missing";
    uint64_t missing_to_ns = goes_on ? outage.to_ns : outage.missing_to_ns;
    if (missing_to_ns)
        swi_format(missing, sizeof missing, "%s of samples from then on are missing",
                   swi_duration_words(&words[0],
                                      (double)swi_sub_saturating(missing_to_ns, outage.from_ns)));
    warn(profile, "after %s the capture could not be written for %s (%s); %s",
         swi_date_words(&words[1], outage.from_ns),
         swi_duration_words(&words[2], (double)swi_sub_saturating(outage.to_ns, outage.from_ns)),
         swi_strerror((int)(outage.error & INT16_MAX)), missing);
}

static void note_outages(struct swi_profile *profile, const struct swi_capture_status *status)
{
    uint64_t count = status->outage_count;
    uint64_t first = swi_sub_saturating(count, SWI_OUTAGES_KEPT);
    if (first)
        warn(profile, "writing the capture failed %lu times; only the last %d are listed", count,
             SWI_OUTAGES_KEPT);
    for (uint64_t i = first; i < count; i++)
        note_outage(profile, status->outages[i % SWI_OUTAGES_KEPT],
                    i == count - 1 && status->flags & SWI_STATUS_FAILING);
}

void swi_note_status(struct swi_profile *profile, const struct swi_capture_status *status)
{
    struct swi_words words;
    profile->lost[SWI_LOSS_NOT_WRITTEN] += status->unwritten;
    if (profile->notes.count > NOTES_MAX)
        return;
    if (status->flags & SWI_STATUS_WRAPPED)
        warn(profile,
             "the oldest history has gone: it was dropped to keep the capture within %lu KiB "
             "(--max-capture); the recording began at %s",
             status->max_bytes >> 10, swi_date_words(&words, status->began_ns));
    if (status->truncated_ns)
        warn(profile,
             "the file was truncated while it was written, as logrotate's copytruncate does; "
             "the history before %s is missing from it",
             swi_date_words(&words, status->truncated_ns));
    /* Many files of one run may say so, and equal notes become one. */
    if (status->flags & SWI_STATUS_PRUNED)
        swi_profile_add_note(profile, "children",
                             "the oldest files of child processes were removed (--max-capture)");
    note_outages(profile, status);
}
