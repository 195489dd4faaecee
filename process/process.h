/* A handle on a process, ours or another's: where its /proc files are, and a view of its memory.
 * It holds no descriptor and may be copied. Signal-safe. */
#ifndef SWI_PROCESS_PROCESS_H
#define SWI_PROCESS_PROCESS_H

#include "process/memory.h"

enum { SWI_PROC_PATH_BYTES = 80 };

struct swi_process {
    int pid; /* 0 for this process, so that its handle outlasts a fork */
    int tid; /* of another process: a thread that was alive when the handle was made */
    struct swi_memory memory;
};

extern const struct swi_process swi_own_process;

/* pid 0, or our own, gives this process. Another one's memory and system calls can be read only
 * with the right to ptrace it; reading neither stops nor wakes it. */
struct swi_process swi_process_of(int pid);

int swi_process_pid(const struct swi_process *process);

/* The path of a file that all threads share, such as "maps", "exe" or "fd/3". It goes through a
 * live thread, because the main thread's files are empty once that has called pthread_exit. */
const char *swi_process_path(const struct swi_process *process, const char *file,
                             char path[SWI_PROC_PATH_BYTES]);

/* The path of one thread's file. With a `proc_tid` of 0, that of a file of the process's own
 * directory, such as "task". */
const char *swi_thread_path(const struct swi_process *process, int proc_tid, const char *file,
                            char path[SWI_PROC_PATH_BYTES]);

/* Reads a symbolic link and ends it with a NUL. Returns its length or a negative errno. */
long swi_read_link(int dir_fd, const char *path, char *target, size_t size);

#endif
