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
 * unshare(CLONE_NEWUSER). Captures are written out; histories are dropped. Returns 1 if they were
 * running, 0 if not. sw_resume() starts them again, and with them the monitor and the samplers of
 * all threads; so does any call that needs them. Both allocate. */
int sw_suspend(void);
int sw_resume(void);

/* Writes out every capture, so that it is complete should the process exec or _exit next; exit()
 * does this by itself. Waits for two seconds at most. Signal-safe. */
int sw_flush(void);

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
};

/* Starts sampling and returns at once. opts may be NULL. The caller releases *out with
 * sw_sampler_destroy(). Several samplers may run side by side.
 * -EINVAL for a bad option; -ESRCH for a tid that is not a live thread of this process. */
int sw_sampler_create(const struct sw_sampler_opts *opts, struct sw_sampler **out);

/* Stops sampling and completes the capture; the history stays readable. Reports a capture that
 * could not be written. */
int sw_sampler_stop(struct sw_sampler *sampler);

/* Stops it too, and a monitor that uses it. No other call may be using it. Takes NULL. */
void sw_sampler_destroy(struct sw_sampler *sampler);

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
    uint64_t own_cpu_ns; /* of the library's threads */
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

#ifdef __cplusplus
}
#endif

#endif
