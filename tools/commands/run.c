/* stackwatch run: sets the preload library's variables, then becomes the program. With no process
 * in between, its stdio, signals and exit status are its own. */
#include "api/public.h"
#include "base/size.h"
#include "process/dump_signal_names.h"
#include "process/stderr.h"
#include "runtime/capture_claim.h"
#include "tools/commands/commands.h"
#include "tools/commands/launch.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_CAPTURE "stackwatch.capture"
#define DEFAULT_BOUND "256M"

static const char help[] =
    "Usage: stackwatch run [OPTION...] -- CMD [ARG...]\n\n"
    "Runs CMD, records what all its threads do, and writes a log if it crashes or hangs.\n"
    "CMD keeps its input, output, signals and exit status.\n\n"
    "Options:\n"
    "  -o, --output CAPTURE      where the run is recorded (default " DEFAULT_CAPTURE ");\n"
    "                            child processes write CAPTURE.PID; /dev/null records nothing\n"
    "      --max-capture SIZE    keep only the newest history that fits: 128K, 64M, 2G or none\n"
    "                            (default " DEFAULT_BOUND ", and none with -o)\n"
    "      --freq HZ             samples a second for each thread, 1 to 10000 (default 100)\n"
    "      --cpu-budget MS       CPU time a second for looking at blocked threads (default 5)\n"
    "      --engine NAME         what samples running threads: auto (default), perf or timer\n"
    "      --fault-dir DIR       where hang, crash and dump logs go (default .)\n"
    "      --hang-after MS       log a hang when a thread is stuck for this long\n"
    "      --hang-threads NAMES  the threads to watch for that: name patterns, comma-separated\n"
    "      --dump-on SIGNALS     write a dump before these signals take effect, as in TERM,QUIT\n"
    "      --fault-syscalls      add the latest system calls to fault logs\n"
    "      --no-crash-messages   leave the text of assertions and exceptions out of crash logs\n"
    "      --no-python           do not read Python frames\n"
    "  -h, --help                show this help\n\n"
    "Examples:\n"
    "  stackwatch run -- xz -T2 -k big.tar\n"
    "  stackwatch run -o build.capture --freq 1000 -- python3 build.py\n"
    "  stackwatch run --hang-after 2000 --fault-dir /var/log/app -- ./server\n";

enum {
    FREQ = 256,
    MAX_CAPTURE,
    CPU_BUDGET,
    ENGINE,
    FAULT_DIR,
    HANG_AFTER,
    HANG_THREADS,
    DUMP_ON,
    FAULT_SYSCALLS,
    NO_CRASH_MESSAGES,
    NO_PYTHON
};
enum { FREQ_MAX_HZ = 10000 };

static const struct option options[] = {
    {"output", required_argument, NULL, 'o'},
    {"max-capture", required_argument, NULL, MAX_CAPTURE},
    {"freq", required_argument, NULL, FREQ},
    {"cpu-budget", required_argument, NULL, CPU_BUDGET},
    {"engine", required_argument, NULL, ENGINE},
    {"fault-dir", required_argument, NULL, FAULT_DIR},
    {"hang-after", required_argument, NULL, HANG_AFTER},
    {"hang-threads", required_argument, NULL, HANG_THREADS},
    {"dump-on", required_argument, NULL, DUMP_ON},
    {"fault-syscalls", no_argument, NULL, FAULT_SYSCALLS},
    {"no-crash-messages", no_argument, NULL, NO_CRASH_MESSAGES},
    {"no-python", no_argument, NULL, NO_PYTHON},
    {"help", no_argument, NULL, 'h'},
    {0},
};

/* Unlike swi_warn(), it lets the program start though stderr is stuck or has no reader. */
static SWI_PRINTF(1, 2) void warn(const char *format, ...)
{
    char line[4096];
    struct swi_writer out = swi_writer_to_buffer(line, sizeof line);
    va_list args;
    va_start(args, format);
    swi_put_string(&out, "stackwatch: warning: ");
    swi_vprint(&out, format, args);
    va_end(args);
    line[out.used] = '\n';
    swi_stderr_say(line, out.used + 1);
}

static int set_variable(const char *name, const char *value)
{
    return setenv(name, value, 1) ? swi_complain("out of memory") : SWI_EXIT_OK;
}

static int set_number(const char *name, long value)
{
    char text[24];
    return set_variable(name, swi_format(text, sizeof text, "%ld", value));
}

static int pass_number(const char *name, const char *option, long most)
{
    long value;
    return swi_option_number("run", option, optarg, 1, most, &value) ? set_number(name, value)
                                                                     : SWI_EXIT_USAGE;
}

/* Handles the options that only become a variable. */
static int pass_option(int option, char **argv)
{
    switch (option) {
    case MAX_CAPTURE:
        if (!swi_parse_size(optarg, SWI_CAPTURE_BOUND_MIN, &(uint64_t){0}))
            return swi_usage_error(
                "run", "--max-capture takes none, or a size from 4K up such as 64M, not '%s'",
                optarg);
        return set_variable("STACKWATCH_MAX_CAPTURE", optarg);
    case FREQ:
        return pass_number("STACKWATCH_FREQ", "--freq", FREQ_MAX_HZ);
    case CPU_BUDGET:
        return pass_number("STACKWATCH_CPU_BUDGET", "--cpu-budget", 1000);
    case HANG_AFTER:
        return pass_number("STACKWATCH_HANG_AFTER", "--hang-after", INT_MAX);
    case ENGINE:
        if (strcmp(optarg, "auto") != 0 && strcmp(optarg, "perf") != 0 &&
            strcmp(optarg, "timer") != 0)
            return swi_usage_error("run", "--engine takes auto, perf or timer, not '%s'", optarg);
        return set_variable("STACKWATCH_ENGINE", optarg);
    case FAULT_DIR:
        return set_variable("STACKWATCH_FAULT_DIR", optarg);
    case HANG_THREADS:
        return set_variable("STACKWATCH_HANG_THREADS", optarg);
    case NO_CRASH_MESSAGES:
        return set_variable("STACKWATCH_NO_CRASH_MESSAGES", "1");
    case NO_PYTHON:
        return set_variable("STACKWATCH_NO_PYTHON", "1");
    case DUMP_ON:
        if (!swi_parse_dump_signals(optarg))
            return swi_usage_error("run",
                                   "--dump-on takes some of " SWI_DUMP_SIGNAL_NAMES
                                   ", with commas between, not '%s'",
                                   optarg);
        return set_variable("STACKWATCH_DUMP_ON", optarg);
    case FAULT_SYSCALLS:
        return set_variable("STACKWATCH_FAULT_SYSCALLS", "1");
    default:
        return swi_option_error(option, argv);
    }
}

/* The default bound of a run that we are inside of is not one that the user has given. */
static void forget_inherited_default(void)
{
    const char *text = getenv("STACKWATCH_MAX_CAPTURE");
    if (getenv("STACKWATCH_PID") && text && strcmp(text, DEFAULT_BOUND) == 0)
        unsetenv("STACKWATCH_MAX_CAPTURE");
}

/* The default file is always bounded, unless the user has said "none". */
static uint64_t choose_bound(bool is_default)
{
    const char *text = getenv("STACKWATCH_MAX_CAPTURE");
    uint64_t bytes = 0;
    if (text && swi_parse_size(text, SWI_CAPTURE_BOUND_MIN, &bytes))
        return bytes;
    if (text && *text)
        warn("STACKWATCH_MAX_CAPTURE is ignored, since it is no size from 4K up: %s", text);
    unsetenv("STACKWATCH_MAX_CAPTURE");
    if (is_default && setenv("STACKWATCH_MAX_CAPTURE", DEFAULT_BOUND, 1) == 0)
        swi_parse_size(DEFAULT_BOUND, 0, &bytes);
    return bytes;
}

/* Leaves a private file that names this process as its writer, at `path` or at another that it
 * puts there. Returns NULL, or why it cannot. */
static const char *create_capture(char path[PATH_MAX], uint64_t max_bytes)
{
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        if (S_ISLNK(status.st_mode))
            return "it is a symbolic link";
        return S_ISDIR(status.st_mode) ? "it is a directory" : "it is not a regular file";
    }
    char notices[SWI_NOTICES_BYTES];
    struct swi_capture_file file = {.fd = -1};
    struct swi_claim claim = {path, SWI_CLAIM_RECREATE, max_bytes,
                              swi_writer_to_buffer(notices, sizeof notices)};
    /* Under a limit on the size of files, a write would end us by SIGXFSZ. */
    uint64_t mask = swi_mask_signals(SIG_BLOCK, swi_signal_bit(SIGXFSZ));
    uint64_t pending = swi_pending_signals();
    int result = swi_claim_capture(&file, &claim);
    swi_drop_write_signals(pending);
    swi_mask_signals(SIG_SETMASK, mask);
    swi_close(&file.fd);
    if (notices[0])
        swi_stderr_say(notices, strlen(notices));
    return result < 0 ? strerror(-result) : NULL;
}

/* `chosen` is NULL for the default, whose failure must not keep a service from starting. */
static int set_up_capture(const char *chosen)
{
    char path[PATH_MAX];
    unsetenv("STACKWATCH_OUTPUT");
    if (chosen && strcmp(chosen, "/dev/null") == 0)
        return SWI_EXIT_OK;
    int code = swi_absolute_path(path, sizeof path, chosen ? chosen : DEFAULT_CAPTURE);
    const char *failure = code ? strerror(-code) : create_capture(path, choose_bound(!chosen));
    if (!failure)
        return set_variable("STACKWATCH_OUTPUT", path);
    if (chosen)
        return swi_complain("cannot write %s: %s", chosen, failure);
    warn("cannot write " DEFAULT_CAPTURE ": %s; running without a capture (-o names another)",
         failure);
    return SWI_EXIT_OK;
}

/* The path is made absolute because the program may change its directory. */
static int set_up_fault_dir(void)
{
    char path[PATH_MAX];
    const char *chosen = getenv("STACKWATCH_FAULT_DIR");
    if (!chosen || !*chosen)
        return getcwd(path, sizeof path) ? set_variable("STACKWATCH_FAULT_DIR", path) : SWI_EXIT_OK;
    int code = swi_absolute_path(path, sizeof path, chosen);
    if (code)
        return swi_complain("%s: %s", chosen, strerror(-code));
    struct stat status;
    mkdir(path, 0700);
    errno = ENOTDIR;
    if (stat(path, &status) || !S_ISDIR(status.st_mode) || access(path, W_OK | X_OK))
        warn("cannot write in %s: %s; fault logs will go to stderr", chosen, strerror(errno));
    return set_variable("STACKWATCH_FAULT_DIR", path);
}

static int start(const char *capture, char **argv)
{
    char path[PATH_MAX];
    char culprit[PATH_MAX];
    int status = swi_find_program(argv[0], path);
    if (status)
        return status;
    const char *obstacle = swi_preload_check(path, culprit);
    if (obstacle)
        warn("%s %s, so stackwatch cannot enter it and will not record it", culprit, obstacle);
    if (!swi_preload_is_impossible(obstacle))
        status = swi_set_up_preload();
    if (!status)
        status = set_up_capture(capture);
    if (!status)
        status = set_up_fault_dir();
    if (!status)
        status = set_number("STACKWATCH_PID", getpid());
    return status ? status : swi_exec_program(path, argv);
}

int swi_command_run(int argc, char **argv)
{
    const char *capture = NULL;
    forget_inherited_default();
    for (int option; (option = getopt_long(argc, argv, "+:o:h", options, NULL)) != -1;) {
        int status = SWI_EXIT_OK;
        if (option == 'h')
            return swi_show(help);
        if (option == 'o')
            capture = optarg;
        else
            status = pass_option(option, argv);
        if (status)
            return status;
    }
    if (capture && (!*capture || strcmp(capture, "-") == 0))
        return swi_usage_error("run", "-o takes a file name: standard output is the program's");
    if (optind == argc)
        return swi_usage_error("run", "no program to run");
    return start(capture, argv + optind);
}
