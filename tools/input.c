/* Tells an input's kind and hands it to its reader. */
#include "tools/input.h"

#include "base/clock.h"
#include "report/capture/capture.h"
#include "report/framemap/framemap.h"
#include "tools/cli.h"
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
    struct swi_input *input;
    struct swi_debuginfo *ahead;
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
    swi_print(&out, "\rreading %.40s: %llu MB", reading->input->name,
              (unsigned long long)bytes / 1000000);
    if (reading->size)
        swi_print(&out, " (%.0f%%)", 100.0 * (double)bytes / (double)reading->size);
    swi_writer_flush(&out);
    reading->next_progress_ns = swi_now() + 100 * SWI_MS;
    reading->progress_shown = true;
}

static void follow_perfdata(void *context, uint64_t bytes)
{
    struct reading *reading = context;
    if (reading->ahead)
        swi_debuginfo_look_ahead(reading->ahead, &reading->input->profile);
    show_progress(reading, bytes);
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
        struct swi_writer out = swi_writer_to_bytes(&reading->bytes);
        swi_put(&out, block, (size_t)got);
        if (out.error)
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

static int read_whole(struct reading *reading, struct swi_profile *profile, struct swi_error *error)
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
    if (swi_is_capture(bytes->at, bytes->count))
        return swi_read_capture(profile, bytes->at, bytes->count, error);
    if (swi_is_framemap(bytes->at, bytes->count))
        return swi_read_framemap(profile, bytes->at, bytes->count, error);
    return swi_fail(error, -EINVAL, "it is not " KNOWN_KINDS);
}

static int read_by_kind(struct reading *reading, struct swi_input *input,
                        struct swi_symbolizer *symbolizer, struct swi_error *error)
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
    input->is_perfdata = swi_is_perfdata(reading->bytes.at, reading->bytes.count);
    if (input->is_perfdata) {
        struct swi_perfdata_input stream = {.fd = reading->fd,
                                            .head = reading->bytes.at,
                                            .head_size = reading->bytes.count,
                                            .symbolizer = symbolizer,
                                            .progress = follow_perfdata,
                                            .context = reading};
        return swi_read_perfdata(&input->profile, &stream, error);
    }
    result = read_up_to(reading, READ_BYTES, error);
    return result ? result : read_whole(reading, &input->profile, error);
}

static void print_warnings(const struct swi_input *input)
{
    const struct swi_profile *profile = &input->profile;
    for (size_t i = 0; i < profile->notes.count; i++)
        if (strcmp(swi_profile_string(profile, profile->notes.at[i].key), "warning") == 0)
            swi_warn("%s: %s", input->name,
                     swi_profile_string(profile, profile->notes.at[i].value));
}

int swi_read_input(struct swi_input *input, const char *path, struct swi_symbolizer *symbolizer,
                   struct swi_debuginfo *ahead)
{
    bool from_stdin = strcmp(path, "-") == 0;
    *input = (struct swi_input){.name = from_stdin ? "standard input" : path};
    if (swi_profile_init(&input->profile))
        return swi_complain("%s: out of memory", input->name);
    struct reading reading = {.input = input,
                              .ahead = ahead,
                              .next_progress_ns =
                                  isatty(STDERR_FILENO) ? swi_now() + SWI_SECOND / 2 : SWI_NEVER};
    reading.fd = from_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct swi_error error = {.text = "out of memory"};
    int result = read_by_kind(&reading, input, symbolizer, &error);
    if (reading.progress_shown)
        fputs("\r\033[K", stderr);
    if (!from_stdin && reading.fd >= 0)
        close(reading.fd);
    swi_vec_deinit(&reading.bytes);
    if (result || input->profile.out_of_memory)
        return swi_complain("%s: %s", input->name, error.text);
    print_warnings(input);
    return SWI_EXIT_OK;
}
