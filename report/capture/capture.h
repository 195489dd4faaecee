/* The capture file of docs/formats.md: a profile in checksummed lz4 chunks. Signal-safe. */
#ifndef SWI_REPORT_CAPTURE_CAPTURE_H
#define SWI_REPORT_CAPTURE_CAPTURE_H

#include "base/error.h"
#include "base/writer.h"
#include "table/profile.h"

/* The key of a note that reading adds: the pid of a process that did not finish its capture. */
#define SWI_UNFINISHED_NOTE "unfinished"

/* Streams a profile that grows. Zeroed, it stands at the start of a file. */
struct swi_capture_stream {
    void *state;
};

/* Writes one chunk: what `profile` has gained since the last call (entries, notes, changed thread
 * and module details), with all its samples and losses.
 * Name frames first: each is written once. Past a megabyte it writes several chunks.
 * Returns 0 or -ENOMEM; write errors stay in `out`. After either, only deinit the stream. */
int swi_capture_append(struct swi_capture_stream *stream, struct swi_writer *out,
                       const struct swi_profile *profile);

/* Takes the samples and losses out of the profile, once their chunk is safely stored. */
void swi_capture_drop_news(struct swi_profile *profile);

/* Says that the next chunk comes from a new profile. This is how a long run bounds its memory. */
void swi_capture_restart(struct swi_capture_stream *stream);

/* Marks the file as complete; a reader warns about one that is not. It leaves the stream zeroed. */
void swi_capture_end(struct swi_capture_stream *stream, struct swi_writer *out);

void swi_capture_stream_deinit(struct swi_capture_stream *stream);

/* A whole file at once. */
int swi_write_capture(struct swi_writer *out, const struct swi_profile *profile);

/* The same as lines of text between two markers, for the end of a fault log. */
int swi_write_embedded_capture(struct swi_writer *out, const struct swi_profile *profile);

/* Whether the bytes are a capture, or text with one embedded. */
bool swi_is_capture(const void *bytes, size_t size);

/* Adds either kind to `profile`. A cut or damaged file gives its whole chunks and a "warning"
 * note, or an error if it has none. */
int swi_read_capture(struct swi_profile *profile, const void *bytes, size_t size,
                     struct swi_error *error);

#endif
