/* Hangs on a pipe whose writer waits for a file lock that a third process holds, among 100 other
 * processes with 5,000 descriptors. Gives the time from the deadline until the log has been
 * written, or with `inspect` prints its pid and waits to be looked at. Usage: chain watched|inspect
 */
#include "bench/loads/load.h"

#include <fcntl.h>
#include <signal.h>
#include <stackwatch/stackwatch.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>

enum { DEADLINE_MS = 200, CROWD = 100, DESCRIPTORS_EACH = 50, PATIENCE_S = 30 };

static int64_t began_ns;
static int ready[2];

static void on_fault(const struct sw_fault *fault, void *context)
{
    (void)context;
    result("late_ns", (double)(now_ns() - began_ns - DEADLINE_MS * INT64_C(1000000)));
    require(access(fault->log_path, R_OK) == 0, "there is no log");
    require(strstr(fault->verdict, "held by holder") != NULL, fault->verdict);
    (void)fflush(stdout);
    _exit(0);
}

static void open_many(void)
{
    int pair[2];
    for (int opened = 0; opened < DESCRIPTORS_EACH; opened += 5)
        require(!pipe(pair) && !socketpair(AF_UNIX, SOCK_STREAM, 0, pair) &&
                    open("crowd.dat", O_RDWR | O_CREAT, 0600) >= 0,
                "cannot open descriptors");
}

static void take_lock(void)
{
    require(flock(open("chain.lock", O_RDWR | O_CREAT, 0600), LOCK_EX) == 0, "cannot lock");
}

/* Either step may be NULL. Returns once the child has done the first. */
static void start(const char *name, void (*first)(void), void (*then)(void))
{
    char byte = 0;
    pid_t child = fork();
    require(child >= 0, "cannot fork");
    if (child) {
        require(read(ready[0], &byte, 1) == 1, "a child has failed");
        return;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    prctl(PR_SET_NAME, name);
    if (first)
        first();
    require(write(ready[1], &byte, 1) == 1, "the parent has gone");
    if (then)
        then();
    sleep(PATIENCE_S);
    _exit(0);
}

int main(int argc, char **argv)
{
    int data[2];
    char byte;
    struct sw_watch *watch = NULL;
    struct sw_monitor_opts opts = {.size = sizeof opts, .callback = on_fault};
    require(argc == 2 && !pipe(ready), "usage: chain watched|inspect");
    for (int i = 0; i < CROWD; i++)
        start("crowd", open_many, NULL);
    start("holder", take_lock, NULL);
    require(!pipe(data), "no pipe");
    start("writer", NULL, take_lock);
    close(data[1]);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (strcmp(argv[1], "watched") == 0)
        require(!sw_monitor_start(&opts) && !sw_watch_create("main", DEADLINE_MS, &watch),
                "no monitor");
    result("pid", getpid());
    (void)fflush(stdout);
    began_ns = now_ns();
    sw_watch_begin(watch);
    alarm(PATIENCE_S);
    require(read(data[0], &byte, 1) > 0, "the hang was not reported");
}
