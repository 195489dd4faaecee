/* Threads of our own: they take no signals, and samplers and tracers can tell them apart. */
#ifndef SWI_PROCESS_OWN_THREADS_H
#define SWI_PROCESS_OWN_THREADS_H

#include "base/error.h"

#include <pthread.h>

/* The thread that ends the process if the host leaves that to its last thread. */
#define SWI_COURIER_NAME "sw-courier"

struct swi_own_thread {
    pthread_t handle;
    const char *name; /* starts with "sw-" */
    void (*run)(void *argument);
    void *argument;
    int tid; /* set by the thread itself; certain only after the join */
};

/* Starts thread->run with all signals blocked. *thread must outlive it. Not signal-safe: it
 * allocates. Returns 0 or a negative errno. */
int swi_thread_start(struct swi_own_thread *thread, struct swi_error *error);

/* Also waits, for a second at most, until the kernel has taken the thread out of the process. */
void swi_thread_join(struct swi_own_thread *thread);

/* The rest is signal-safe. */

enum { SWI_OWN_THREADS_MAX = 128 };

/* A thread counts from its first instruction in our code until its function returns. */
bool swi_thread_is_ours(int tid);

/* Whether it is among the last thousand or so of ours to have ended. */
bool swi_thread_was_ours(int tid);

/* Whether a thread with this name and signal mask belongs to any copy of the library. */
bool swi_thread_is_marked(const char *name, uint64_t blocked_signals);

/* Which of our long-lived threads it looks like, or -1. Those of version 0.1.0 bear no mark, nor do
 * ours for the instant in which they block every signal. */
enum { SWI_WORKER_NAMES = 3 };
int swi_worker_it_resembles(const char *name, uint64_t blocked_signals);

/* The CPU time that our threads have used. */
uint64_t swi_own_cpu(void);

/* True while a thread has been created that swi_thread_is_ours() does not know yet. */
bool swi_thread_is_starting(void);

/* For a forked child, which has none of them. */
void swi_threads_reset_after_fork(void);

/* Gives the calling thread, and those that it starts, an empty descriptor table of their own. The
 * host cannot close what they open, and their close() cannot drop the host's fcntl locks. Such a
 * thread must never be the process's last: exit() would run without the host's stdout.
 * False where the kernel or a filter refuses; the table is then still the host's. */
bool swi_thread_detach_fds(void);

#endif
