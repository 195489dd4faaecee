/* stackwatch syscalls: runs a program, and says which system calls took its time. */
#include "tools/commands/commands.h"
#include "tools/commands/launch.h"
#include "tools/commands/syscalls/methods.h"

#include <getopt.h>
#include <unistd.h>

static const char help[] =
    "Usage: stackwatch syscalls [OPTION...] -- CMD [ARG...]\n\n"
    "Runs CMD and its children, then prints calls, errors and times by system call, and the\n"
    "slowest calls with their stacks. CMD keeps its input, output, signals and exit status.\n"
    "Without privilege, the times are sampled and the counts are unknown.\n\n"
    "Options:\n"
    "  -e, --calls NAME,...  only these calls; 'stackwatch list syscalls' gives the names\n"
    "      --slowest N       how many slow calls to show, 0 to 100 (default 5)\n"
    "      --json            write JSON\n"
    "  -o, --output OUT      write there instead of to standard error\n"
    "  -h, --help            show this help\n\n"
    "Examples:\n"
    "  stackwatch syscalls -- tar cf backup.tar src\n"
    "  stackwatch syscalls -e fsync,fdatasync --json -o sync.json -- ./server\n";

enum { JSON = 256, SLOWEST };

struct request {
    struct swi_syscall_set calls;
    bool filtered;
    bool json;
    const char *output;
    long slowest;
};

/* strace's "-e trace=read,write" is taken too. */
static int choose_calls(struct request *request, char *list)
{
    request->filtered = true;
    if (swi_starts_with(list, "trace="))
        list += strlen("trace=");
    for (const char *name; (name = strsep(&list, ","));) {
        int number = swi_syscall_number(name);
        if (number < 0)
            return swi_usage_error(
                "syscalls", "there is no system call '%s' in 'stackwatch list syscalls'", name);
        request->calls.has[number] = true;
    }
    return SWI_EXIT_OK;
}

static int take_option(struct request *request, int option, char **argv)
{
    switch (option) {
    case 'e':
        return choose_calls(request, optarg);
    case 'o':
        request->output = optarg;
        return SWI_EXIT_OK;
    case JSON:
        request->json = true;
        return SWI_EXIT_OK;
    case SLOWEST:
        return swi_option_number("syscalls", "--slowest", optarg, 0, SWI_SLOWEST_MAX,
                                 &request->slowest)
                   ? SWI_EXIT_OK
                   : SWI_EXIT_USAGE;
    default:
        return swi_option_error(option, argv);
    }
}

static int measure(const struct request *request, struct swi_child *child, struct swi_writer *out)
{
    static struct swi_syscall_sums sums;
    const struct swi_syscall_set *calls = request->filtered ? &request->calls : NULL;
    sums.slow_wanted = (size_t)request->slowest;
    swi_child_prepare(child);
    int status = swi_profile_init(&sums.profile) ? swi_complain("out of memory")
                                                 : swi_trace_child(child, calls, &sums);
    if (!status && sums.sampled)
        status = swi_sample_child(child, calls, &sums);
    if (!status && sums.sampled && request->output)
        swi_say("the times are sampled and the counts are unknown: %s", sums.why_sampled);
    if (!status)
        (request->json ? swi_write_sums_json : swi_write_sums_text)(out, &sums);
    swi_sums_deinit(&sums);
    return status;
}

/* The output is opened first, so that a bad path costs no run. */
static int run(const struct request *request, char **argv)
{
    static struct swi_output output;
    char path[PATH_MAX];
    struct swi_child child = {.path = path, .argv = argv};
    output.writer = swi_writer_to_fd(STDERR_FILENO, output.buffer, sizeof output.buffer);
    int status = swi_find_program(argv[0], path);
    if (status || (request->output && (status = swi_output_open(&output, request->output))))
        return status;
    status = measure(request, &child, &output.writer);
    if (!request->output)
        swi_writer_flush(&output.writer);
    else if (swi_output_close(&output, status) && !child.status)
        status = SWI_EXIT_FAILURE;
    return status ? status : swi_child_end_alike(&child);
}

int swi_command_syscalls(int argc, char **argv)
{
    static const struct option options[] = {
        {"calls", required_argument, NULL, 'e'},  {"slowest", required_argument, NULL, SLOWEST},
        {"output", required_argument, NULL, 'o'}, {"json", no_argument, NULL, JSON},
        {"help", no_argument, NULL, 'h'},         {0},
    };
    struct request request = {.slowest = 5};
    for (int option; (option = getopt_long(argc, argv, "+:e:o:h", options, NULL)) != -1;) {
        if (option == 'h')
            return swi_show(help);
        int status = take_option(&request, option, argv);
        if (status)
            return status;
    }
    if (optind == argc)
        return swi_usage_error("syscalls", "no program to run");
    return run(&request, argv + optind);
}
