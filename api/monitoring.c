/* The public calls that start and stop the monitor. */
#include "runtime/monitoring.h"

#include "api/public.h"
#include "monitor/crash/actions.h"
#include "monitor/direct_dump.h"
#include "monitor/dump_signals.h"
#include "process/dump_signal_names.h"

enum { LOG_BYTES_MIN = 64 << 10, FLAGS_KNOWN = 2 * SW_MONITOR_NO_CRASH_MESSAGES - 1 };

static int check_opts(const struct sw_monitor_opts *opts, struct swi_log_dir *dir)
{
    if (opts->flags & ~(uint64_t)FLAGS_KNOWN)
        return swi_refuse(-EINVAL, "flags has the unknown bits 0x%lx",
                          (unsigned long)(opts->flags & ~(uint64_t)FLAGS_KNOWN));
    if (opts->max_log_bytes && opts->max_log_bytes < LOG_BYTES_MIN)
        return swi_refuse(-EINVAL, "max_log_bytes is %zu; give at least 64 KiB",
                          opts->max_log_bytes);
    for (int number = 1; number <= 64; number++)
        if (opts->dump_signals & swi_signal_bit(number) && !swi_dump_signal_name(number))
            return swi_refuse(-EINVAL,
                              "dump_signals has signal %d; it takes only " SWI_DUMP_SIGNAL_NAMES,
                              number);
    dir->max_logs = opts->max_logs ? opts->max_logs : 50;
    int result = swi_absolute_path(dir->path, sizeof dir->path, opts->dir ? opts->dir : "");
    for (size_t end = result ? 0 : strlen(dir->path); end > 1 && dir->path[end - 1] == '/';)
        dir->path[--end] = '\0';
    return result;
}

SWI_EXPORT int sw_monitor_start(const struct sw_monitor_opts *opts)
{
    struct sw_monitor_opts ours;
    struct swi_log_dir dir = {0};
    struct swi_error error;
    int result = swi_read_sized(&ours, sizeof ours, opts, "sw_monitor_opts");
    if (result == 0)
        result = check_opts(&ours, &dir);
    return result < 0 ? result : swi_publish(swi_monitoring_start(&ours, &dir, &error), &error);
}

SWI_EXPORT void sw_monitor_stop(void)
{
    swi_monitoring_stop();
}

SWI_EXPORT int sw_monitor_dump(const char *reason)
{
    if (!swi_monitoring_is_on())
        return swi_refuse(-ESRCH, "no monitor runs; call sw_monitor_start() first");
    int result = swi_dump_now(reason && *reason ? reason : "dump on request", NULL);
    return result < 0 ? swi_refuse(result, "cannot write the dump: %s", swi_strerror(result)) : 0;
}

SWI_EXPORT int sw_monitor_sigaction(int number, const struct sigaction *action,
                                    struct sigaction *old)
{
    return swi_crash_chain(number, action, old) || swi_dump_signal_chain(number, action, old)
               ? 0
               : -ENOENT;
}
