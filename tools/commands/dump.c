/* stackwatch dump: asks a running process for a fault log, through its dump_request. */
#include "base/clock.h"
#include "base/sys.h"
#include "monitor/dump_request.h"
#include "process/proc.h"
#include "tools/cli.h"
#include "tools/commands/commands.h"

#include <getopt.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATIENCE (15 * SWI_SECOND)

static const char help[] =
    "Usage: stackwatch dump PID\n\n"
    "Asks a running process for a fault log of all its threads, and prints the log's path. The\n"
    "process must run under `stackwatch run` or have called sw_monitor_start(); any other is left\n"
    "alone: use `stackwatch inspect` for it. Only its own user and root may ask.\n\n"
    "Example:\n"
    "  less \"$(stackwatch dump 4711)\"\n";

struct search {
    int dir_fd; /* of the threads, and then of the reporter's descriptors */
    int request_fd;
    bool denied;
};

static void try_descriptor(void *context, const char *name)
{
    static const char wanted[] = "/memfd:" SWI_DUMP_REQUEST_NAME " (deleted)";
    struct search *search = context;
    char target[sizeof wanted + 1] = {0};
    if (search->request_fd >= 0)
        return;
    if (readlinkat(search->dir_fd, name, target, sizeof wanted) < 0)
        search->denied |= errno == EACCES;
    else if (strcmp(target, wanted) == 0)
        search->request_fd = swi_open(search->dir_fd, name, O_RDWR | O_NONBLOCK);
}

static void try_thread(void *context, const char *tid)
{
    struct search *search = context;
    char path[64];
    char name[32];
    swi_read_file(search->dir_fd, swi_format(path, sizeof path, "%s/comm", tid), name, sizeof name);
    if (search->request_fd >= 0 || strcmp(name, SWI_REPORTER_NAME "\n") != 0)
        return;
    swi_format(path, sizeof path, "%s/fd", tid);
    struct search inner = {swi_open(search->dir_fd, path, O_RDONLY | O_DIRECTORY), -1, false};
    search->denied |= inner.dir_fd == -EACCES;
    swi_each_entry(inner.dir_fd, try_descriptor, &inner);
    swi_close(&inner.dir_fd);
    search->request_fd = inner.request_fd;
    search->denied |= inner.denied || inner.request_fd == -EACCES;
}

/* The process may be anyone's, so the page is used only if it cannot shrink under us. */
static struct swi_dump_request_page *map_request_page(int fd)
{
    struct stat info;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &info) != 0 ||
        (size_t)info.st_size < sizeof(struct swi_dump_request_page))
        return NULL;
    void *page =
        mmap(NULL, sizeof(struct swi_dump_request_page), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return page == MAP_FAILED ? NULL : page;
}

static int ask(struct swi_dump_request_page *page, int tasks_fd, long pid)
{
    uint32_t ticket = __atomic_add_fetch(&page->asked, 1, __ATOMIC_RELAXED);
    uint64_t deadline = swi_now() + PATIENCE;
    while ((int32_t)(__atomic_load_n(&page->answered, __ATOMIC_ACQUIRE) - ticket) < 0) {
        struct stat info;
        if (fstat(tasks_fd, &info) != 0 || info.st_nlink <= 3)
            return swi_complain("process %ld ended before it had written a log", pid);
        if (swi_now() > deadline)
            return swi_complain("process %ld has not answered; it may be stopped or frozen", pid);
        swi_sleep_until(swi_now() + 10 * SWI_MS);
    }
    int length = (int)sizeof page->path;
    if (page->error)
        return swi_complain("process %ld cannot write in %.*s: %s; the log went to its stderr", pid,
                            length, page->path, swi_strerror(page->error));
    char line[4 * sizeof page->path + 2];
    return swi_show(swi_format(line, sizeof line, "%.*s\n", length, page->path));
}

static int dump(long pid)
{
    char path[64];
    swi_format(path, sizeof path, "/proc/%ld/task", pid);
    struct search search = {swi_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY), -1, false};
    if (search.dir_fd == -ENOENT)
        return swi_complain("there is no process %ld", pid);
    swi_each_entry(search.dir_fd, try_thread, &search);
    struct swi_dump_request_page *page =
        search.request_fd < 0 ? NULL : map_request_page(search.request_fd);
    if (page)
        return ask(page, search.dir_fd, pid);
    if (search.denied || search.dir_fd < 0)
        return swi_complain(
            "process %ld: permission denied; only root and its own user may ask, and "
            "only root once it has changed its user",
            pid);
    return swi_complain("process %ld has no stackwatch monitor that takes requests; "
                        "`stackwatch inspect %ld` needs none",
                        pid, pid);
}

int swi_command_dump(int argc, char **argv)
{
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    int option = getopt_long(argc, argv, ":h", options, NULL);
    if (option != -1)
        return option == 'h' ? swi_show(help) : swi_option_error(option, argv);
    if (argc - optind != 1)
        return swi_usage_error("dump", "give one PID");
    long pid;
    return swi_option_number("dump", "PID", argv[optind], 1, INT32_MAX, &pid) ? dump(pid)
                                                                              : SWI_EXIT_USAGE;
}
