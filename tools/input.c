/* Tells an input's kind and hands it to its reader. */
#include "tools/input.h"

#include "base/clock.h"
#include "report/capture/capture.h"
#include "report/capture/chunk.h"
#include "report/framemap/framemap.h"
#include "tools/cli.h"
#include "tools/logs/log_reader.h"
#include "tools/logs/splitter.h"
#include "tools/perfdata/perfdata.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_BYTES = 1 << 20 };

/* Only perf.data is streamed. A frame map may lie anywhere in a log, so that much text is read
 * before a file is refused; one that starts as a capture may be far larger. */
#define TEXT_BYTES_MAX (UINT64_C(1) << 30)
#define CAPTURE_BYTES_MAX (UINT64_C(16) << 30)

#define KNOWN_KINDS "a capture, fault log, frame map or perf.data"

struct reading {
    int fd;
    uint64_t size; /* 0 if unknown */
    const char *name;
    struct swi_inputs *inputs;
    struct swi_debuginfo *debuginfo;
    bool wants_lines;
    struct swi_bytes bytes;
    bool at_end;
    uint64_t next_progress_ns;
    bool progress_shown;
};

static void show_progress(struct reading *reading, uint64_t bytes)
{
    if (swi_now() < reading->next_progress_ns)
        return;
    char line[128];
    struct swi_writer out = swi_writer_to_fd(STDERR_FILENO, line, sizeof line);
    swi_print(&out, "\rreading %.40s: %llu MB", reading->name, (unsigned long long)bytes / 1000000);
    if (reading->size)
        swi_print(&out, " (%.0f%%)", 100.0 * (double)bytes / (double)reading->size);
    swi_writer_flush(&out);
    reading->next_progress_ns = swi_now() + 100 * SWI_MS;
    reading->progress_shown = true;
}

static struct swi_input *last_input(const struct reading *reading)
{
    return &reading->inputs->list.at[reading->inputs->list.count - 1];
}

/* Returns its profile, or NULL when memory runs out. */
static struct swi_profile *add_input(const struct reading *reading)
{
    struct swi_input *input = swi_vec_push(&reading->inputs->list);
    if (!input || swi_profile_init(&input->profile))
        return NULL;
    input->name = reading->name;
    return &input->profile;
}

static void follow_perfdata(void *context, uint64_t bytes)
{
    struct reading *reading = context;
    if (reading->wants_lines)
        swi_debuginfo_look_ahead(reading->debuginfo, &last_input(reading)->profile);
    show_progress(reading, bytes);
}

static void fetch_binary(void *context, const struct swi_symbols_module *module)
{
    struct swi_debuginfo *debuginfo = ((struct reading *)context)->debuginfo;
    swi_debuginfo_fetch(debuginfo, module, false);
    swi_debuginfo_fetch(debuginfo, module, true);
}

/* Reads until there are `wanted` bytes or no more. */
static int read_up_to(struct reading *reading, uint64_t wanted, struct swi_error *error)
{
    while (!reading->at_end && reading->bytes.count < wanted) {
        char block[1 << 16];
        ssize_t got =
            read(reading->fd, block, SWI_MIN(wanted - reading->bytes.count, sizeof block));
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return swi_fail(error, -EIO, "%s", strerror(errno));
        if (!swi_vec_copy_in(&reading->bytes, 1, block, (size_t)got))
            return swi_fail(error, -ENOMEM, "out of memory");
        reading->at_end = got == 0;
        show_progress(reading, reading->bytes.count);
    }
    return 0;
}

/* What to tell someone who brings a file of a well-known other kind; NULL for the rest. */
static const char *foreign_kind(const struct swi_bytes *head)
{
    static const struct {
        const char *magic;
        const char *verdict;
    } kinds[] = {
        {"\x1f\x8b", "it is gzip data; unpack it first: zcat FILE | stackwatch report -"},
        {"\x28\xb5\x2f\xfd",
         "it is zstd data; unpack it first: zstdcat FILE | stackwatch report -"},
        {"\3757zXZ", "it is xz data; unpack it first: xzcat FILE | stackwatch report -"},
        {"PK\3\4", "it is a zip archive; unpack it first"},
        {"\177ELF", "it is an ELF file, not " KNOWN_KINDS},
        {"SQLite format 3", "it is an SQLite database, not " KNOWN_KINDS},
    };
    for (size_t i = 0; i < SWI_COUNT_OF(kinds); i++)
        if (head->count >= strlen(kinds[i].magic) &&
            memcmp(head->at, kinds[i].magic, strlen(kinds[i].magic)) == 0)
            return kinds[i].verdict;
    return NULL;
}

static int read_profile(const struct reading *reading, const struct swi_bytes *bytes,
                        struct swi_error *error)
{
    struct swi_profile *profile = add_input(reading);
    if (!profile)
        return -ENOMEM;
    if (swi_is_capture(bytes->at, bytes->count))
        return swi_read_capture(profile, bytes->at, bytes->count, error);
    if (swi_is_framemap(bytes->at, bytes->count))
        return swi_read_framemap(profile, bytes->at, bytes->count, error);
    return swi_fail(error, -EINVAL, "it is not " KNOWN_KINDS);
}

struct log_search {
    const struct reading *reading;
    struct swi_error *error;
    int result;
    size_t logs;
    struct swi_bytes rest; /* the text that belongs to no log */
};

static void take_text(void *context, struct swi_cursor text, bool is_log)
{
    struct log_search *search = context;
    if (search->result)
        return;
    if (is_log) {
        struct swi_profile *profile = add_input(search->reading);
        search->result = profile ? swi_read_log(profile, text, search->error) : -ENOMEM;
        search->logs++;
        return;
    }
    struct swi_writer out = swi_writer_to_bytes(&search->rest);
    swi_put(&out, text.start, text.size);
    search->result = out.error;
}

/* The text before the first log may hold the capture of one whose start is cut off. */
static int read_text(const struct reading *reading, struct swi_error *error)
{
    const struct swi_bytes *bytes = &reading->bytes;
    struct log_search search = {.reading = reading, .error = error};
    struct swi_log_splitter splitter = {.sink = take_text, .context = &search};
    for (size_t at = 0; at < bytes->count && !search.result; at += READ_BYTES) {
        size_t size = SWI_MIN(bytes->count - at, (size_t)READ_BYTES);
        if (swi_split_logs(&splitter, bytes->at + at, size, at + size == bytes->count))
            search.result = -ENOMEM;
    }
    swi_log_splitter_deinit(&splitter);
    if (!search.result && (!search.logs || swi_is_capture(search.rest.at, search.rest.count)))
        search.result = read_profile(reading, &search.rest, error);
    swi_vec_deinit(&search.rest);
    return search.result;
}

static int read_whole(struct reading *reading, struct swi_error *error)
{
    const struct swi_bytes *bytes = &reading->bytes;
    const char *foreign = foreign_kind(bytes);
    if (foreign)
        return swi_fail(error, -EINVAL, "%s", foreign);
    uint64_t limit = swi_is_capture(bytes->at, bytes->count) ? CAPTURE_BYTES_MAX : TEXT_BYTES_MAX;
    int result = reading->size > limit ? 0 : read_up_to(reading, limit + 1, error);
    if (result)
        return result;
    if (reading->size > limit || bytes->count > limit)
        return swi_fail(error, -EFBIG, "it is larger than %u GiB, the limit for its kind",
                        (unsigned)(limit >> 30));
    struct swi_cursor start = swi_cursor(bytes->at, bytes->count);
    return swi_take_literal(&start, SWI_CAPTURE_MAGIC) ? read_profile(reading, bytes, error)
                                                       : read_text(reading, error);
}

static int read_perfdata(struct reading *reading, struct swi_error *error)
{
    struct swi_profile *profile = add_input(reading);
    if (!profile)
        return -ENOMEM;
    last_input(reading)->is_perfdata = true;
    struct swi_perfdata_input stream = {.fd = reading->fd,
                                        .head = reading->bytes.at,
                                        .head_size = reading->bytes.count,
                                        .symbolizer = reading->debuginfo->symbolizer,
                                        .debug_dirs = reading->debuginfo->dirs,
                                        .debug_dir_count = reading->debuginfo->dir_count,
                                        .fetch = reading->debuginfo->servers.client ? fetch_binary
                                                                                    : NULL,
                                        .progress = follow_perfdata,
                                        .context = reading};
    int result = swi_read_perfdata(profile, &stream, error);
    return result == 0 && profile->out_of_memory ? -ENOMEM : result;
}

static int read_by_kind(struct reading *reading, struct swi_error *error)
{
    struct stat status;
    if (reading->fd < 0 || fstat(reading->fd, &status))
        return swi_fail(error, -EIO, "%s", strerror(errno));
    if (S_ISDIR(status.st_mode))
        return swi_fail(error, -EISDIR, "it is a directory; name the files in it");
    reading->size = S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    int result = read_up_to(reading, SWI_PERFDATA_MAGIC_BYTES, error);
    if (result)
        return result;
    if (!reading->bytes.count)
        return swi_fail(error, -ENODATA, "it is empty");
    if (swi_is_perfdata(reading->bytes.at, reading->bytes.count))
        return read_perfdata(reading, error);
    result = read_up_to(reading, READ_BYTES, error);
    return result ? result : read_whole(reading, error);
}

static void print_warnings(const struct swi_input *input)
{
    const struct swi_profile *profile = &input->profile;
    for (size_t i = 0; i < profile->notes.count; i++)
        if (strcmp(swi_profile_string(profile, profile->notes.at[i].key), "warning") == 0)
            swi_warn("%s: %s", input->name,
                     swi_profile_string(profile, profile->notes.at[i].value));
}

int swi_read_inputs(struct swi_inputs *inputs, const char *path, struct swi_debuginfo *debuginfo,
                    bool wants_lines)
{
    bool from_stdin = strcmp(path, "-") == 0;
    size_t first = inputs->list.count;
    struct reading reading = {.name = from_stdin ? "standard input" : path,
                              .inputs = inputs,
                              .debuginfo = debuginfo,
                              .wants_lines = wants_lines,
                              .next_progress_ns =
                                  isatty(STDERR_FILENO) ? swi_now() + SWI_SECOND / 2 : SWI_NEVER};
    reading.fd = from_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct swi_error error = {.text = "out of memory"};
    int result = read_by_kind(&reading, &error);
    if (reading.progress_shown)
        fputs("\r\033[K", stderr);
    if (!from_stdin && reading.fd >= 0)
        close(reading.fd);
    swi_vec_deinit(&reading.bytes);
    if (result)
        return swi_complain("%s: %s", reading.name, error.text);
    for (size_t i = first; i < inputs->list.count; i++)
        print_warnings(&inputs->list.at[i]);
    return SWI_EXIT_OK;
}

void swi_inputs_deinit(struct swi_inputs *inputs)
{
    for (size_t i = 0; i < inputs->list.count; i++)
        swi_profile_deinit(&inputs->list.at[i].profile);
    swi_vec_deinit(&inputs->list);
}
