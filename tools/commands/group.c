/* stackwatch group: sorts fault logs into causes. It holds one log at a time, so to name frames it
 * reads them twice: for the addresses that need names, and then with those names. */
#include "base/sys.h"
#include "fault/text/log_text.h"
#include "report/text/words.h"
#include "tools/causes.h"
#include "tools/cli.h"
#include "tools/commands/commands.h"
#include "tools/conclusions.h"
#include "tools/faults.h"
#include "tools/logs/log_lines.h"
#include "tools/logs/log_reader.h"
#include "tools/logs/splitter.h"
#include "tools/name_table.h"

#include <elf.h>
#include <ftw.h>
#include <getopt.h>
#include <sys/stat.h>

enum { BLOCK_BYTES = 1 << 20, OPEN_DIRS = 32, TIME_BYTES = 64 };
enum { DEBUG_DIR = 256, DEBUGINFOD, BY, JSON };

static const char help[] =
    "Usage: stackwatch group [OPTION...] DIR...\n\n"
    "Sorts the fault logs in these folders, and below them, into causes, most frequent first.\n"
    "Logs have one cause if their signatures are equal: the kind of fault and the innermost\n"
    "functions, which stay the same across processes, hosts and builds. Files may be given too.\n\n"
    "Options:\n"
    "      --debug-dir DIR  name the frames first, from the debug files here; may be repeated\n"
    "      --debuginfod     name them first, and ask the servers in DEBUGINFOD_URLS for files\n"
    "      --by NOTE        split each count by the values of this note\n"
    "      --json           write JSON\n"
    "  -h, --help           show this help\n\n"
    "Examples:\n"
    "  stackwatch group /srv/fault-logs/*/\n"
    "  stackwatch group --debug-dir ./symbols --by version /srv/fault-logs\n";

static const struct option options[] = {
    {"debug-dir", required_argument, NULL, DEBUG_DIR},
    {"debuginfod", no_argument, NULL, DEBUGINFOD},
    {"by", required_argument, NULL, BY},
    {"json", no_argument, NULL, JSON},
    {"help", no_argument, NULL, 'h'},
    {0},
};

/* nftw() passes no context. */
static struct {
    bool names_frames, as_json;
    struct swi_debuginfo debuginfo;
    struct swi_name_table names;
    struct swi_log_splitter splitter;
    struct swi_causes causes;
    bool is_counting; /* false on the first of two walks, which says nothing */
    const char *path; /* of the file being read */
    size_t others;    /* files without a log */
    size_t unnamed;   /* logs whose signatures still hold offsets */
    bool out_of_memory;
    int status;
} grouping;

static void complain(const char *path, const char *cause)
{
    if (grouping.is_counting)
        grouping.status = swi_complain("%s: %s", path, cause);
}

/* Deinit the profile after either result. */
static bool read_log(struct swi_profile *profile, struct swi_cursor text)
{
    struct swi_error error = {.text = "out of memory"};
    bool is_read = swi_profile_init(profile) == 0 && swi_read_log(profile, text, &error) == 0;
    if (!is_read)
        complain(grouping.path, error.text);
    return is_read;
}

static const char *copy_field(struct swi_log_lines lines, const char *label, char *buffer,
                              size_t size)
{
    struct swi_cursor field = swi_log_field(lines, label);
    struct swi_writer out = swi_writer_to_buffer(buffer, size);
    size_t length = swi_cursor_left(&field);
    swi_put(&out, swi_take(&field, length), length);
    return buffer;
}

/* The strings that it gives `log` are the profile's. */
static void analyse(struct swi_profile *profile, struct swi_occurrence *log)
{
    if (grouping.names_frames) {
        if (swi_name_table_apply(&grouping.names, profile) || swi_renew_conclusions(profile)) {
            grouping.out_of_memory = true;
            return;
        }
        log->verdict = swi_profile_note(profile, "verdict");
        log->signature = swi_profile_note(profile, "signature");
    }
    for (size_t i = 0; grouping.causes.note && !log->value && i < profile->faults.records.count;
         i++)
        log->value = swi_fault_note(profile, &profile->faults.records.at[i], grouping.causes.note);
}

static void count_log(struct swi_cursor text)
{
    char verdict[SWI_VERDICT_BYTES];
    char signature[SWI_SIGNATURE_BYTES];
    char time[TIME_BYTES];
    struct swi_log_lines lines = swi_log_lines(text);
    struct swi_occurrence log = {
        .verdict = copy_field(lines, SWI_LOG_VERDICT, verdict, sizeof verdict),
        .signature = copy_field(lines, SWI_LOG_SIGNATURE, signature, sizeof signature),
        .time = copy_field(lines, SWI_LOG_TIME, time, sizeof time),
        .path = grouping.path};
    struct swi_profile profile = {0};
    if ((grouping.names_frames || grouping.causes.note) && read_log(&profile, text))
        analyse(&profile, &log);
    grouping.unnamed += strstr(log.signature, "+0x") != NULL;
    grouping.out_of_memory |= *log.signature && !swi_causes_add(&grouping.causes, &log);
    swi_profile_deinit(&profile);
}

static void take_text(void *context, struct swi_cursor text, bool is_log)
{
    struct swi_profile profile = {0};
    (void)context;
    if (is_log && grouping.is_counting)
        count_log(text);
    else if (is_log && read_log(&profile, text))
        grouping.out_of_memory |= swi_name_table_add(&grouping.names, &profile) != 0;
    swi_profile_deinit(&profile);
}

/* Cores and programs lie among logs, and are large. */
static long split_file(int fd)
{
    static char block[BLOCK_BYTES];
    for (uint64_t offset = 0;; offset += sizeof block) {
        long got = swi_pread(fd, block, sizeof block, offset);
        bool is_elf = !offset && got >= SELFMAG && memcmp(block, ELFMAG, SELFMAG) == 0;
        size_t size = got < 0 || is_elf ? 0 : (size_t)got;
        grouping.out_of_memory |=
            swi_split_logs(&grouping.splitter, block, size, size < sizeof block) != 0;
        if (size < sizeof block)
            return got;
    }
}

static void read_file(const char *path)
{
    size_t before = grouping.causes.logs;
    grouping.path = path;
    int fd = swi_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
    long result = fd < 0 ? fd : split_file(fd);
    swi_close(&fd);
    if (result < 0)
        complain(path, swi_strerror((int)result));
    else
        grouping.others += grouping.is_counting && grouping.causes.logs == before;
}

static int visit(const char *path, const struct stat *info, int type, struct FTW *place)
{
    /* Hidden files include the drafts of logs that are being written. */
    bool hidden = place->level && path[place->base] == '.';
    if (type == FTW_DNR || type == FTW_NS)
        complain(path, "permission denied");
    else if (type == FTW_F && S_ISREG(info->st_mode) && !hidden)
        read_file(path);
    return grouping.out_of_memory;
}

static void walk(char **paths, int count)
{
    for (int i = 0; i < count && !grouping.out_of_memory; i++)
        if (nftw(paths[i], visit, OPEN_DIRS, 0) < 0)
            complain(paths[i], swi_strerror(errno));
}

static int print_causes(void)
{
    static struct swi_output output;
    if (grouping.others)
        swi_warn("left out %zu file%s with no fault log", grouping.others,
                 swi_plural(grouping.others));
    if (grouping.unnamed)
        swi_warn("the signature of %zu log%s holds offsets, which differ between builds; %s",
                 grouping.unnamed, swi_plural(grouping.unnamed),
                 grouping.names_frames ? "not all debug files were found"
                                       : "--debug-dir names them");
    if (swi_output_open(&output, NULL) != SWI_EXIT_OK)
        return SWI_EXIT_FAILURE;
    swi_causes_write(&output.writer, &grouping.causes, grouping.as_json);
    return swi_output_close(&output, SWI_EXIT_OK);
}

static int group(char **paths, int count)
{
    grouping.splitter.sink = take_text;
    if (grouping.names_frames) {
        walk(paths, count);
        grouping.out_of_memory = grouping.out_of_memory ||
                                 swi_debuginfo_start(&grouping.debuginfo) ||
                                 swi_name_table_look_up(&grouping.names, &grouping.debuginfo);
    }
    grouping.is_counting = true;
    walk(paths, count);
    if (grouping.out_of_memory)
        return swi_complain("out of memory");
    if (!grouping.causes.logs)
        return grouping.status ? grouping.status
                               : swi_complain("%s: no fault logs are there", paths[0]);
    int status = print_causes();
    return status ? status : grouping.status;
}

static int take_option(int option, char **argv)
{
    switch (option) {
    case DEBUG_DIR:
        grouping.names_frames = true;
        return swi_debuginfo_add_dir(&grouping.debuginfo, "group", optarg);
    case DEBUGINFOD:
        grouping.names_frames = true;
        swi_debuginfod_start(&grouping.debuginfo.servers);
        return SWI_EXIT_OK;
    case BY:
        grouping.causes.note = optarg;
        return SWI_EXIT_OK;
    case JSON:
        grouping.as_json = true;
        return SWI_EXIT_OK;
    default:
        return swi_option_error(option, argv);
    }
}

int swi_command_group(int argc, char **argv)
{
    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option == 'h')
            return swi_show(help);
        int status = take_option(option, argv);
        if (status)
            return status;
    }
    if (optind == argc)
        return swi_usage_error("group", "give at least one DIR");
    int status = group(argv + optind, argc - optind);
    swi_causes_deinit(&grouping.causes);
    swi_log_splitter_deinit(&grouping.splitter);
    swi_name_table_deinit(&grouping.names);
    swi_debuginfo_deinit(&grouping.debuginfo);
    return status;
}
