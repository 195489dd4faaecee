/* Samples two threads for a second, one spinning and one stuck on a mutex, prints their call
 * trees, and attaches the frame map to a fault log of the app's own.
 *
 *     one_shot LOG */
#include <stackwatch/lperf.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t started;
static atomic_bool done;
static int tids[2];

__attribute__((noinline)) static void rebuild_index(void)
{
    while (!done) {
    }
}

static void *indexer(void *unused)
{
    pthread_mutex_lock(&table_lock);
    tids[0] = (int)syscall(SYS_gettid);
    pthread_barrier_wait(&started);
    rebuild_index();
    pthread_mutex_unlock(&table_lock);
    return unused;
}

__attribute__((noinline)) static void look_up_row(void)
{
    pthread_mutex_lock(&table_lock);
    if (pthread_mutex_unlock(&table_lock) != 0)
        abort();
}

static void *reader(void *unused)
{
    tids[1] = (int)syscall(SYS_gettid);
    pthread_barrier_wait(&started);
    look_up_row();
    return unused;
}

static int print_trees(const char *map, size_t size)
{
    struct sw_profile *profile;
    int result = sw_profile_load(map, size, &profile);
    for (size_t i = 0; result == 0 && i < 2; i++) {
        dprintf(STDOUT_FILENO, "\nThread %d, %s:\n", tids[i], i ? "stuck on a mutex" : "spinning");
        result = sw_profile_write(profile, SW_FORMAT_TREE, tids[i], STDOUT_FILENO);
    }
    sw_profile_destroy(profile);
    return result;
}

static int write_fault_log(const char *path, const char *map)
{
    FILE *log = fopen(path, "w");
    if (!log || fprintf(log, "The reader has stalled. Sampled stacks:\n%s", map) < 0 ||
        fclose(log) != 0) {
        perror(path);
        return -1;
    }
    printf("\nFault log with the frame map attached: %s\n", path);
    return 0;
}

int main(int argc, char **argv)
{
    PrepareProcessSampling();
    pthread_t threads[2];
    pthread_barrier_init(&started, NULL, 3);
    pthread_create(&threads[0], NULL, indexer, NULL);
    pthread_create(&threads[1], NULL, reader, NULL);
    pthread_setname_np(threads[0], "indexer");
    pthread_setname_np(threads[1], "reader");
    pthread_barrier_wait(&started);

    char *map = NULL;
    size_t size;
    int result = StartProcessSampling(0, tids, 2, 100, 1000);
    if (result == 0)
        result = CollectSampleStack(&map, &size);
    FinishProcessSampling();
    if (result == 0)
        result = print_trees(map, size);
    if (result == 0)
        result = write_fault_log(argc > 1 ? argv[1] : "fault.log", map);
    else
        (void)fprintf(stderr, "stackwatch: %s\n", sw_last_error());
    free(map);

    done = true;
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    return result == 0 ? 0 : 1;
}
