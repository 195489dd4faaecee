/* stackwatch report: reads, merges, names, chooses and writes. */
#include "fault/waits/lock_names.h"
#include "report/naming.h"
#include "table/script_frames.h"
#include "tools/cli.h"
#include "tools/commands/commands.h"
#include "tools/conclusions.h"
#include "tools/lines.h"
#include "tools/merge.h"
#include "tools/writers/formats.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char help[] =
    "Usage: stackwatch report FILE... [OPTION...]\n\n"
    "Reads captures, fault logs, frame maps and perf.data files (- is standard input), and\n"
    "writes them as one report. It starts with the faults, analysed again with the names at "
    "hand.\n\n"
    "Options:\n"
    "  -f, --format NAME    text, folded, json, framemap, html, pprof, perf, sentry, sqlite or\n"
    "                       trace (default: by the ending of OUT, else text)\n"
    "  -o, --output OUT     write to this file, which appears whole or not at all\n"
    "      --state NAME     only time that was cpu, runnable, blocked or stopped (default all)\n"
    "      --tid N          only this thread\n"
    "      --event NAME     only this event of a perf.data\n"
    "      --debug-dir DIR  look here first for binaries and debug files; may be repeated\n"
    "      --debuginfod     ask the servers in DEBUGINFOD_URLS for those that are missing\n"
    "      --inline         show inlined calls as frames (the default, but for folded stacks\n"
    "                       from perf.data)\n"
    "      --no-inline      show only real frames\n"
    "      --native         show the interpreter's C frames in place of Python frames\n"
    "      --short          in text, a frame is its short name, file and line (the default on a\n"
    "                       terminal)\n"
    "      --weight NAME    what a perf.data sample weighs: period (the default for text and\n"
    "                       html) or samples\n"
    "  -h, --help           show this help\n\n"
    "Examples:\n"
    "  stackwatch report stackwatch.capture\n"
    "  stackwatch report hang-*.log --debug-dir ./symbols -o hang.html\n"
    "  stackwatch report stackwatch.capture* --state cpu --format pprof -o cpu.pb.gz\n"
    "  perf record -g -o - ./app | stackwatch report - --format folded\n";

enum { STATE = 256, TID, EVENT, DEBUG_DIR, DEBUGINFOD, INLINE, NO_INLINE, NATIVE, SHORT, WEIGHT };

static const struct option options[] = {
    {"format", required_argument, NULL, 'f'},
    {"output", required_argument, NULL, 'o'},
    {"state", required_argument, NULL, STATE},
    {"tid", required_argument, NULL, TID},
    {"event", required_argument, NULL, EVENT},
    {"debug-dir", required_argument, NULL, DEBUG_DIR},
    {"debuginfod", no_argument, NULL, DEBUGINFOD},
    {"inline", no_argument, NULL, INLINE},
    {"no-inline", no_argument, NULL, NO_INLINE},
    {"native", no_argument, NULL, NATIVE},
    {"short", no_argument, NULL, SHORT},
    {"weight", required_argument, NULL, WEIGHT},
    {"help", no_argument, NULL, 'h'},
    {0},
};

struct request {
    char **paths;
    size_t path_count;
    const struct swi_output_format *format;
    const char *output;
    const char *event;
    struct swi_debuginfo debuginfo;
    int inlining; /* INLINE, NO_INLINE, or 0 for the format's default */
    bool native;
    bool is_short;
    const char *weight; /* NULL for the format's default */
    struct swi_filter filter;
};

static int take_state(struct request *request, const char *name)
{
    request->filter.states = 0;
    for (enum swi_state state = 0; state < SWI_STATE_COUNT; state++)
        if (strcmp(name, swi_state_name(state)) == 0)
            request->filter.states = 1U << state;
    if (request->filter.states || strcmp(name, "all") == 0)
        return SWI_EXIT_OK;
    return swi_usage_error("report",
                           "--state takes cpu, runnable, blocked, stopped or all, not '%s'", name);
}

static int take_option(struct request *request, int option, char **argv)
{
    long tid;
    switch (option) {
    case 'f':
        request->format = swi_format_named(optarg);
        return request->format
                   ? SWI_EXIT_OK
                   : swi_usage_error("report",
                                     "--format takes text, folded, json, framemap, html, pprof, "
                                     "perf, sentry, sqlite or trace, not '%s'",
                                     optarg);
    case 'o':
        request->output = optarg;
        return SWI_EXIT_OK;
    case STATE:
        return take_state(request, optarg);
    case TID:
        if (!swi_option_number("report", "--tid", optarg, 1, INT32_MAX, &tid))
            return SWI_EXIT_USAGE;
        request->filter.tid = (int32_t)tid;
        return SWI_EXIT_OK;
    case EVENT:
        request->event = optarg;
        return SWI_EXIT_OK;
    case DEBUG_DIR:
        return swi_debuginfo_add_dir(&request->debuginfo, "report", optarg);
    case DEBUGINFOD:
        swi_debuginfod_start(&request->debuginfo.servers);
        return SWI_EXIT_OK;
    case INLINE:
    case NO_INLINE:
        request->inlining = option;
        return SWI_EXIT_OK;
    case NATIVE:
        request->native = true;
        return SWI_EXIT_OK;
    case SHORT:
        request->is_short = true;
        return SWI_EXIT_OK;
    case WEIGHT:
        request->weight = optarg;
        return strcmp(optarg, "samples") == 0 || strcmp(optarg, "period") == 0
                   ? SWI_EXIT_OK
                   : swi_usage_error("report", "--weight takes samples or period, not '%s'",
                                     optarg);
    default:
        return swi_option_error(option, argv);
    }
}

static bool overwrites_an_input(const struct request *request)
{
    struct stat output;
    struct stat input;
    if (!request->output || stat(request->output, &output) || !S_ISREG(output.st_mode))
        return false;
    for (size_t i = 0; i < request->path_count; i++)
        if (!stat(request->paths[i], &input) && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            return true;
    return false;
}

/* Locks are named before the merge, after which one pid may stand for several processes. */
static int load(struct request *request, struct swi_debuginfo *debuginfo,
                struct swi_profile *profile)
{
    unsigned traits = request->format->traits;
    struct swi_inputs inputs = {0};
    int status = SWI_EXIT_OK;
    for (size_t i = 0; i < request->path_count && !status; i++)
        status = swi_read_inputs(&inputs, request->paths[i], debuginfo, traits & SWI_FORMAT_LINES);
    for (size_t i = 0; i < inputs.list.count && !status; i++) {
        struct swi_input *input = &inputs.list.at[i];
        if (input->is_perfdata && !request->inlining && traits & SWI_FORMAT_AS_PERF)
            request->inlining = NO_INLINE;
        if (traits & SWI_FORMAT_NAMES)
            swi_debuginfo_fetch_all(debuginfo, &input->profile);
        if (traits & SWI_FORMAT_LINES)
            swi_name_stored_locks(&input->profile, debuginfo->symbolizer);
    }
    if (!status && swi_merge_inputs(profile, inputs.list.at, inputs.list.count))
        status = swi_complain("out of memory");
    swi_inputs_deinit(&inputs);
    return status;
}

/* Whether two samples of one event differ in their periods. */
static bool periods_vary(const struct swi_profile *profile)
{
    uint64_t *periods = calloc(profile->events.count, sizeof *periods);
    bool vary = false;
    for (size_t i = 0; periods && !vary && i < profile->samples.count; i++) {
        const struct swi_sample *sample = &profile->samples.at[i];
        vary = periods[sample->event] && periods[sample->event] != sample->event_count;
        periods[sample->event] = sample->event_count;
    }
    free(periods);
    return vary;
}

static bool weighs_periods(const struct request *request, const struct swi_profile *profile)
{
    if (request->weight && !(request->format->traits & SWI_FORMAT_SHARES))
        return strcmp(request->weight, "period") == 0;
    return request->format->traits & SWI_FORMAT_SHARES && periods_vary(profile) &&
           (!request->weight || strcmp(request->weight, "period") == 0);
}

/* "cycles" also finds "cycles:u", where that is the only one. */
static int choose_event(struct request *request, const struct swi_profile *profile)
{
    char names[512];
    struct swi_writer list = swi_writer_to_buffer(names, sizeof names);
    size_t length = strlen(request->event);
    unsigned near_matches = 0;
    for (uint32_t id = 1; id < profile->events.count; id++) {
        const char *name = swi_profile_string(profile, profile->events.at[id].name);
        swi_print(&list, "%s%s", id > 1 ? ", " : "", name);
        if (strncmp(name, request->event, length) != 0 || (name[length] && name[length] != ':'))
            continue;
        request->filter.event = id;
        if (!name[length])
            return SWI_EXIT_OK;
        near_matches++;
    }
    if (near_matches == 1)
        return SWI_EXIT_OK;
    return swi_complain("%s: no event is named '%s'; it has: %s",
                        request->path_count > 1 ? "the input" : request->paths[0], request->event,
                        names);
}

/* Says so if the choice holds nothing, or unlike things. */
static void review_choice(const struct request *request, struct swi_profile *profile)
{
    uint32_t first = 0;
    bool any = false;
    struct swi_sample sample;
    for (size_t i = 0; i < profile->samples.count; i++) {
        if (!swi_filter_sample(profile, &request->filter, i, &sample))
            continue;
        if (any && sample.event != first && !(request->format->traits & SWI_FORMAT_EVENTS_APART)) {
            char text[400];
            swi_format(text, sizeof text,
                       "samples of unlike events are summed, among them %.100s and %.100s; "
                       "--event NAME picks one",
                       swi_profile_string(profile, profile->events.at[first].name),
                       swi_profile_string(profile, profile->events.at[sample.event].name));
            swi_warn_in_profile(profile, text);
            return;
        }
        first = sample.event;
        any = true;
    }
    if (!any && (profile->samples.count || !profile->faults.records.count))
        swi_warn("%s", profile->samples.count ? "no sample matches the options"
                                              : "the input holds no samples");
}

static int name_frames(const struct request *request, struct swi_debuginfo *debuginfo,
                       struct swi_profile *profile)
{
    unsigned traits = request->format->traits;
    bool inlined = request->inlining != NO_INLINE;
    if (!(traits & SWI_FORMAT_NAMES))
        return SWI_EXIT_OK;
    if (swi_name_frames(profile, debuginfo->symbolizer, NULL) ||
        ((inlined || traits & SWI_FORMAT_LINES) &&
         swi_add_source_lines(profile, debuginfo, inlined)) ||
        swi_renew_conclusions(profile))
        return swi_complain("out of memory");
    return SWI_EXIT_OK;
}

static int write_view(const struct request *request, struct swi_profile *profile,
                      struct swi_writer *out)
{
    struct swi_output_format format = *request->format;
    struct swi_error error = {.text = "out of memory"};
    struct swi_profile_view view = {0};
    if (format.write == swi_write_text && (request->is_short || isatty(out->fd)))
        format.write = swi_write_short_text;
    int result = request->native ? swi_drop_script_frames(profile) : 0;
    if (!result)
        result = swi_write_format(
            &format, out,
            format.traits & SWI_FORMAT_UNFOLDED ? profile : swi_fold_vm_frames(&view, profile),
            &request->filter, &error);
    swi_profile_view_deinit(&view);
    return result ? swi_complain("cannot write %s: %s", format.name, error.text) : SWI_EXIT_OK;
}

static int produce(struct request *request, struct swi_writer *out)
{
    struct swi_debuginfo *debuginfo = &request->debuginfo;
    if (swi_debuginfo_start(debuginfo))
        return swi_complain("out of memory");
    struct swi_profile profile = {0};
    int status = load(request, debuginfo, &profile);
    if (!status && request->event)
        status = choose_event(request, &profile);
    if (!status) {
        review_choice(request, &profile);
        request->filter.by_period = weighs_periods(request, &profile);
        status = name_frames(request, debuginfo, &profile);
    }
    swi_debuginfo_deinit(debuginfo);
    if (!status)
        status = write_view(request, &profile, out);
    swi_profile_deinit(&profile);
    return status;
}

/* The output is opened first, so that a bad path costs no long read. */
static int report(struct request *request)
{
    struct swi_output output;
    if (overwrites_an_input(request))
        return swi_usage_error("report", "%s is an input; give -o another name", request->output);
    int status = swi_output_open(&output, request->output);
    if (status)
        return status;
    if (request->format->traits & SWI_FORMAT_BINARY && isatty(output.writer.fd))
        status = swi_usage_error("report", "%s is a binary format; give -o FILE, or a pipe",
                                 request->format->name);
    else
        status = produce(request, &output.writer);
    return swi_output_close(&output, status);
}

int swi_command_report(int argc, char **argv)
{
    struct request request = {0};
    for (int option; (option = getopt_long(argc, argv, ":f:o:h", options, NULL)) != -1;) {
        if (option == 'h')
            return swi_show(help);
        int status = take_option(&request, option, argv);
        if (status)
            return status;
    }
    if (optind == argc)
        return swi_usage_error("report", "no file to read");
    request.paths = argv + optind;
    request.path_count = (size_t)(argc - optind);
    if (!request.format)
        request.format = swi_format_for_path(request.output);
    return report(&request);
}
