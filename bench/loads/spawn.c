/* Runs a command several times, its output discarded, and gives its median time and its peak
 * memory. A script cannot: its own size would count as the child's. Usage: spawn TIMES CMD... */
#include "bench/loads/load.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { TIMES_MAX = 1000 };

int main(int argc, char **argv)
{
    static double times[TIMES_MAX];
    int count = argc > 2 ? number(argv[1]) : 0;
    require(count > 0 && count <= TIMES_MAX, "usage: spawn TIMES CMD...");
    /* The first perf event on an idle system makes the kernel patch itself. Let this be it. */
    open_floor_event(1, 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    for (int i = 0; i < count; i++) {
        pid_t child;
        int status;
        int64_t start = now_ns();
        require(!posix_spawnp(&child, argv[2], &actions, NULL, argv + 2, environ) &&
                    waitpid(child, &status, 0) == child && status == 0,
                "the command failed");
        times[i] = (double)(now_ns() - start);
    }
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    result("wall_ns", median(times, (size_t)count));
    result("least_ns", times[0]);
    result("peak_kib", (double)usage.ru_maxrss);
    return 0;
}
