/* A host of THREADS threads, which idle or work for WORK_US in every 50 ms, until its input ends.
 * Usage: threads THREADS WORK_US */
#include "bench/loads/load.h"

#include <pthread.h>

static int64_t work_ns;

static void live(void)
{
    while (!work_ns)
        pause();
    for (;;) {
        for (int64_t end = now_ns() + work_ns; now_ns() < end;)
            continue;
        usleep(50000);
    }
}

static void *run_thread(void *unused)
{
    call_at_depth(32, live);
    return unused;
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage: threads THREADS WORK_US");
    work_ns = number(argv[2]) * INT64_C(1000);
    pthread_t thread;
    for (int i = 1; i < number(argv[1]); i++)
        require(!pthread_create(&thread, NULL, run_thread, NULL), "cannot start a thread");
    while (getchar() != EOF)
        continue;
    return 0;
}
