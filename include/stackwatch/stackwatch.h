/* stackwatch explains a process's hangs and crashes from the inside.
 *
 * Unless a call says otherwise:
 *  - It returns 0 or a negative errno, and leaves errno alone. sw_last_error() has the cause and
 *    the remedy.
 *  - It is thread-safe, but not for a signal handler.
 *  - After sw_prepare() it takes no lock that the program can hold, malloc's and the loader's
 *    included, so it works while another thread hangs holding one.
 *
 * A struct that starts with `size` may grow in later releases. Set `size` to its sizeof and zero
 * the rest; a zero option means its default. */
#ifndef STACKWATCH_STACKWATCH_H
#define STACKWATCH_STACKWATCH_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- The library ---- */

/* The release, such as "0.1.0". Signal-safe. */
const char *sw_version(void);

/* The calling thread's last failure, as one line; "" if it has had none. The text lasts until the
 * thread fails again, or 64 others have. Signal-safe. */
const char *sw_last_error(void);

/* Starts the library's three threads and loads libunwind: all that needs the program's locks.
 * Optional, since the first call that needs it does it, but best done early. */
int sw_prepare(void);

/* Ends the library's threads, for calls that need a process to have only one, such as
 * unshare(CLONE_NEWUSER), or that change one thread alone, such as capset(). Captures are written
 * out; histories are dropped. Returns 1 if they were running, 0 if not. sw_resume() starts them
 * again, and with them the monitor and the samplers of all threads; so does any call that needs
 * them. Both allocate. */
int sw_suspend(void);
int sw_resume(void);

/* Writes out every capture, so that it is complete should the process exec or _exit next; exit()
 * does this by itself. Waits for two seconds at most. In a crash handler that the monitor has
 * passed a fault to, it first logs that crash. Signal-safe. */
int sw_flush(void);

/* Whether stacks have Python frames where the process runs CPython, as they do at first. It holds
 * for all samplers and logs from then on. Signal-safe. */
void sw_set_python_frames(int enabled);

/* The clock of all times here: CLOCK_MONOTONIC, in nanoseconds. Signal-safe. */
uint64_t sw_now(void);

/* ---- Sampling ---- */

struct sw_sampler;

enum sw_engine {
    SW_ENGINE_AUTO,  /* for each thread, perf events where they serve, else a CPU timer */
    SW_ENGINE_PERF,  /* never a signal; fails where perf events are denied */
    SW_ENGINE_TIMER, /* CPU timers, which use SIGURG */
};

enum sw_sampler_flag {
    /* A forked child samples itself, into CAPTURE.PID, unless this is set or tids were chosen. */
    SW_SAMPLER_NOT_IN_CHILDREN = 1,
    /* Add to the capture file instead of replacing it. */
    SW_SAMPLER_APPEND = 2,
    /* Write to CAPTURE.PID, and only once there is a sample, as a forked child does. */
    SW_SAMPLER_AS_CHILD = 4,
    /* Say on stderr where an unfinished capture is kept, and if this one gets another name. */
    SW_SAMPLER_ANNOUNCE = 8,
    /* For programs that often end at once. Sampling starts after 4 ms, or at the first call that
     * needs it, and a failure to start is not reported. A monitor that is given this sampler logs
     * crashes from the outset. It takes no tids, and a capture only with SW_SAMPLER_AS_CHILD. */
    SW_SAMPLER_START_LATE = 16,
};

struct sw_sampler_opts {
    size_t size;
    const int *tids; /* with none, every thread, present and future */
    size_t tid_count;
    const char *capture_path; /* streams the whole run to this file, with mode 0600 */
    size_t table_bytes;       /* the unique stack table: 4 KiB to 1 GiB, default 1 MiB */
    size_t log_bytes;         /* the sample log: 4 KiB to 1 GiB, by default to suit the history */
    uint32_t freq_hz;         /* 1 to 10,000; default 100 */
    uint32_t history_ms;      /* default 30,000 */
    uint32_t max_depth; /* up to 4,096 frames, default 512; deeper stacks are cut and marked */
    uint32_t engine;    /* sw_engine */
    uint64_t flags;     /* sw_sampler_flag */
    /* The most that the capture may take, from 4 KiB; its oldest history then gives way. The files
     * of children that have ended keep to it too, all together. By default there is no bound. */
    uint64_t max_capture_bytes;
    /* The CPU time that looking at blocked threads may take each second: 1 to 1,000. The default
     * is 5, or 100 with `tids`. Running threads are sampled at freq_hz whatever it is. */
    uint64_t cpu_budget_ms;
};

/* Starts sampling and returns at once. opts may be NULL. The caller releases *out with
 * sw_sampler_destroy(). Several samplers may run side by side.
 * An unfinished capture at capture_path, say app.capture, is first moved to app.previous.capture.
 * If another sampler is writing that file, this one writes app.parallel-N.capture.
 * -EINVAL for a bad option; -ESRCH for a tid that is not a live thread of this process. */
int sw_sampler_create(const struct sw_sampler_opts *opts, struct sw_sampler **out);

/* The absolute path that the sampler took for its capture, without a child's ".PID"; "" for none.
 * It lasts as long as the sampler. Signal-safe. */
const char *sw_sampler_capture_path(const struct sw_sampler *sampler);

/* Stops sampling and completes the capture; the history stays readable. Reports a capture that
 * could not be written. */
int sw_sampler_stop(struct sw_sampler *sampler);

/* Stops it too, and a monitor that uses it. No other call may be using it. Takes NULL. */
void sw_sampler_destroy(struct sw_sampler *sampler);

/* Gives SIGURG back to the program for good, in children too: stops the CPU timers, restores its
 * action and discards the timers' signals that wait for the calling thread. Call it before handling
 * SIGURG, or taking it by sigwait() or signalfd(). Threads are then sampled by perf events alone.
 * -ETIMEDOUT, with no message, after two seconds. Signal-safe. */
int sw_release_sigurg(void);

/* Counts since the start. A period is 1/freq_hz of one thread's wall time. */
struct sw_sampler_stats {
    size_t size;
    uint64_t elapsed_ns;
    uint64_t period_ns;
    uint64_t threads;
    /* Where the threads' time went, in periods: */
    uint64_t cpu_periods;
    uint64_t runnable_periods;
    uint64_t blocked_periods;
    uint64_t stopped_periods;
    /* Stacks taken, by source. The rate delivered is the first two over the CPU time. */
    uint64_t perf_samples;
    uint64_t timer_samples;
    uint64_t blocked_samples;
    uint64_t truncated_samples; /* those of them that did not reach their root */
    /* Periods without their stack, by cause: */
    uint64_t lost_ring_full;
    uint64_t lost_throttled;
    uint64_t lost_invalid;
    uint64_t lost_table_full;
    uint64_t lost_log_full;
    uint64_t lost_kernel;
    uint64_t lost_no_source;
    uint64_t lost_blocked_unseen;
    uint64_t lost_thread_unseen;
    uint64_t table_frames;
    uint64_t table_capacity;
    /* Of all samplers together: */
    uint64_t ring_bytes;
    uint64_t rule_cache_hits;
    uint64_t rule_cache_misses;
    uint64_t own_cpu_ns;              /* of the library's threads */
    uint64_t frames_by_frame_pointer; /* where there was no unwind table, or the copy had ended */
    uint64_t frames_by_search;        /* found without a register or a table that they needed */
};

int sw_sampler_get_stats(struct sw_sampler *sampler, struct sw_sampler_stats *stats);

/* ---- Profiles ---- */

/* Samples with their names. It never changes, so any number of threads may read it. */
struct sw_profile;

/* Takes the samples in [from_ns, to_ns) while sampling goes on. 0 means the start of the history,
 * and now. The caller releases *out with sw_profile_destroy(). */
int sw_sampler_profile(struct sw_sampler *sampler, uint64_t from_ns, uint64_t to_ns,
                       struct sw_profile **out);

/* Reads a capture, a fault log or a frame map, and names its frames from the binaries whose build
 * ids match. Anything else is refused, with the position in the message. */
int sw_profile_load(const void *data, size_t size, struct sw_profile **out);

/* Makes a profile of the samples in [from_ns, to_ns), by the clock of sw_sample.time_ns. A to_ns of
 * 0 means to the end. The caller releases *out with sw_profile_destroy(). Signal-safe. */
int sw_profile_window(const struct sw_profile *profile, uint64_t from_ns, uint64_t to_ns,
                      struct sw_profile **out);

/* Takes NULL. */
void sw_profile_destroy(struct sw_profile *profile);

enum sw_format {
    SW_FORMAT_TEXT,     /* the whole report */
    SW_FORMAT_TREE,     /* the call tree, heaviest branch first */
    SW_FORMAT_HEAVIEST, /* the most sampled stack */
    SW_FORMAT_TIMELINE, /* stacks in time order */
    SW_FORMAT_FOLDED,
    SW_FORMAT_FRAMEMAP,
    SW_FORMAT_CAPTURE, /* binary, and always of every thread */
};

/* Writes one thread, or with tid 0 all. Never raises SIGPIPE. Signal-safe. */
int sw_profile_write(const struct sw_profile *profile, enum sw_format format, int tid, int fd);

/* The same to a buffer, with a NUL after it. *length, which may be NULL, gets the length of the
 * whole; -ENOSPC if that did not fit and was cut. Signal-safe. */
int sw_profile_print(const struct sw_profile *profile, enum sw_format format, int tid, char *buffer,
                     size_t size, size_t *length);

enum sw_state { SW_STATE_CPU, SW_STATE_RUNNABLE, SW_STATE_BLOCKED, SW_STATE_STOPPED };

/* `count` equal samples of a thread, a period apart. Strings here and in sw_frame last as long as
 * the profile, are never NULL, and are the host's own bytes: escape them before showing them. */
struct sw_sample {
    size_t size;
    uint64_t time_ns;
    uint64_t period_ns;
    const char *thread_name;
    const char *syscall; /* that a blocked thread is in */
    int32_t tid;
    uint32_t count;
    uint32_t state; /* sw_state */
    uint32_t stack; /* equal stacks of a profile have equal ids */
};

struct sw_frame {
    size_t size;
    uint64_t pc;        /* at run time; below 256 for a frame that is not code, like [truncated] */
    uint64_t address;   /* in the ELF file */
    const char *name;   /* demangled */
    const char *module; /* its path */
    const char *build_id;
    uint64_t caller; /* the stack that remains without this frame; 0 at the root */
};

/* Samples come in time order. These three are signal-safe; -ERANGE for an unknown index or id. */
size_t sw_profile_sample_count(const struct sw_profile *profile);
int sw_profile_get_sample(const struct sw_profile *profile, size_t index, struct sw_sample *sample);

/* Gives a stack's leaf frame. Follow frame->caller to walk to the root. */
int sw_profile_get_frame(const struct sw_profile *profile, uint64_t stack, struct sw_frame *frame);

/* ---- Hangs, deadlocks and crashes ---- */

enum sw_fault_kind {
    SW_FAULT_HANG,         /* a watch or a scope has passed its deadline */
    SW_FAULT_HANG_GOES_ON, /* at 4, 16, 64 and 256 times the deadline */
    SW_FAULT_RECOVERED,
    SW_FAULT_DEADLOCK,
    SW_FAULT_DUMP, /* asked for by `stackwatch dump` */
};

/* Valid during the callback. */
struct sw_fault {
    size_t size;
    uint32_t kind; /* sw_fault_kind */
    int32_t tid;
    uint64_t duration_ns;
    const char *name;     /* of the watch or scope, or "" */
    const char *verdict;  /* one line */
    const char *log_path; /* "" if there is no file */
    uint64_t dropped;     /* events so far that got no callback, as when 1,024 were waiting */
};

enum sw_monitor_flag {
    SW_MONITOR_NO_CRASHES = 1, /* install no signal handlers */
    SW_MONITOR_NO_DEADLOCKS = 2,
    SW_MONITOR_NO_DUMPS = 4,
    /* After the log and callback of a hang or deadlock, end the process with SIGABRT. */
    SW_MONITOR_ABORT_ON_HANG = 8,
    /* Say on stderr what happened and where the log is. */
    SW_MONITOR_ANNOUNCE = 16,
    /* List a thread's last system calls in its log. Needs privilege: -EACCES without. */
    SW_MONITOR_SYSCALLS = 32,
    /* Log a fatal signal before the program's own handler gets it, not after that has given up.
     * For a handler that ends the process by _exit() or kill(); not for a runtime that recovers
     * from faults. */
    SW_MONITOR_LOG_BEFORE_CHAINING = 64,
    /* Leave out the text of assertions, exceptions, panics and sw_crash_reason_set(), which may
     * hold the program's data. The kind of reason and an exception's type stay. */
    SW_MONITOR_NO_CRASH_MESSAGES = 128,
};

#define SW_SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

struct sw_monitor_opts {
    size_t size;
    /* Where hang-*.log, crash-*.log and dump-*.log go; by default the current directory. A log
     * that cannot be written there goes to stderr. */
    const char *dir;
    /* Gives the logs their history, and the threads to search for deadlocks. By default the
     * monitor has its own, with default options. */
    struct sw_sampler *sampler;
    /* Runs on a thread of the library after the log is written, and never for a crash. The hung
     * thread may hold any lock; a callback that gets stuck holds up only later callbacks. */
    void (*callback)(const struct sw_fault *fault, void *context);
    void *context;
    size_t max_log_bytes;     /* at least 64 KiB; default 4 MiB */
    uint32_t max_logs;        /* of each of the three names; the oldest go. Default 50 */
    uint32_t log_interval_ms; /* after a burst of 8 hang logs, one each interval; default 30,000 */
    uint32_t deadlock_after_ms; /* how long a cycle must last; default 1,000 */
    uint32_t reserved;
    uint64_t flags; /* sw_monitor_flag */
    /* Signals that get a dump before they take their course, as a sum of SW_SIGNAL_BIT(). It takes
     * HUP, INT, QUIT, TERM, USR1, USR2, ALRM and XCPU. Set later actions for them with
     * sw_monitor_sigaction(). These dumps have no callback. */
    uint64_t dump_signals;
    /* One wait of any thread for a lock whose holder is known is a hang once it has lasted this
     * long. All who wait behind one holder share a log. By default no such wait is a hang. */
    uint32_t lock_hang_after_ms;
    uint32_t reserved2;
};

/* Starts logging hangs, deadlocks and crashes. opts may be NULL. A process has one monitor:
 * -EBUSY for a second. A forked child goes on with its own. It sets aside 9.3 MiB of address space
 * for logs, resident only once memory has run out. May allocate.
 *
 * Call it after installing other handlers for fatal signals. One that sigaction() sets later takes
 * the place of the monitor's, and its crashes get no log unless it passes them on. The monitor goes
 * back in front only of a crash reporter like Abseil's or backward-cpp's: within about a second, or
 * at once on sw_monitor_sigaction(SIGSEGV, NULL, NULL). */
int sw_monitor_start(const struct sw_monitor_opts *opts);

/* No callback runs after it returns, bar one that it is called from. Always safe to call. */
void sw_monitor_stop(void);

/* Writes a dump into the monitor's directory, and returns once it is there. `reason` leads its
 * verdict; it may be NULL, and is cut at 63 bytes. -ESRCH without a monitor. Signal-safe. */
int sw_monitor_dump(const char *reason);

/* Gives the calling thread a signal stack, unless it has one, so that its stack overflow can be
 * logged. It is freed when the thread ends. sw_monitor_start() does this for its own caller; call
 * it at the start of every other thread. May allocate. */
int sw_thread_protect(void);

struct sigaction;

/* sigaction() that keeps the monitor's handler in front, for a fatal signal or one of dump_signals.
 * With both NULL, the monitor looks for a crash reporter that has covered it, and at the caller's
 * signal stack; do that after setting one of less than 8 KiB. -ENOENT, with no message, if the
 * monitor does not handle that signal. Signal-safe. */
int sw_monitor_sigaction(int number, const struct sigaction *action, struct sigaction *old);

/* A deadline for the work of a loop, which the monitor holds it to. For tasks that run side by side
 * or inside each other, use scopes. */
struct sw_watch;

/* Makes a watch, which starts idle. The name is cut at 63 bytes. The caller releases *out with
 * sw_watch_destroy(), which takes NULL. There is room for 256. When that is used up, a watch is
 * freed if the thread that made it and the one that last began work on it have ended; calls with
 * its handle then do nothing. -ENOSPC if there is no such watch. Both are signal-safe. */
int sw_watch_create(const char *name, uint32_t deadline_ms, struct sw_watch **out);
void sw_watch_destroy(struct sw_watch *watch);

/* The calling thread's work begins, and must end or beat within the deadline. Between an end and
 * the next begin the watch is idle, which is never a hang. They do not nest: a second begin starts
 * the deadline afresh. Each makes no system call unless it has to wake the monitor, takes NULL, and
 * is signal-safe. */
void sw_watch_begin(struct sw_watch *watch);
void sw_watch_beat(struct sw_watch *watch);
void sw_watch_end(struct sw_watch *watch);

/* For a tool that marks the loop of a program which it does not know, as `stackwatch run` does.
 * `fd` is a descriptor that the loop waits for, or -1. From now on a missed deadline is no hang if
 * that descriptor has been closed, or if the thread has waited for events unmarked. Signal-safe. */
void sw_watch_infer(struct sw_watch *watch, int fd);

/* A deadline for a piece of work on the calling thread. Its members are private. */
struct sw_scope {
    uint64_t opaque[4];
};

/* The thread must reach the scope's end within deadline_ms; 0 is no deadline. Scopes nest, and a
 * stall is logged once, under the name of the scope that is due first. `name` must last until the
 * end, and is cut at 63 bytes. End a scope on the thread that began it. That also ends the scopes
 * inside it, and a second end does nothing. Scopes end with their thread, and need no monitor.
 *
 * A thread's first scope maps a page, or takes over that of a thread which has ended. From then on
 * both calls are signal-safe, and make no system call unless they have to wake the monitor. */
void sw_scope_begin(struct sw_scope *scope, const char *name, uint32_t deadline_ms);
void sw_scope_end(struct sw_scope *scope);

/* Sets a note that every later log shows; a NULL value removes it. At most 32 notes, with keys of
 * 47 bytes and values of 207. Signal-safe. */
int sw_note_set(const char *key, const char *value);

/* Sets a note that belongs to the calling thread, and ends with it. In a log about this thread it
 * takes the place of the process's note with that key. A thread has at most 12, of the same sizes.
 * Its first maps a page, as a scope does. */
int sw_thread_note_set(const char *key, const char *value);

/* Records that something has happened, with the time and the calling thread. Every log shows the
 * latest 64. The text is copied, and cut at 235 bytes. Signal-safe. */
int sw_breadcrumb(const char *text);

/* Says why the calling thread is about to crash, for an assert macro or a logger's fatal level.
 * The log of a crash of this thread in the next 10 seconds quotes it. A message of more than 511
 * bytes loses its middle. NULL takes it back. Signal-safe. */
void sw_crash_reason_set(const char *message);

/* Takes note of the libraries that are loaded now, so that a crash in one that has been closed
 * since can name it. The monitor does this by itself from time to time; call it before dlclose() to
 * be sure. Signal-safe. */
void sw_libraries_remember(void);

enum sw_report_flag {
    SW_REPORT_NO_CRASH_MESSAGES = 1, /* as SW_MONITOR_NO_CRASH_MESSAGES, which applies here too */
};

struct sw_report_opts {
    size_t size;
    /* From a crash handler: its second and third arguments. */
    const void *siginfo;
    const void *ucontext;
    /* From a watchdog: the thread, how long it has stalled, and what to call it. */
    const char *name;
    int32_t tid;
    uint32_t stalled_ms;
    uint64_t flags; /* sw_report_flag */
};

/* Writes a whole fault log to fd, for a program with a crash handler or watchdog of its own. opts
 * may be NULL, for a dump of all threads. It needs no monitor, and has a history if a sampler
 * runs. Waits for the library's threads for four seconds at most, and works without them. Never
 * raises SIGPIPE. Signal-safe, in 2 KiB of stack. A first call that is bound lazily takes up to
 * 4 KiB more in the dynamic linker, which linking with -z now avoids. */
int sw_report_write(int fd, const struct sw_report_opts *opts);

#ifdef __cplusplus
}
#endif

#endif
