/* stackwatch doctor: says what this host allows, what will be used, and how to get more. */
#include "base/clock.h"
#include "base/map.h"
#include "process/memory.h"
#include "process/proc.h"
#include "process/seccomp_probe.h"
#include "sampler/budget.h"
#include "sampler/perf_source.h"
#include "tools/commands/commands.h"
#include "tools/commands/doctor_checks.h"
#include "tools/commands/launch.h"
#include "trace/tracefs.h"

#include <fcntl.h>
#include <getopt.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

static const char help[] =
    "Usage: stackwatch doctor\n\n"
    "Tries each kernel feature and library that stackwatch can use, and says what works here,\n"
    "what will be used, and how to get more. Run it as the user, and in the container, that\n"
    "your program will have. The exit status is 1 if running threads cannot be sampled at all.\n\n"
    "Options:\n"
    "  -h, --help  show this help\n\n"
    "Examples:\n"
    "  stackwatch doctor\n"
    "  sudo -u www-data stackwatch doctor\n";

enum { AMPLE_MEMLOCK_BYTES = 1 << 20, AMPLE_DESCRIPTORS = 256 };

struct visit {
    struct swi_writer *out;
    bool colour;
    bool perf, timers, timers_on_request, blocked, unwinder;
};

/* One finding. `remedy` is shown only where it is not good. Returns `good`. */
static bool row(const struct visit *visit, bool good, const char *topic, const char *finding,
                const char *remedy)
{
    if (visit->colour)
        swi_put_string(visit->out, good ? "\033[32m" : "\033[33m");
    swi_print(visit->out, "  %-4s", good ? "yes" : "no");
    if (visit->colour)
        swi_put_string(visit->out, "\033[0m");
    swi_print(visit->out, " %-24s %s\n", topic, finding);
    if (!good)
        swi_print(visit->out, "%32s%s\n", "", remedy);
    return good;
}

static bool trial_row(const struct visit *visit, int (*trial)(struct swi_error *error),
                      const char *topic, const char *gain, const char *remedy)
{
    struct swi_error error;
    bool good = trial(&error) == 0;
    return row(visit, good, topic, good ? gain : error.text, remedy);
}

static void describe_host(const struct visit *visit)
{
    struct utsname host = {0};
    struct swi_proc_status status = {0};
    int64_t paranoid;
    uname(&host);
    swi_print(visit->out, "stackwatch %s on Linux %s, %s, as uid %u\n", SWI_VERSION, host.release,
              host.machine, geteuid());
    if (swi_read_number("/proc/sys/kernel/perf_event_paranoid", &paranoid))
        swi_print(visit->out, "kernel.perf_event_paranoid is %d. ", (int)paranoid);
    if (swi_proc_read_status(AT_FDCWD, "/proc/self/status", &status))
        swi_print(visit->out, "/proc cannot be read: mount it.\n");
    else
        swi_print(visit->out, "%s seccomp filter is in force.\n", status.seccomp ? "A" : "No");
}

static void check_sources(struct visit *visit)
{
    swi_print(visit->out, "\nSampling\n");
    visit->perf = trial_row(visit, swi_try_user_perf, "perf events",
                            "running threads are sampled without signals",
                            "To get them: sysctl kernel.perf_event_paranoid=2 or CAP_PERFMON, and "
                            "a seccomp filter that allows perf_event_open.");
    trial_row(visit, swi_try_kernel_perf, "perf events in syscalls",
              "time in the kernel is sampled too",
              "CPU timers cover such threads. To get them: kernel.perf_event_paranoid=1 or "
              "CAP_PERFMON.");
    visit->timers = trial_row(visit, swi_try_cpu_timer, "CPU timers",
                              "they sample where perf events cannot, at most once a kernel tick",
                              "Allow timer_create in the seccomp filter, and raise ulimit -i.");
    visit->blocked = trial_row(visit, swi_try_blocked_thread, "blocked threads",
                               "/proc shows where they wait, without waking them",
                               "Their time is shown without stacks. Mount /proc, and keep the "
                               "process dumpable.");
}

/* No setting gives what gVisor lacks, so the usual remedies would mislead. */
static void check_sources_of_gvisor(struct visit *visit)
{
    swi_print(visit->out, "\nSampling, under gVisor\n");
    row(visit, false, "perf events", "gVisor has none", "Only another runtime gives them.");
    visit->timers_on_request = swi_try_cpu_timer(NULL) == 0;
    row(visit, false, "CPU timers",
        visit->timers_on_request ? "gVisor's interrupt system calls, so they are off by default"
                                 : "none can be had",
        visit->timers_on_request ? "If your program retries on EINTR, use --engine timer."
                                 : "Allow timer_create, and raise ulimit -i.");
    visit->blocked = trial_row(visit, swi_try_blocked_thread, "blocked threads",
                               "/proc shows where they wait, without waking them",
                               "Their time is shown without stacks, in hang logs too.");
}

static void check_helpers(const struct visit *visit)
{
    const char *without_call = "Stacks cannot be read. Allow the call, or pipe2.";
    if (swi_can_peek())
        without_call = "A pipe or /proc/self/mem is used instead, which is slower.";
    trial_row(visit, swi_try_memory_read, "process_vm_readv", "stacks are copied in one call",
              without_call);
    bool own_fds =
        trial_row(visit, swi_try_private_descriptors, "private descriptors",
                  "ours are out of the program's reach",
                  "They share the program's table. Allow close_range (Linux 5.9) or unshare.");
    if (own_fds)
        trial_row(visit, swi_try_dump_page, "stackwatch dump", "a program can be asked for a log",
                  "Hangs and crashes are still logged. Allow memfd_create in the seccomp filter.");
    else
        row(visit, false, "stackwatch dump", "it needs private descriptors",
            "Hangs and crashes are still logged.");
}

static void check_limit(const struct visit *visit, uint8_t resource, const char *topic,
                        rlim_t ample, const char *remedy)
{
    struct rlimit limit = {0};
    char finding[48] = "unlimited";
    bool in_bytes = resource == RLIMIT_MEMLOCK;
    getrlimit(resource, &limit);
    if (limit.rlim_cur != RLIM_INFINITY)
        swi_format(finding, sizeof finding, "%llu%s",
                   (unsigned long long)limit.rlim_cur >> (in_bytes ? 10 : 0),
                   in_bytes ? " KiB" : "");
    row(visit, limit.rlim_cur >= ample, topic, finding, remedy);
}

static void check_optional_part(const struct visit *visit, bool built, const char *topic,
                                const char *gain, const char *cost, const char *package)
{
    char remedy[96];
    swi_format(remedy, sizeof remedy, "Build stackwatch with %s installed.", package);
    row(visit, built, topic, built ? gain : cost, remedy);
}

#ifndef SWI_HAVE_LZ4
#define SWI_HAVE_LZ4 0
#endif
#ifndef SWI_HAVE_LZMA
#define SWI_HAVE_LZMA 0
#endif
#ifndef SWI_HAVE_DEMANGLER
#define SWI_HAVE_DEMANGLER 0
#endif

static void check_installation(struct visit *visit)
{
    char path[PATH_MAX];
    struct swi_error error;
    swi_print(visit->out, "\nThis installation\n");
    bool found = swi_find_preload(path, &error) == 0;
    row(visit, found, "preload library", found ? path : error.text, "'stackwatch run' needs it.");
    visit->unwinder =
        trial_row(visit, swi_try_libunwind, "libunwind", "it interprets unwind tables",
                  swi_probe_found_filter()
                      ? "The built-in interpreter is used."
                      : "The built-in interpreter is used. To get it: install libunwind8, and "
                        "build with libunwind-dev.");
    check_optional_part(visit, SWI_HAVE_LZ4, "lz4", "captures are compressed",
                        "missing: captures are larger, and compressed ones do not open",
                        "liblz4-dev");
    check_optional_part(visit, SWI_HAVE_LZMA, "liblzma", "names come from .gnu_debugdata too",
                        "missing: no names from .gnu_debugdata", "liblzma-dev");
    check_optional_part(visit, SWI_HAVE_DEMANGLER, "demangler", "C++ and Rust names are readable",
                        "missing: C++ and Rust names stay mangled", "libiberty-dev");
}

/* Whether the default engine may lock enough memory for a thread's first ring. */
static bool a_ring_fits(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    return swi_ring_budget(limit.rlim_cur, swi_cpu_count(), false) >=
           swi_perf_least_ring(swi_perf_shape_for(0, SWI_SECOND)) + swi_page_size();
}

static void conclude(const struct visit *visit, bool tracepoints)
{
    const char *running = visit->timers ? "CPU timers" : "nothing: their time has no stacks";
    if (visit->perf && a_ring_fits())
        running = visit->timers ? "perf events, and CPU timers for threads that those cannot serve"
                                : "perf events";
    swi_print(visit->out,
              "\nWhat will be used\n  running threads: %s\n  blocked threads: %s\n"
              "  unwinding:       %s\n  system calls:    %s\n",
              running, visit->blocked ? "/proc" : "nothing: their time has no stacks",
              visit->unwinder ? "libunwind" : "the built-in interpreter",
              tracepoints ? "tracepoints" : "sampling");
}

static int examine(struct swi_output *output)
{
    struct visit visit = {.out = &output->writer, .colour = swi_wants_colour(STDOUT_FILENO)};
    swi_probe_calls();
    describe_host(&visit);
    if (swi_is_gvisor())
        check_sources_of_gvisor(&visit);
    else
        check_sources(&visit);
    check_helpers(&visit);
    swi_print(visit.out, "\nSystem call tracing\n");
    bool tracepoints =
        trial_row(&visit, swi_try_tracepoints, "tracepoints", "every call is counted and timed",
                  "Calls are sampled instead. To count them, " SWI_TRACE_REMEDY ".");
    swi_print(visit.out, "\nLimits\n");
    if (visit.perf)
        check_limit(&visit, RLIMIT_MEMLOCK, "locked memory", AMPLE_MEMLOCK_BYTES,
                    "Few threads or none get a perf ring; CPU timers take the rest. Raise ulimit "
                    "-l to 8192.");
    check_limit(&visit, RLIMIT_NOFILE, "descriptors", AMPLE_DESCRIPTORS,
                "Looking at many threads costs more. Raise ulimit -n to 1024.");
    check_installation(&visit);
    conclude(&visit, tracepoints);
    int status = swi_output_close(output, SWI_EXIT_OK);
    return visit.perf || visit.timers || visit.timers_on_request ? status : SWI_EXIT_FAILURE;
}

int swi_command_doctor(int argc, char **argv)
{
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    int option = getopt_long(argc, argv, ":h", options, NULL);
    if (option != -1)
        return option == 'h' ? swi_show(help) : swi_option_error(option, argv);
    if (optind < argc)
        return swi_usage_error("doctor", "unexpected argument '%s'", argv[optind]);
    struct swi_output output;
    int status = swi_output_open(&output, NULL);
    return status ? status : examine(&output);
}
