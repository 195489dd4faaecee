/* Reading and parsing the /proc files of a thread. The parsers are pure. All signal-safe. */
#ifndef SWI_PROCESS_PROC_H
#define SWI_PROCESS_PROC_H

#include "base/cursor.h"
#include "base/util.h"

enum { SWI_THREAD_NAME_BYTES = 16 };

/* Reads the start of a file and ends it with a NUL. Returns its length or a negative errno. */
long swi_read_file(int dir_fd, const char *path, char *buffer, size_t size);

/* Reads a file that holds one decimal number, such as a sysctl. */
bool swi_read_number(const char *path, int64_t *value);

/* Calls `visit` for each line of fd, without its newline, until that returns false. A line longer
 * than the buffer is cut. Returns 0 or a negative errno. */
int swi_each_line(int fd, char *buffer, size_t size,
                  bool (*visit)(void *context, struct swi_cursor line), void *context);

/* swi_each_line() for a file that is not open. `path` may lie in the buffer. */
int swi_each_line_at(const char *path, char *buffer, size_t size,
                     bool (*visit)(void *context, struct swi_cursor line), void *context);

/* Calls `visit` for each entry of an open directory but . and .., from its start.
 * Returns 0 or a negative errno. */
int swi_each_entry(int dir_fd, void (*visit)(void *context, const char *name), void *context);

/* The same for the entries whose names are numbers, as those of threads and descriptors are. */
int swi_each_number(int dir_fd, void (*visit)(void *context, int number), void *context);

/* swi_each_number() for a directory that is not open. */
int swi_each_number_at(const char *path, void (*visit)(void *context, int number), void *context);

/* Whether the kernel is gVisor, which imitates Linux in user space. */
bool swi_is_gvisor(void);

struct swi_proc_stat {
    char name[SWI_THREAD_NAME_BYTES];
    char state; /* R, S, D, T, t, Z ... */
    int parent;
    int group;      /* the process group */
    uint64_t flags; /* the kernel's PF_ bits */
    uint64_t user_ticks, system_ticks;
    uint64_t start_ticks; /* since boot; with the tid, this identifies a thread */
};

bool swi_proc_parse_stat(struct swi_cursor text, struct swi_proc_stat *stat);

struct swi_proc_status {
    char state;
    int pid;                  /* of the thread's process */
    uint32_t uid;             /* the effective one */
    int inner_tid;            /* the tid in the thread's own pid namespace; 0 if not given */
    uint64_t blocked_signals; /* bit n-1 for signal n */
    uint64_t pending_signals; /* of those sent to this thread alone */
    uint64_t queued_signals;  /* of the whole user; each timer counts as one */
    uint64_t queue_limit;     /* RLIMIT_SIGPENDING; 0 if not given */
    uint64_t times_blocked;   /* voluntary context switches */
    uint64_t seccomp;
    uint64_t seccomp_filters;
};

void swi_proc_parse_status_line(struct swi_cursor line, struct swi_proc_status *status);
int swi_proc_read_status(int dir_fd, const char *path, struct swi_proc_status *status);

/* The same from a file that is kept open, which costs half as much. */
int swi_proc_reread_status(int fd, struct swi_proc_status *status);

struct swi_proc_syscall {
    bool running; /* on a CPU or waiting for one; the rest is then unset */
    long number;  /* -1: blocked outside a system call, as in a page fault */
    uint64_t args[6];
    uint64_t sp;
    uint64_t pc;
};

bool swi_proc_parse_syscall(struct swi_cursor text, struct swi_proc_syscall *call);

struct swi_proc_schedstat {
    uint64_t run_ns;  /* as of the last tick or switch */
    uint64_t wait_ns; /* finished waits for a CPU */
    uint64_t slices;  /* times that the thread was given one */
};

bool swi_proc_parse_schedstat(struct swi_cursor text, struct swi_proc_schedstat *stat);

#endif
