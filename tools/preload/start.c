/* Starts stackwatch in a program that knows nothing of it, as the environment says. */
#include "tools/preload/preload.h"

#include "base/size.h"
#include "process/dump_signal_names.h"
#include "process/stderr.h"
#include "report/capture/chunk.h"

#include <errno.h>
#include <pthread.h>
#include <stackwatch/stackwatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* At the start of STACKWATCH_PID: this program has inherited a filter that we had to leave. */
#define KEEP_OUT '-'

enum { LATE_START_FREQ_MAX = 200 };

static struct sw_sampler *running;
static bool starts_late;
static uint64_t dump_signals;
static int loaded_pid; /* of the process that speaks for stackwatch; 0 in the others */
static int own_pid;    /* of the process that this memory belongs to */

void swi_preload_warn(const char *what, const char *detail)
{
    char line[640];
    (void)snprintf(line, sizeof line - 1, "stackwatch: warning: %s: %s", what, detail);
    size_t length = strlen(line);
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)line[i] < ' ' || line[i] == 0x7f)
            line[i] = '?';
    line[length++] = '\n';
    swi_stderr_say(line, length);
}

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* 0, which means the default, if it is unset or wrong. */
static uint32_t number_setting(const char *name, unsigned long most)
{
    const char *text = setting(name);
    if (!text)
        return 0;
    char *end;
    unsigned long value = strtoul(text, &end, 10);
    if (!*end && value >= 1 && value <= most)
        return (uint32_t)value;
    char what[96];
    (void)snprintf(what, sizeof what, "%s is ignored, since it is not 1 to %lu", name, most);
    swi_preload_warn(what, text);
    return 0;
}

static uint32_t engine_setting(void)
{
    static const char *const names[] = {
        [SW_ENGINE_AUTO] = "auto", [SW_ENGINE_PERF] = "perf", [SW_ENGINE_TIMER] = "timer"};
    const char *text = setting("STACKWATCH_ENGINE");
    for (uint32_t engine = 0; text && engine < SWI_COUNT_OF(names); engine++)
        if (strcmp(text, names[engine]) == 0)
            return engine;
    if (text)
        swi_preload_warn("STACKWATCH_ENGINE is ignored, since it is not auto, perf or timer", text);
    return SW_ENGINE_AUTO;
}

static uint64_t bound_setting(void)
{
    const char *text = setting("STACKWATCH_MAX_CAPTURE");
    uint64_t bytes = 0;
    if (text && !swi_parse_size(text, SWI_CAPTURE_BOUND_MIN, &bytes))
        swi_preload_warn("STACKWATCH_MAX_CAPTURE is ignored, since it is no size from 4K up", text);
    return bytes;
}

/* The capture itself belongs to one process, across its execs; the others write beside it. */
static uint64_t capture_flags(void)
{
    uint32_t owner = number_setting("STACKWATCH_PID", INT32_MAX);
    if (owner)
        return owner == (uint32_t)getpid() ? SW_SAMPLER_APPEND | SW_SAMPLER_ANNOUNCE
                                           : SW_SAMPLER_AS_CHILD;
    char pid[16];
    (void)snprintf(pid, sizeof pid, "%d", getpid());
    setenv("STACKWATCH_PID", pid, 1);
    return SW_SAMPLER_ANNOUNCE;
}

/* Children write beside the file that we were given, which differs if another run has ours. */
static struct sw_sampler *pass_on_capture(struct sw_sampler *sampler, const char *wanted)
{
    const char *given = sw_sampler_capture_path(sampler);
    if (wanted && strcmp(swi_base_name(wanted), swi_base_name(given)) != 0)
        setenv("STACKWATCH_OUTPUT", given, 1);
    return sampler;
}

/* Scripts and builds run many programs that end before a first sample would be due. */
static bool may_start_late(const struct sw_sampler_opts *opts)
{
    uint32_t owner = number_setting("STACKWATCH_PID", INT32_MAX);
    return owner && owner != (uint32_t)getpid() && opts->freq_hz <= LATE_START_FREQ_MAX;
}

void swi_preload_catch_up(void)
{
    int saved_errno = errno;
    if (swi_preload_is_running() && !swi_preload_is_bare_child() &&
        __atomic_exchange_n(&starts_late, false, __ATOMIC_RELAXED))
        sw_prepare();
    errno = saved_errno;
}

static struct sw_sampler *start_sampler(void)
{
    struct sw_sampler_opts opts = {
        .size = sizeof opts,
        .capture_path = setting("STACKWATCH_OUTPUT"),
        .freq_hz = number_setting("STACKWATCH_FREQ", 10000),
        .engine = engine_setting(),
        .max_capture_bytes = bound_setting(),
        .cpu_budget_ms = number_setting("STACKWATCH_CPU_BUDGET", 1000),
    };
    if (opts.capture_path)
        opts.flags = capture_flags();
    /* A child's stderr may be a pipe that its parent parses. */
    loaded_pid = opts.flags & SW_SAMPLER_AS_CHILD ? 0 : getpid();
    starts_late = may_start_late(&opts);
    opts.flags |= starts_late ? SW_SAMPLER_START_LATE : 0;
    swi_preload_open_masks(opts.engine != SW_ENGINE_PERF);
    struct sw_sampler *sampler;
    if (sw_sampler_create(&opts, &sampler) == 0)
        return pass_on_capture(sampler, opts.capture_path);
    if (loaded_pid)
        swi_preload_warn("cannot start", sw_last_error());
    if (!opts.capture_path)
        return NULL;
    opts.capture_path = NULL; /* fault logs need only the history */
    return sw_sampler_create(&opts, &sampler) == 0 ? sampler : NULL;
}

static uint64_t dump_on_setting(void)
{
    const char *text = setting("STACKWATCH_DUMP_ON");
    uint64_t signals = text ? swi_parse_dump_signals(text) : 0;
    if (text && !signals)
        swi_preload_warn(
            "STACKWATCH_DUMP_ON is ignored, since it takes only " SWI_DUMP_SIGNAL_NAMES, text);
    return signals;
}

int swi_preload_took_signal(int number)
{
    char label[SWI_DUMP_LABEL_BYTES];
    if (swi_dump_signal_name(number) && swi_preload_is_running() &&
        dump_signals & swi_signal_bit(number))
        sw_monitor_dump(swi_dump_signal_label(label, number));
    return number;
}

static void start_monitor(struct sw_sampler *sampler)
{
    uint32_t hang_after_ms = number_setting("STACKWATCH_HANG_AFTER", INT32_MAX);
    bool syscalls = number_setting("STACKWATCH_FAULT_SYSCALLS", 1);
    dump_signals = dump_on_setting();
    struct sw_monitor_opts opts = {
        .size = sizeof opts,
        .dir = setting("STACKWATCH_FAULT_DIR"),
        .sampler = sampler,
        .dump_signals = dump_signals,
        .lock_hang_after_ms = hang_after_ms,
        .deadlock_after_ms = SWI_MIN(hang_after_ms, 1000),
        .flags = SW_MONITOR_ANNOUNCE | (syscalls ? SW_MONITOR_SYSCALLS : 0),
    };
    /* Any value counts, so that a misspelt one cannot let the messages through. */
    if (setting("STACKWATCH_NO_CRASH_MESSAGES"))
        opts.flags |= SW_MONITOR_NO_CRASH_MESSAGES;
    int result = sw_monitor_start(&opts);
    if (result < 0 && syscalls) {
        swi_preload_warn("fault logs will list no system calls", sw_last_error());
        opts.flags &= ~(uint64_t)SW_MONITOR_SYSCALLS;
        result = sw_monitor_start(&opts);
    }
    if (result < 0) {
        swi_preload_warn("no fault logs will be written", sw_last_error());
        return;
    }
    char here[PATH_MAX];
    swi_preload_note_fault_dir(opts.dir ? opts.dir : getcwd(here, sizeof here));
    swi_preload_watch_loops(hang_after_ms, setting("STACKWATCH_HANG_THREADS"));
}

bool swi_preload_is_running(void)
{
    return __atomic_load_n(&running, __ATOMIC_RELAXED) != NULL;
}

static void note_pid(void)
{
    own_pid = swi_getpid();
}

bool swi_preload_is_bare_child(void)
{
    return own_pid != swi_getpid();
}

void swi_preload_leave(const char *why)
{
    int saved_errno = errno;
    struct sw_sampler *sampler = __atomic_exchange_n(&running, NULL, __ATOMIC_ACQUIRE);
    swi_preload_open_masks(false);
    swi_preload_close_mask();
    sw_monitor_stop();
    sw_sampler_destroy(sampler);
    sw_suspend();
    /* In place, since setenv() is not thread-safe. */
    char *owner = getenv("STACKWATCH_PID");
    if (owner && *owner)
        *owner = KEEP_OUT;
    if (loaded_pid == getpid())
        swi_preload_warn("the recording ends here", why);
    errno = saved_errno;
}

static void flush(void)
{
    sw_flush();
}

void swi_preload_start(void)
{
    /* Whoever set the environment of a setuid program is not the one that it runs as. */
    const char *owner = setting("STACKWATCH_PID");
    if (getauxval(AT_SECURE) || (owner && *owner == KEEP_OUT))
        return;
    int saved_errno = errno;
    (void)at_quick_exit(flush);
    note_pid();
    pthread_atfork(NULL, NULL, note_pid);
    if (number_setting("STACKWATCH_NO_PYTHON", 1))
        sw_set_python_frames(0);
    struct sw_sampler *sampler = start_sampler();
    if (sampler)
        start_monitor(sampler);
    swi_preload_note_capabilities();
    __atomic_store_n(&running, sampler, __ATOMIC_RELEASE);
    errno = saved_errno;
}
