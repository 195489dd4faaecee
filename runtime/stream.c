/* Streams a sampler to a capture file. */
#include "runtime/stream.h"

#include "base/clock.h"
#include "base/sys.h"
#include "report/excerpt.h"
#include "runtime/capture_family.h"
#include "runtime/runtime.h"

enum {
    /* Chunks refer to the names and stacks of earlier ones, which therefore stay in memory. Past
     * this many bytes the stream starts afresh. */
    DICTIONARY_BYTES_MAX = 768 << 10,
    /* So many samples may wait in memory while the file cannot be written. */
    WAITING_SAMPLES_MAX = 16 << 10,
    /* A bounded file loses a whole capture at a time, so it is made of small ones. */
    CAPTURES_IN_BOUND = 8,
    BOUNDED_CAPTURE_BYTES = 4 << 20,
};

void swi_stream_reset(struct swi_stream *stream)
{
    const size_t kept = offsetof(struct swi_stream, closed);
    memset((char *)stream + kept, 0, sizeof *stream - kept);
    stream->file.fd = -1;
    stream->written_ns = swi_realtime_now();
}

static int fail(struct swi_stream *stream, int code)
{
    return swi_fail(&stream->error, code, "cannot write the capture %s: %s", stream->path,
                    swi_strerror(code));
}

static int claim(struct swi_stream *stream, char notices[SWI_NOTICES_BYTES])
{
    if (stream->file.fd >= 0)
        return 0;
    enum swi_claim_mode mode = stream->append ? SWI_CLAIM_APPEND : SWI_CLAIM_REPLACE;
    struct swi_claim wanted = {stream->path, stream->as_child ? SWI_CLAIM_CHILD : mode,
                               stream->max_bytes, swi_writer_to_buffer(notices, SWI_NOTICES_BYTES)};
    int result = swi_claim_capture(&stream->file, &wanted);
    stream->append |= result == 0;
    return result;
}

/* In the host's table, the number could mean another file by the next chunk. */
static void close_if_in_hosts_table(struct swi_stream *stream)
{
    if (!swi_runtime_threads.reporter_has_own_fds)
        swi_close(&stream->file.fd);
}

int swi_stream_open(struct swi_stream *stream, char notices[SWI_NOTICES_BYTES],
                    struct swi_error *error)
{
    int result = stream->path[0] ? claim(stream, notices) : 0;
    close_if_in_hosts_table(stream);
    if (result < 0) {
        fail(stream, result);
        *error = stream->error;
    }
    return result;
}

struct news {
    struct swi_stream *stream;
    struct swi_sampler *sampler;
};

static void collect_news(void *argument)
{
    const struct news *news = argument;
    swi_export_news(&news->stream->profile, &news->sampler->history,
                    news->sampler->collector->modules, &news->stream->position);
}

static int gather(struct swi_stream *stream, struct swi_sampler *sampler)
{
    struct swi_profile *profile = &stream->profile;
    if (!stream->named_frames) {
        if (swi_profile_init(profile) < 0)
            return -ENOMEM;
        swi_export_process(profile);
        stream->named_frames = 1;
    }
    swi_on_collector(collect_news, &(struct news){stream, sampler});
    int result =
        swi_name_new_frames(profile, (uint32_t)stream->named_frames, swi_runtime_threads.symbolizer,
                            &swi_own_memory, &stream->known);
    stream->named_frames = profile->frames.count;
    return profile->out_of_memory ? -ENOMEM : result;
}

static size_t dictionary_bytes(const struct swi_profile *profile)
{
    return profile->text.count + profile->frames.count * sizeof *profile->frames.at +
           profile->stacks.count * sizeof *profile->stacks.at +
           profile->modules.count * sizeof *profile->modules.at +
           profile->threads.count * sizeof *profile->threads.at;
}

static void drop_dictionary(struct swi_stream *stream)
{
    swi_profile_deinit(&stream->profile);
    stream->named_frames = 0;
    stream->known.added = 0;
}

/* Encodes the profile's news, which stay in it, and writes them as swi_capture_file_write() does.
 * `profile` is NULL for none. */
static int write_news(struct swi_stream *stream, const struct swi_profile *profile, bool complete)
{
    bool starts_capture = !stream->capture.state;
    stream->chunks.count = 0;
    struct swi_writer out = swi_writer_to_bytes(&stream->chunks);
    int result = profile ? swi_capture_append(&stream->capture, &out, profile) : 0;
    if (complete)
        swi_capture_end(&stream->capture, &out);
    if (result == 0)
        result = out.error ? out.error
                           : swi_capture_file_write(&stream->file, &stream->chunks, starts_capture);
    stream->capture_bytes = (starts_capture ? 0 : stream->capture_bytes) + stream->chunks.count;
    if (result != 0)
        swi_capture_stream_deinit(&stream->capture);
    return result;
}

/* Writes the news as a capture of their own, with only the names that they need. While they exceed
 * the bound, their older half goes. */
static int write_news_alone(struct swi_stream *stream, bool complete)
{
    uint64_t now_ns = swi_now();
    uint64_t span_ns = 0;
    for (size_t i = 0; i < stream->profile.samples.count; i++)
        span_ns =
            SWI_MAX(span_ns, swi_sub_saturating(now_ns, stream->profile.samples.at[i].time_ns));
    for (;; span_ns /= 2) {
        struct swi_profile news;
        struct swi_filter filter = {.from_ns = now_ns - span_ns};
        int result = swi_profile_excerpt(&news, &stream->profile, &filter);
        result = result < 0 ? result : write_news(stream, &news, complete);
        swi_profile_deinit(&news);
        swi_capture_stream_deinit(&stream->capture);
        if (result != SWI_NEEDS_NEW_CAPTURE)
            return result;
        if (!span_ns)
            return -EFBIG;
        stream->file.status.flags |= SWI_STATUS_WRAPPED;
    }
}

static struct swi_outage *latest_outage(struct swi_capture_status *status)
{
    return &status->outages[(status->outage_count - 1) % SWI_OUTAGES_KEPT];
}

static void note_success(struct swi_stream *stream)
{
    struct swi_capture_status *status = &stream->file.status;
    stream->written_ns = swi_realtime_now();
    if (status->flags & SWI_STATUS_FAILING)
        latest_outage(status)->to_ns = stream->written_ns;
    status->flags &= ~(uint64_t)SWI_STATUS_FAILING;
    swi_capture_drop_news(&stream->profile);
}

static bool may_pass(const struct swi_stream *stream, int code)
{
    return (stream->file.is_regular || stream->file.fd < 0) &&
           (code == -ENOSPC || code == -EDQUOT || code == -EFBIG || code == -EIO ||
            code == -ENOMEM || code == -EMFILE || code == -ENFILE);
}

static bool can_wait(const struct swi_profile *profile)
{
    return profile->samples.count <= WAITING_SAMPLES_MAX &&
           dictionary_bytes(profile) <= DICTIONARY_BYTES_MAX && !profile->out_of_memory;
}

static void note_failure(struct swi_stream *stream, int code, bool is_last_write)
{
    struct swi_capture_status *status = &stream->file.status;
    if (!(status->flags & SWI_STATUS_FAILING)) {
        status->outage_count++;
        *latest_outage(status) =
            (struct swi_outage){.from_ns = stream->written_ns, .error = (uint64_t)-code};
    }
    status->flags |= SWI_STATUS_FAILING;
    latest_outage(status)->to_ns = swi_realtime_now();
    stream->given_up = !may_pass(stream, code);
    if (!stream->given_up && !is_last_write && can_wait(&stream->profile))
        return;
    fail(stream, code);
    latest_outage(status)->missing_to_ns = latest_outage(status)->to_ns;
    for (size_t i = 0; i < stream->profile.samples.count; i++)
        status->unwritten += stream->profile.samples.at[i].count;
    swi_capture_stream_deinit(&stream->capture);
    drop_dictionary(stream);
}

/* A child takes its turn when its file is made and when it is complete. */
static void prune_children(struct swi_stream *stream, bool is_new, bool complete)
{
    struct swi_capture_status *status = &stream->file.status;
    if ((complete || (is_new && stream->as_child)) &&
        swi_prune_children(stream->path, stream->max_bytes,
                           stream->as_child ? status->size : stream->max_bytes))
        status->flags |= SWI_STATUS_PRUNED;
}

static int store(struct swi_stream *stream, bool complete)
{
    char notices[SWI_NOTICES_BYTES];
    bool is_new = !stream->append;
    int result = claim(stream, notices);
    if (result < 0)
        return result;
    result = write_news(stream, stream->named_frames ? &stream->profile : NULL, complete);
    if (result == SWI_NEEDS_NEW_CAPTURE)
        result = write_news_alone(stream, complete);
    prune_children(stream, is_new, complete);
    return result;
}

static void limit_dictionary(struct swi_stream *stream)
{
    uint64_t bytes_max =
        SWI_MIN(stream->max_bytes / CAPTURES_IN_BOUND, (uint64_t)BOUNDED_CAPTURE_BYTES);
    if (!stream->capture.state || (bytes_max && stream->capture_bytes >= bytes_max)) {
        swi_capture_stream_deinit(&stream->capture);
        drop_dictionary(stream);
    } else if (dictionary_bytes(&stream->profile) > DICTIONARY_BYTES_MAX) {
        swi_capture_restart(&stream->capture);
        drop_dictionary(stream);
    }
}

void swi_stream_write(struct swi_stream *stream, struct swi_sampler *sampler, bool complete)
{
    if (!stream->path[0] || stream->closed || stream->given_up)
        return;
    if (stream->ended)
        drop_dictionary(stream);
    stream->ended = complete;
    int result = complete && swi_sampler_is_young(sampler) ? 0 : gather(stream, sampler);
    if (result == 0 && stream->as_child && !stream->append && !stream->profile.samples.count)
        return;
    result = result < 0 ? result : store(stream, complete);
    if (result < 0)
        note_failure(stream, result, complete);
    else
        note_success(stream);
    if (result == 0 && !complete)
        limit_dictionary(stream);
    stream->file.status.flags &= ~(uint64_t)SWI_STATUS_FINISHED;
    stream->file.status.flags |= complete ? SWI_STATUS_FINISHED : 0;
    swi_capture_file_save_status(&stream->file);
    close_if_in_hosts_table(stream);
}

void swi_stream_release(struct swi_stream *stream)
{
    char notices[SWI_NOTICES_BYTES];
    if (!stream->file.inode || claim(stream, notices) < 0)
        return;
    stream->file.status.writer_pid = 0;
    swi_capture_file_save_status(&stream->file);
}

void swi_stream_close(struct swi_stream *stream)
{
    swi_close(&stream->file.fd);
    swi_capture_stream_deinit(&stream->capture);
    swi_vec_deinit(&stream->chunks);
    drop_dictionary(stream);
    stream->closed = true;
}
