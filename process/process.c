/* A handle on a process. */
#include "process/process.h"

#include "base/sys.h"
#include "base/writer.h"
#include "process/proc.h"

const struct swi_process swi_own_process = {.memory = {.read = swi_read_memory_of}};

static bool has_address_space(const struct swi_process *process, int tid)
{
    char path[SWI_PROC_PATH_BYTES];
    char first;
    swi_thread_path(process, tid, "exe", path);
    return swi_sys(SYS_readlinkat, AT_FDCWD, path, &first, 1) != -ENOENT;
}

static void consider_thread(void *context, int tid)
{
    struct swi_process *process = context;
    if (process->tid == process->pid && has_address_space(process, tid))
        process->tid = tid;
}

struct swi_process swi_process_of(int pid)
{
    if (!pid || pid == swi_getpid())
        return swi_own_process;
    struct swi_process process = {.pid = pid, .tid = pid};
    if (!has_address_space(&process, pid)) {
        char path[SWI_PROC_PATH_BYTES];
        swi_each_number_at(swi_thread_path(&process, 0, "task", path), consider_thread, &process);
    }
    process.memory = (struct swi_memory){swi_read_memory_of, (void *)(intptr_t)process.tid};
    return process;
}

int swi_process_pid(const struct swi_process *process)
{
    return process->pid ? process->pid : swi_getpid();
}

const char *swi_process_path(const struct swi_process *process, const char *file,
                             char path[SWI_PROC_PATH_BYTES])
{
    return process->pid ? swi_format(path, SWI_PROC_PATH_BYTES, "/proc/%d/%s", process->tid, file)
                        : swi_format(path, SWI_PROC_PATH_BYTES, "/proc/thread-self/%s", file);
}

const char *swi_thread_path(const struct swi_process *process, int proc_tid, const char *file,
                            char path[SWI_PROC_PATH_BYTES])
{
    struct swi_writer out = swi_writer_to_buffer(path, SWI_PROC_PATH_BYTES);
    if (process->pid)
        swi_print(&out, "/proc/%d/", process->pid);
    else
        swi_put_string(&out, "/proc/self/");
    if (proc_tid)
        swi_print(&out, "task/%d/", proc_tid);
    swi_put_string(&out, file);
    return path;
}

long swi_read_link(int dir_fd, const char *path, char *target, size_t size)
{
    long length = swi_sys(SYS_readlinkat, dir_fd, path, target, size - 1);
    target[SWI_MAX(length, 0)] = '\0';
    return length;
}
