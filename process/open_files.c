/* Reads the descriptor tables of all processes. */
#include "process/open_files.h"

#include "base/clock.h"
#include "base/sort.h"
#include "base/sys.h"
#include "process/proc.h"

#include <unistd.h>

struct scan {
    struct swi_open_files *files;
    uint64_t deadline_ns;
    SWI_VEC(int) pids;
    struct swi_fd table; /* the one being read */
    int dir_fd;
    size_t seen;
};

static void add_pid(void *context, int pid)
{
    struct scan *scan = context;
    int *row = swi_vec_push(&scan->pids);
    scan->files->is_cut_short |= !row;
    if (row)
        *row = pid;
}

static int by_distance(const void *left, const void *right, void *centre)
{
    int a = *(const int *)left - *(const int *)centre;
    int b = *(const int *)right - *(const int *)centre;
    return SWI_ORDER(SWI_MAX(a, -a), SWI_MAX(b, -b));
}

static void add_descriptor(struct scan *scan, const char *name)
{
    char target[SWI_FD_TARGET_BYTES];
    struct swi_cursor digits = swi_cursor(name, strlen(name));
    swi_read_link(scan->dir_fd, name, target, sizeof target);
    struct swi_file_key file = swi_file_key_of(target);
    if (file.type == SWI_FILE_OTHER)
        return;
    struct swi_open_file *row = swi_vec_push(&scan->files->list);
    scan->files->is_cut_short |= !row;
    scan->table.number = (int)swi_take_number(&digits, 10);
    if (row)
        *row = (struct swi_open_file){scan->table, file};
}

/* At the deadline, a seek past the last entry ends the walk. */
static void visit_descriptor(void *context, const char *name)
{
    struct scan *scan = context;
    scan->seen++;
    if (swi_now() < scan->deadline_ns) {
        add_descriptor(scan, name);
        return;
    }
    scan->files->is_cut_short = true;
    swi_sys(SYS_lseek, scan->dir_fd, INT32_MAX, SEEK_SET);
}

/* Returns whether the table could be read and was empty. */
static bool read_table(struct scan *scan, int pid, int tid)
{
    char path[SWI_PROC_PATH_BYTES];
    scan->table = (struct swi_fd){.pid = pid, .proc_tid = tid};
    scan->seen = 0;
    scan->dir_fd =
        swi_open(AT_FDCWD, swi_thread_path(&(struct swi_process){.pid = pid}, tid, "fd", path),
                 O_RDONLY | O_DIRECTORY);
    bool is_empty = scan->dir_fd >= 0 &&
                    swi_each_entry(scan->dir_fd, visit_descriptor, scan) == 0 && !scan->seen;
    swi_close(&scan->dir_fd);
    return is_empty;
}

static void read_process(struct scan *scan, int pid)
{
    if (!read_table(scan, pid, 0))
        return;
    int live_tid = swi_process_of(pid).tid; /* the main thread may have ended */
    if (live_tid != pid)
        read_table(scan, pid, live_tid);
}

void swi_open_files_scan(struct swi_open_files *files, int near_pid, int own_tid,
                         uint64_t deadline_ns)
{
    struct scan scan = {.files = files, .deadline_ns = deadline_ns};
    int own_pid = swi_getpid();
    files->is_cut_short |= swi_each_number_at("/proc", add_pid, &scan) < 0;
    swi_sort(scan.pids.at, scan.pids.count, sizeof(int), by_distance, &near_pid);
    for (size_t i = 0; i < scan.pids.count && !files->is_cut_short; i++) {
        if (scan.pids.at[i] != own_pid)
            read_process(&scan, scan.pids.at[i]);
        else
            read_table(&scan, own_pid, own_tid);
        files->is_cut_short |= swi_now() >= deadline_ns;
    }
    swi_vec_deinit(&scan.pids);
}
