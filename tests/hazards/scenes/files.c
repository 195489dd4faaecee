/* Programs that care about their descriptors and locks. */
#include "tests/hazards/scenes/scene.h"

#include <link.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* Long enough for a chunk of the capture, and so for every file to be opened for its names. */
static void work_until_named(void)
{
    sampled_work();
    execv("/absent", (char *[]){"absent", NULL});
}

static int locked[16];
static size_t locked_count;

static int lock_module(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    struct flock lock = {.l_type = F_RDLCK, .l_start = getpid(), .l_len = 1};
    int fd = open(*module->dlpi_name ? module->dlpi_name : "/proc/self/exe", O_RDONLY);
    if (fd >= 0 && locked_count < 16) {
        CHECK(fcntl(fd, F_SETLK, &lock) == 0);
        locked[locked_count++] = fd;
    }
    return 0;
}

SCENE(locks_its_own_binaries)
{
    dl_iterate_phdr(lock_module, NULL);
    CHECK(locked_count >= 3);
    work_until_named();
    for (size_t i = 0; i < locked_count; i++) {
        /* A query in the name of the open file conflicts with the process's own lock. */
        struct flock lock = {.l_type = F_WRLCK, .l_start = getpid(), .l_len = 1};
        CHECK(fcntl(locked[i], F_OFD_GETLK, &lock) == 0 && lock.l_type == F_RDLCK);
    }
}

SCENE(closes_every_fd_and_reuses_the_numbers)
{
    struct stat status;
    closefrom(0);
    for (int fd = 0; fd < 200; fd++)
        CHECK(open("reused", O_RDWR | O_CREAT, 0600) == fd);
    CHECK(pwrite(0, "mine", 4, 0) == 4);
    work_until_named();
    for (int fd = 0; fd < 200; fd++)
        CHECK(lseek(fd, 0, SEEK_CUR) == 0);
    CHECK(fstat(0, &status) == 0 && status.st_size == 4);
}

SCENE(expects_the_lowest_fd)
{
    for (uint64_t end = cpu_ns() + 60 * MS; cpu_ns() < end;)
        CHECK(dup(0) == 3 && close(3) == 0);
    sampled_work();
}

static int ends[2];

static void close_and_see_the_end(void)
{
    struct pollfd reader = {ends[0], POLLIN, 0};
    await_source();
    CHECK(close(ends[1]) == 0 && poll(&reader, 1, 20000) == 1 && reader.revents & POLLHUP);
    sampled_work();
}

/* The library's threads start while the pipe is open, and must not keep it so. */
SCENE(waits_for_the_end_of_a_pipe)
{
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0)
        close_and_see_the_end();
    else if (close(ends[1]) == 0)
        reap(child);
}

SCENE(allows_itself_no_fds)
{
    await_source();
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
    in_thread(work_until_named, 0);
    in_child(work_until_named);
}

/* Writing past this limit raises SIGXFSZ, which kills. */
SCENE(allows_itself_no_file_size)
{
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}) == 0);
    work_until_named();
    in_child(work_until_named);
}
