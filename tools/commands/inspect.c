/* stackwatch inspect: writes a fault log of a process that need not have been started with us. */
#include "base/clock.h"
#include "base/sys.h"
#include "fault/access.h"
#include "fault/collect.h"
#include "fault/text/log_text.h"
#include "process/seccomp_probe.h"
#include "tools/cli.h"
#include "tools/commands/commands.h"
#include "tools/inspect/watch.h"

#include <getopt.h>
#include <unistd.h>

enum { DEFAULT_MS = 1000, LONGEST_MS = 600000, LOG_BYTES_MAX = 64 << 20 };

static const char help[] =
    "Usage: stackwatch inspect PID [--for MS] [-o OUT]\n\n"
    "Watches any running process for a moment, and writes a fault log that says what it is stuck\n"
    "in or busy with. It follows a wait into the processes that hold it up. Blocked threads are\n"
    "never woken. It needs the permission to ptrace the process. A thread's id in place of PID\n"
    "makes the verdict about that thread.\n\n"
    "Options:\n"
    "      --for MS      how long to watch (default 1000); 0 takes a single look\n"
    "      --no-python   do not read Python frames\n"
    "  -o, --output OUT  where to write the log (default: standard output)\n\n"
    "Examples:\n"
    "  stackwatch inspect 4711\n"
    "  stackwatch inspect 4711 --for 5000 -o stuck.log && stackwatch report stuck.log\n";

struct inspection {
    int pid;
    int tid; /* that the user has named, or 0 */
    uint64_t length_ns;
    const char *output;
    struct swi_profile profile;
    struct swi_idmap wakeups;
};

static int refuse(int pid, enum swi_denial denial)
{
    static const char root[] = "run this command as root, or with CAP_SYS_PTRACE";
    if (denial == SWI_DENIAL_32_BIT)
        return swi_complain("process %d runs a 32-bit program, which cannot be inspected", pid);
    if (denial == SWI_DENIAL_OTHER_USER)
        return swi_complain("process %d: permission denied: it belongs to another user; run this "
                            "command as that user or as root, or with CAP_SYS_PTRACE",
                            pid);
    if (denial == SWI_DENIAL_NOT_DUMPABLE)
        return swi_complain("process %d: permission denied: it has changed its user, has rights "
                            "that you lack, or has made itself not dumpable; %s",
                            pid, root);
    if (denial == SWI_DENIAL_YAMA && swi_yama_scope() >= 3)
        return swi_complain("process %d: permission denied: kernel.yama.ptrace_scope is 3, which "
                            "holds until a reboot; start the program with `stackwatch run` and use "
                            "`stackwatch dump`",
                            pid);
    if (denial == SWI_DENIAL_YAMA)
        return swi_complain("process %d: permission denied: kernel.yama.ptrace_scope is %d; %s, or "
                            "set that sysctl to 0",
                            pid, swi_yama_scope(), root);
    return swi_complain("process %d: permission denied by a container or a security module; this "
                        "command needs CAP_SYS_PTRACE (docker: --cap-add SYS_PTRACE), and a "
                        "profile that allows ptrace",
                        pid);
}

/* Sets the pid, and the tid if the number is that of a thread. Returns an exit status. */
static int find_process(struct inspection *inspection, int number)
{
    struct swi_tasks own;
    struct swi_proc_status status;
    struct swi_error error;
    char path[SWI_PROC_PATH_BYTES];
    if (swi_tasks_init(&own, &swi_own_process, false, &error) < 0)
        return swi_complain("%s", error.text);
    if (own.foreign_namespace)
        return swi_complain("/proc belongs to another pid namespace; mount this one's");
    swi_thread_path(&(struct swi_process){.pid = number}, 0, "status", path);
    if (swi_proc_read_status(AT_FDCWD, path, &status) < 0 || status.pid == getpid())
        return swi_sys(SYS_kill, number, 0) == -EPERM
                   ? refuse(number, SWI_DENIAL_OTHER_USER) /* /proc has hidepid */
                   : swi_complain("there is no process %d", number);
    inspection->pid = status.pid ? status.pid : number;
    inspection->tid = inspection->pid == number ? 0 : number;
    const struct swi_process process = swi_process_of(inspection->pid);
    char first[2];
    if (swi_read_link(AT_FDCWD, swi_process_path(&process, "exe", path), first, sizeof first) !=
        -ENOENT)
        return SWI_EXIT_OK;
    return swi_complain(status.state == 'Z'
                            ? "process %d has ended, and its parent has not waited for it"
                            : "process %d runs no program: it is a kernel thread, or is exiting",
                        number);
}

static int watch(struct inspection *inspection)
{
    struct swi_process_reader *reader =
        swi_process_reader_create(&inspection->profile, inspection->pid);
    if (!reader)
        return swi_complain("process %d cannot be read", inspection->pid);
    enum swi_denial denial = reader->denial;
    bool is_refused = denial && denial != SWI_DENIAL_MAP_LOCKED;
    int result =
        is_refused ? 0 : swi_watch_process(reader, inspection->length_ns, &inspection->wakeups);
    swi_process_reader_destroy(reader);
    if (result < 0)
        return swi_complain("cannot start a thread: %s", swi_strerror(result));
    return is_refused ? refuse(inspection->pid, denial) : SWI_EXIT_OK;
}

static void add_event(struct inspection *inspection, struct swi_fault_record *record,
                      uint64_t start_ns)
{
    struct swi_profile *profile = &inspection->profile;
    const struct swi_process process = swi_process_of(inspection->pid);
    char path[SWI_PROC_PATH_BYTES];
    char program[PATH_MAX];
    swi_read_link(AT_FDCWD, swi_process_path(&process, "exe", path), program, sizeof program);
    swi_profile_add_note(profile, "command", program);
    swi_profile_add_note(profile, "arch", SWI_ARCH_NAME);
    profile->realtime_offset_ns = swi_realtime_offset();
    *record = (struct swi_fault_record){.kind = SWI_FAULT_DUMP,
                                        .pid = inspection->pid,
                                        .tid = inspection->tid,
                                        .at_ns = swi_now(),
                                        .length_ns = inspection->length_ns};
    record->window_ns = record->at_ns - start_ns;
    record->label = swi_profile_add_string(profile, "inspected");
    record->program = swi_profile_add_string(profile, program);
    record->arch = swi_profile_add_string(profile, SWI_ARCH_NAME);
    record->version = swi_profile_add_string(profile, SWI_VERSION);
}

static int write_log(struct swi_profile *profile, const struct swi_fault_record *record,
                     struct swi_writer *out)
{
    struct swi_analysis analysis;
    struct swi_bytes text = {0};
    swi_analyse(&analysis, profile, record);
    swi_profile_add_note(profile, "verdict", analysis.verdict);
    swi_profile_add_note(profile, "signature", analysis.signature);
    int result = swi_write_log(&text, &analysis, LOG_BYTES_MAX);
    swi_put(out, text.at, text.count);
    swi_vec_deinit(&text);
    swi_analysis_deinit(&analysis);
    return result < 0 || profile->out_of_memory ? swi_complain("out of memory") : SWI_EXIT_OK;
}

static int inspect(struct inspection *inspection, struct swi_writer *out)
{
    struct swi_profile *profile = &inspection->profile;
    struct swi_symbolizer *symbolizer = NULL;
    uint64_t start_ns = swi_now();
    int status = watch(inspection);
    if (status)
        return status;
    struct swi_fault_record *record = swi_vec_push(&profile->faults.records);
    if (!record || swi_symbolizer_create(NULL, &symbolizer) < 0)
        return swi_complain("out of memory");
    add_event(inspection, record, start_ns);
    swi_complete_record(profile, record, NULL, symbolizer);
    swi_symbolizer_destroy(symbolizer);
    if (!record->threads.count)
        return swi_complain("process %d ended while it was being watched", inspection->pid);
    for (SWI_EACH_ROW(thread, &profile->faults.threads, record->threads))
        thread->wakeups = swi_idmap_get(&inspection->wakeups, (uint64_t)thread->tid);
    return write_log(profile, record, out);
}

static int inspect_to_output(struct inspection *inspection)
{
    static struct swi_output output;
    int status = swi_output_open(&output, inspection->output);
    if (status)
        return status;
    swi_probe_calls();
    status = swi_profile_init(&inspection->profile) < 0 ? swi_complain("out of memory")
                                                        : inspect(inspection, &output.writer);
    swi_idmap_deinit(&inspection->wakeups);
    swi_profile_deinit(&inspection->profile);
    return swi_output_close(&output, status);
}

int swi_command_inspect(int argc, char **argv)
{
    static const struct option options[] = {{"for", required_argument, NULL, 'f'},
                                            {"output", required_argument, NULL, 'o'},
                                            {"no-python", no_argument, NULL, 'n'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct inspection inspection = {0};
    long ms = DEFAULT_MS;
    long number;
    for (int option; (option = getopt_long(argc, argv, ":ho:", options, NULL)) != -1;) {
        if (option == 'o')
            inspection.output = optarg;
        else if (option == 'n')
            swi_set_script_frames(false);
        else if (option != 'f')
            return option == 'h' ? swi_show(help) : swi_option_error(option, argv);
        else if (!swi_option_number("inspect", "--for", optarg, 0, LONGEST_MS, &ms))
            return SWI_EXIT_USAGE;
    }
    if (argc - optind != 1)
        return swi_usage_error("inspect", "give one PID");
    if (!swi_option_number("inspect", "PID", argv[optind], 1, INT32_MAX, &number))
        return SWI_EXIT_USAGE;
    inspection.length_ns = (uint64_t)ms * SWI_MS;
    int status = find_process(&inspection, (int)number);
    return status ? status : inspect_to_output(&inspection);
}
