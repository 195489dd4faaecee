/* Starts, signals and outlives the program of stackwatch syscalls. */
#include "tools/commands/syscalls/child.h"

#include "base/clock.h"
#include "tools/commands/launch.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Job control stops and continues the whole process group, and must stop us too. */
static sigset_t passed_signals(void)
{
    sigset_t set;
    sigfillset(&set);
    sigdelset(&set, SIGTSTP);
    sigdelset(&set, SIGTTIN);
    sigdelset(&set, SIGTTOU);
    return set;
}

void swi_child_prepare(struct swi_child *child)
{
    sigset_t passed = passed_signals();
    sigprocmask(SIG_BLOCK, &passed, &child->mask);
    /* If it is ignored, the kernel throws the child's status away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &child->on_child);
}

static void become_program(const struct swi_child *child, const char *pid_variable)
{
    char pid[16];
    if (pid_variable)
        setenv(pid_variable, swi_format(pid, sizeof pid, "%d", getpid()), 1);
    sigaction(SIGCHLD, &child->on_child, NULL);
    sigprocmask(SIG_SETMASK, &child->mask, NULL);
    /* kill() has returned when the stop takes effect, so the first call in the trace is execve. */
    kill(getpid(), SIGSTOP);
    _exit(swi_exec_program(child->path, child->argv));
}

int swi_child_start(struct swi_child *child, const char *pid_variable)
{
    child->pid = fork();
    if (child->pid < 0)
        return swi_complain("cannot start %s: %s", child->path, strerror(errno));
    if (child->pid == 0)
        become_program(child, pid_variable);
    if (waitpid(child->pid, &child->status, WUNTRACED) < 0 || !WIFSTOPPED(child->status))
        return swi_complain("%s was killed before it could start", child->path);
    return SWI_EXIT_OK;
}

void swi_child_resume(const struct swi_child *child)
{
    kill(child->pid, SIGCONT);
}

void swi_child_discard(struct swi_child *child)
{
    kill(child->pid, SIGKILL);
    waitpid(child->pid, &child->status, 0);
}

/* The terminal sends its keys to the whole group, the child included. Nor does the child get back
 * what it sent itself, as to its own group. */
static bool should_pass(const struct swi_child *child, const siginfo_t *info)
{
    int number = info->si_signo;
    if (info->si_code == SI_KERNEL)
        return number != SIGINT && number != SIGQUIT && number != SIGWINCH;
    return info->si_code <= 0 && info->si_pid != child->pid && info->si_pid != getpid();
}

bool swi_child_wait(struct swi_child *child, uint64_t timeout_ns)
{
    sigset_t passed = passed_signals();
    struct timespec timeout = swi_timespec(timeout_ns);
    siginfo_t info;
    if (sigtimedwait(&passed, &info, &timeout) > 0 && should_pass(child, &info)) {
        if (info.si_code == SI_QUEUE)
            sigqueue(child->pid, info.si_signo, info.si_value);
        else
            kill(child->pid, info.si_signo);
    }
    return waitpid(child->pid, &child->status, WNOHANG) != 0;
}

int swi_child_end_alike(const struct swi_child *child)
{
    if (!WIFSIGNALED(child->status))
        return WEXITSTATUS(child->status);
    int number = WTERMSIG(child->status);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    prctl(PR_SET_DUMPABLE, 0); /* a core file of ours would replace the program's */
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    return 128 + number; /* the first process of a pid namespace survives its own signals */
}
