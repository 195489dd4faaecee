/* Runs a program as a child that stands in for this process: it gets our signals, and we end as
 * it did. */
#ifndef SWI_TOOLS_COMMANDS_SYSCALLS_CHILD_H
#define SWI_TOOLS_COMMANDS_SYSCALLS_CHILD_H

#include "base/util.h"

#include <signal.h>

struct swi_child {
    const char *path;
    char **argv;
    int pid;
    int status; /* as wait() gave it */
    /* As we were given them, for the program. */
    sigset_t mask;
    struct sigaction on_child;
};

/* Once: blocks the signals that will be passed on. */
void swi_child_prepare(struct swi_child *child);

/* Forks a child that stops just short of its exec. `pid_variable`, unless NULL, is set to its
 * pid in its environment. Returns an exit status, having said why it failed. */
int swi_child_start(struct swi_child *child, const char *pid_variable);

void swi_child_resume(const struct swi_child *child);

/* Ends a child that was never resumed. */
void swi_child_discard(struct swi_child *child);

/* Passes signals on for at most this long. True once the child has ended. */
bool swi_child_wait(struct swi_child *child, uint64_t timeout_ns);

/* Returns its exit status, or dies of its signal. */
int swi_child_end_alike(const struct swi_child *child);

#endif
