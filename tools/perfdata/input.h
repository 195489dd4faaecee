/* The bytes of a perf.data, from a file or a pipe, through a buffer of fixed size. */
#ifndef SWI_TOOLS_PERFDATA_INPUT_H
#define SWI_TOOLS_PERFDATA_INPUT_H

#include "tools/perfdata/perfdata.h"
#include "tools/perfdata/recording.h"

enum { SWI_WINDOW_BYTES = 256 << 10 };

/* Bytes [start, end) of `bytes` are unread. */
struct swi_window {
    uint8_t *bytes;
    size_t start;
    size_t end;
};

static inline struct swi_cursor swi_window_unread(const struct swi_window *window)
{
    return swi_cursor(window->bytes + window->start, window->end - window->start);
}

/* Moves the unread bytes to the front. */
void swi_window_compact(struct swi_window *window);

/* Positions count from the magic number. Failures go to the recording. */
struct swi_perfdata_bytes {
    struct swi_recording *recording;
    const struct swi_perfdata_input *source;
    int fd;
    bool seekable;
    uint64_t base;     /* of the magic number, in a seekable file */
    uint64_t size;     /* of a seekable file */
    uint64_t position; /* of the first unread byte */
    uint64_t limit;    /* where the part being read ends */
    size_t head_used;
    struct swi_window window;
};

void swi_bytes_open(struct swi_perfdata_bytes *input, struct swi_recording *recording,
                    const struct swi_perfdata_input *source);
void swi_bytes_close(struct swi_perfdata_bytes *input);

/* Makes an input that has only been peeked at seekable, by way of an unlinked temporary file. */
void swi_bytes_spool(struct swi_perfdata_bytes *input);

/* The unread bytes: at least `size`, up to half a window, unless they end sooner. Valid until the
 * next peek. */
struct swi_cursor swi_bytes_peek(struct swi_perfdata_bytes *input, size_t size);

/* Moves on, and appends what it passes to `copy` unless that is NULL. False if the bytes end. */
bool swi_bytes_skip(struct swi_perfdata_bytes *input, uint64_t size, struct swi_bytes *copy);

/* For a seekable input: goes on with this part only. */
void swi_bytes_select(struct swi_perfdata_bytes *input, uint64_t position, uint64_t size);

/* For a seekable input: reads elsewhere, and leaves the position alone. False if it is short. */
bool swi_bytes_read_at(struct swi_perfdata_bytes *input, uint64_t position, void *buffer,
                       size_t size);

#endif
