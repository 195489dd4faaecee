/* Sums the time that a child spends blocked in system calls, from the samples of the preload
 * library. It needs no privilege. */
#include "base/sort.h"
#include "report/capture/capture.h"
#include "tools/commands/launch.h"
#include "tools/commands/syscalls/methods.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define CAPTURE_NAME "capture"
#define DEFAULT_FREQ "500"

static int set_up(const char *program, const char *dir)
{
    char capture[PATH_MAX + sizeof CAPTURE_NAME];
    char culprit[PATH_MAX];
    const char *obstacle = swi_preload_check(program, culprit);
    if (obstacle)
        swi_warn("%s %s, so without privilege its calls cannot be seen", culprit, obstacle);
    if (!swi_preload_is_impossible(obstacle) && swi_set_up_preload())
        return SWI_EXIT_FAILURE;
    (void)snprintf(capture, sizeof capture, "%s/" CAPTURE_NAME, dir);
    if (setenv("STACKWATCH_OUTPUT", capture, 1) || setenv("STACKWATCH_FAULT_DIR", dir, 0) ||
        setenv("STACKWATCH_FREQ", DEFAULT_FREQ, 0) || setenv("STACKWATCH_CPU_BUDGET", "100", 0))
        return swi_complain("out of memory");
    return SWI_EXIT_OK;
}

static void read_capture(int dir_fd, const char *name, struct swi_profile *profile)
{
    struct stat status;
    struct swi_error error;
    int fd = openat(dir_fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    size_t size = fd >= 0 && !fstat(fd, &status) ? (size_t)status.st_size : 0;
    void *bytes = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    if (bytes != MAP_FAILED) {
        int result = swi_read_capture(profile, bytes, size, &error);
        if (result < 0 && result != -ENODATA)
            swi_warn("some samples are unreadable: %s", error.text);
        munmap(bytes, size);
    }
    if (fd >= 0)
        close(fd);
}

/* Reads the capture of each process, and removes the directory. */
static void take_captures(const char *dir, struct swi_profile *profile)
{
    DIR *listing = opendir(dir);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (swi_starts_with(entry->d_name, CAPTURE_NAME))
            read_capture(dirfd(listing), entry->d_name, profile);
        unlinkat(dirfd(listing), entry->d_name, 0);
    }
    if (listing)
        closedir(listing);
    rmdir(dir);
}

static int compare_samples(const void *left, const void *right, void *context)
{
    (void)context;
    const struct swi_sample *a = left;
    const struct swi_sample *b = right;
    if (a->thread != b->thread)
        return SWI_ORDER(a->thread, b->thread);
    return a->stack != b->stack ? SWI_ORDER(a->stack, b->stack) : SWI_ORDER(a->syscall, b->syscall);
}

/* The program's thread waits for ours as the library starts and stops. */
static bool waits_in_our_library(const struct swi_profile *profile, const struct swi_sample *sample)
{
    const struct swi_frame *leaf = swi_leaf_frame(profile, sample->stack);
    return strstr(swi_profile_string(profile, profile->modules.at[leaf->module].path),
                  "/libstackwatch.so");
}

static void add_wait(struct swi_syscall_sums *sums, const struct swi_syscall_set *calls,
                     const struct swi_sample *sample, uint64_t duration_ns)
{
    const struct swi_profile *profile = &sums->profile;
    const char *name = swi_profile_string(profile, sample->syscall);
    int number = swi_syscall_number(name);
    if ((calls && (number < 0 || !calls->has[number])) || waits_in_our_library(profile, sample))
        return;
    struct swi_syscall_row *row =
        swi_sums_row(sums, number < 0 ? name : swi_tracepoint_name(number));
    if (!row)
        return;
    row->total_ns += duration_ns;
    struct swi_slow_call *slow = swi_sums_rank(sums, duration_ns);
    if (!slow)
        return;
    const struct swi_thread *thread = &profile->threads.at[sample->thread];
    const char *comm = swi_profile_string(profile, thread->name);
    memcpy(slow->name, row->name, sizeof slow->name);
    memcpy(slow->comm, comm, strnlen(comm, sizeof slow->comm - 1));
    slow->pid = thread->pid;
    slow->tid = thread->tid;
    slow->stack = sample->stack;
}

static void sum_samples(struct swi_syscall_sums *sums, const struct swi_syscall_set *calls)
{
    const struct swi_profile *profile = &sums->profile;
    struct swi_sample *samples = profile->samples.at;
    size_t count = profile->samples.count;
    sums->period_ns = profile->events.at[profile->events.count - 1].period_ns;
    swi_sort(samples, count, sizeof *samples, compare_samples, NULL);
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint64_t periods = 0;
        for (; end < count && !compare_samples(&samples[first], &samples[end], NULL); end++)
            periods += samples[end].state == SWI_STATE_BLOCKED ? samples[end].count : 0;
        if (periods && samples[first].syscall)
            add_wait(sums, calls, &samples[first],
                     periods * profile->events.at[samples[first].event].period_ns);
        else
            sums->lost += periods;
    }
}

int swi_sample_child(struct swi_child *child, const struct swi_syscall_set *calls,
                     struct swi_syscall_sums *sums)
{
    char dir[PATH_MAX];
    const char *parent = getenv("TMPDIR");
    parent = parent && parent[0] == '/' ? parent : "/tmp";
    (void)snprintf(dir, sizeof dir, "%s/stackwatch-syscalls-XXXXXX", parent);
    if (!mkdtemp(dir))
        return swi_complain("cannot keep samples in %s: %s; set TMPDIR", parent, strerror(errno));
    int status = set_up(child->path, dir);
    if (!status)
        status = swi_child_start(child, "STACKWATCH_PID");
    if (!status)
        swi_child_resume(child);
    while (!status && !swi_child_wait(child, SWI_SECOND)) {
    }
    take_captures(dir, &sums->profile);
    sum_samples(sums, calls);
    return status;
}
