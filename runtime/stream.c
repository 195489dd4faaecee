/* Streams a sampler to a capture file. */
#include "runtime/stream.h"

#include "base/sys.h"
#include "runtime/runtime.h"

/* Chunks refer to the names and stacks of earlier ones, which therefore stay in memory. Past this
 * many bytes the stream starts afresh. */
enum { DICTIONARY_BYTES_MAX = 768 << 10 };

void swi_stream_reset(struct swi_stream *stream)
{
    const size_t kept = offsetof(struct swi_stream, closed);
    memset((char *)stream + kept, 0, sizeof *stream - kept);
    stream->fd = -1;
}

static int fail(struct swi_stream *stream, int code, const char *path)
{
    return swi_fail(&stream->error, code, "cannot write the capture %s: %s", path,
                    swi_strerror(code));
}

int swi_stream_open(struct swi_stream *stream, struct swi_error *error)
{
    if (!stream->path[0] || stream->fd >= 0)
        return 0;
    char path[PATH_MAX];
    size_t length = strlen(stream->path);
    memcpy(path, stream->path, length + 1);
    if (stream->as_child)
        swi_format(path + length, sizeof path - length, ".%d", swi_getpid());
    /* A child's file is added to, because the child may exec and come back to it. O_NONBLOCK keeps
     * a FIFO from hanging us. */
    int how = stream->append || stream->as_child ? 0 : O_TRUNC;
    int fd =
        swi_open(AT_FDCWD, path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | how);
    if (fd < 0) {
        fail(stream, fd, path);
        if (error)
            *error = stream->error;
        return fd;
    }
    stream->fd = fd;
    stream->append = true;
    if (error && !swi_runtime_threads.reporter_has_own_fds)
        swi_close(&stream->fd);
    return 0;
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

static int append_chunk(struct swi_stream *stream, bool complete)
{
    char buffer[8192];
    struct swi_writer out = swi_writer_to_fd(stream->fd, buffer, sizeof buffer);
    int result =
        stream->named_frames ? swi_capture_append(&stream->capture, &out, &stream->profile) : 0;
    if (complete)
        swi_capture_end(&stream->capture, &out);
    int written = swi_writer_flush(&out);
    /* In the host's table, the number could mean another file by the next chunk. */
    if (!swi_runtime_threads.reporter_has_own_fds)
        swi_close(&stream->fd);
    return result < 0 ? result : written;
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

void swi_stream_write(struct swi_stream *stream, struct swi_sampler *sampler, bool complete)
{
    if (!stream->path[0] || stream->closed || stream->error.code)
        return;
    if (stream->ended)
        drop_dictionary(stream);
    stream->ended = complete;
    int result = complete && swi_sampler_is_young(sampler) ? 0 : gather(stream, sampler);
    bool worth_a_file = !stream->as_child || stream->append || stream->profile.samples.count;
    if (result == 0 && worth_a_file && swi_stream_open(stream, NULL) == 0)
        result = append_chunk(stream, complete);
    if (result < 0)
        fail(stream, result, stream->path);
    if (complete) {
        swi_capture_stream_deinit(&stream->capture);
    } else if (dictionary_bytes(&stream->profile) > DICTIONARY_BYTES_MAX) {
        swi_capture_restart(&stream->capture);
        drop_dictionary(stream);
    }
}

void swi_stream_close(struct swi_stream *stream)
{
    swi_close(&stream->fd);
    swi_capture_stream_deinit(&stream->capture);
    drop_dictionary(stream);
    stream->closed = true;
}
