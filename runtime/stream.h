/* Streams a sampler to a capture file, in chunks. Runs on the reporter. */
#ifndef SWI_RUNTIME_STREAM_H
#define SWI_RUNTIME_STREAM_H

#include "report/capture/capture.h"
#include "report/naming.h"
#include "runtime/capture_claim.h"
#include "sampler/sampler.h"
#include "table/export.h"

#include <linux/limits.h>

struct swi_stream {
    char path[PATH_MAX]; /* absolute; "" for a sampler without a capture */
    bool as_child;       /* PID is added to the path, and the file is made only for a sample */
    bool append;
    uint64_t max_bytes; /* 0 for no bound */

    /* Cleared by swi_stream_reset(): */
    bool closed;
    bool ended;    /* the dictionary is spent, but kept: the program is most likely about to exit */
    bool given_up; /* after a failure that will not pass */
    struct swi_error error; /* the latest failure that has cost samples */
    struct swi_capture_file file;
    uint64_t written_ns;    /* CLOCK_REALTIME of the last write that worked */
    uint64_t capture_bytes; /* since the last file header */
    struct swi_bytes chunks;
    struct swi_profile profile;
    struct swi_capture_stream capture;
    struct swi_stream_position position;
    size_t named_frames;
    struct swi_known_functions known;
};

/* Makes it ready for a new sampler, without releasing anything. */
void swi_stream_reset(struct swi_stream *stream);

/* Creates the file now, so that a bad path is known at once. `notices` gets lines for stderr. */
int swi_stream_open(struct swi_stream *stream, char notices[SWI_NOTICES_BYTES],
                    struct swi_error *error);

/* Writes what is new. With `complete` it adds the end mark; what follows starts a new capture in
 * the same file. */
void swi_stream_write(struct swi_stream *stream, struct swi_sampler *sampler, bool complete);

/* Whether the last write failed, and a later one may work. */
static inline bool swi_stream_will_retry(const struct swi_stream *stream)
{
    return stream->file.status.flags & SWI_STATUS_FAILING && !stream->given_up && !stream->closed;
}

/* Lets other processes replace the file, though this one lives on. */
void swi_stream_release(struct swi_stream *stream);

void swi_stream_close(struct swi_stream *stream);

#endif
