/* stackwatch group: sorts fault logs into causes, by the signature in each. */
#include "base/sort.h"
#include "base/sys.h"
#include "fault/text/log_text.h"
#include "report/input.h"
#include "report/text/words.h"
#include "tools/cli.h"
#include "tools/commands/commands.h"

#include <ftw.h>
#include <getopt.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A log starts within this much of its file; what is past it is not read. */
enum { HEAD_BYTES = 256 << 10, OPEN_DIRS = 32 };

static const char help[] =
    "Usage: stackwatch group DIR...\n\n"
    "Sorts the fault logs in these folders, and below them, into causes, most frequent first. "
    "Logs\n"
    "have one cause if their signatures are equal: the kind of fault and the innermost functions,\n"
    "which stay the same across processes, hosts and builds. Files may be given too.\n\n"
    "Example:\n"
    "  stackwatch group /srv/fault-logs/*/\n";

struct cause {
    size_t count;
    uint32_t signature; /* these are strings */
    uint32_t first_time;
    uint32_t last_time;
    uint32_t last_path;
    uint32_t last_verdict;
};

/* nftw() passes no context. */
static struct {
    struct swi_profile strings;
    SWI_VEC(struct cause) causes; /* by the id of their signature */
    size_t logs;
    size_t others;
    int status;
} sorting;

static const char *text_of(uint32_t id)
{
    return swi_profile_string(&sorting.strings, id);
}

/* The value of the next line if that has this label, after whatever a log collector has put first.
 */
static uint32_t take_field(struct swi_cursor *text, const char *label)
{
    struct swi_cursor line = swi_take_line(text);
    size_t at = swi_find(&line, label);
    if (at == SIZE_MAX)
        return 0;
    swi_take(&line, at + strlen(label));
    size_t size = swi_cursor_left(&line);
    const char *value = swi_take(&line, size);
    while (size && (value[size - 1] == ' ' || value[size - 1] == '\t'))
        size--;
    return swi_profile_add_text(&sorting.strings, value, size);
}

static bool count_log(struct swi_cursor *text, const char *path)
{
    uint32_t verdict = take_field(text, SWI_LOG_VERDICT);
    uint32_t signature = take_field(text, SWI_LOG_SIGNATURE);
    uint32_t time = take_field(text, SWI_LOG_TIME);
    if (!signature || (signature >= sorting.causes.count &&
                       !swi_vec_grow(&sorting.causes, signature + 1 - sorting.causes.count)))
        return false;
    struct cause *cause = &sorting.causes.at[signature];
    cause->signature = signature;
    if (!cause->count++ || strcmp(text_of(time), text_of(cause->first_time)) < 0)
        cause->first_time = time;
    if (strcmp(text_of(time), text_of(cause->last_time)) >= 0) {
        cause->last_time = time;
        cause->last_verdict = verdict;
        cause->last_path = swi_profile_add_string(&sorting.strings, path);
    }
    return true;
}

static void read_file(const char *path)
{
    static char head[HEAD_BYTES];
    int fd = swi_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
    long size = fd < 0 ? fd : swi_pread(fd, head, sizeof head, 0);
    swi_close(&fd);
    if (size < 0) {
        sorting.status = swi_complain("%s: %s", path, swi_strerror((int)size));
        return;
    }
    struct swi_bytes storage = {0};
    struct swi_cursor text = swi_plain_text(head, (size_t)size, &storage);
    size_t before = sorting.logs;
    for (size_t at; (at = swi_find(&text, SWI_LOG_TITLE)) != SIZE_MAX;) {
        swi_take(&text, at);
        swi_take_line(&text);
        sorting.logs += count_log(&text, path);
    }
    sorting.others += sorting.logs == before;
    swi_vec_deinit(&storage);
}

static int visit(const char *path, const struct stat *info, int type, struct FTW *place)
{
    /* Hidden files include the drafts of logs that are being written. */
    bool hidden = place->level && path[place->base] == '.';
    if (type == FTW_DNR || type == FTW_NS)
        sorting.status = swi_complain("%s: permission denied", path);
    else if (type == FTW_F && S_ISREG(info->st_mode) && !hidden)
        read_file(path);
    return 0;
}

static int by_count(const void *left, const void *right, void *context)
{
    const struct cause *a = left;
    const struct cause *b = right;
    (void)context;
    return a->count != b->count ? SWI_ORDER(b->count, a->count)
                                : strcmp(text_of(a->signature), text_of(b->signature));
}

static int print_causes(void)
{
    const struct cause *causes = sorting.causes.at;
    swi_sort(sorting.causes.at, sorting.causes.count, sizeof *causes, by_count, NULL);
    size_t count = 0;
    while (count < sorting.causes.count && causes[count].count)
        count++;
    static struct swi_output output;
    if (swi_output_open(&output, NULL) != SWI_EXIT_OK)
        return SWI_EXIT_FAILURE;
    struct swi_writer *out = &output.writer;
    swi_print(out, "%zu log%s, %zu cause%s\n", sorting.logs, swi_plural(sorting.logs), count,
              swi_plural(count));
    for (const struct cause *cause = causes; cause < causes + count; cause++) {
        swi_print(out, "\n%6zu  %s\n", cause->count, text_of(cause->signature));
        if (cause->count > 1)
            swi_print(out, "        first:   %s\n", text_of(cause->first_time));
        swi_print(out, "        latest:  %s, in %s\n        verdict: %s\n",
                  text_of(cause->last_time), text_of(cause->last_path),
                  text_of(cause->last_verdict));
    }
    return swi_output_commit(&output);
}

static int group(char **paths, int count)
{
    if (swi_profile_init(&sorting.strings) < 0)
        return swi_complain("out of memory");
    for (int i = 0; i < count; i++)
        if (nftw(paths[i], visit, OPEN_DIRS, 0) != 0)
            sorting.status = swi_complain("%s: %s", paths[i], swi_strerror(errno));
    if (sorting.strings.out_of_memory)
        return swi_complain("out of memory");
    if (!sorting.logs)
        return sorting.status ? sorting.status
                              : swi_complain("%s: no fault logs are there", paths[0]);
    if (sorting.others)
        swi_warn("left out %zu file%s with no fault log in the first %d KiB", sorting.others,
                 swi_plural(sorting.others), HEAD_BYTES >> 10);
    int status = print_causes();
    return status ? status : sorting.status;
}

int swi_command_group(int argc, char **argv)
{
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    int option = getopt_long(argc, argv, ":h", options, NULL);
    if (option != -1)
        return option == 'h' ? swi_show(help) : swi_option_error(option, argv);
    if (optind == argc)
        return swi_usage_error("group", "give at least one DIR");
    return group(argv + optind, argc - optind);
}
