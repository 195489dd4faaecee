/* Reads a process's memory without ever dereferencing an address. */
#include "process/memory.h"

#include "base/sys.h"
#include "process/process.h"
#include "process/seccomp_probe.h"

#include <sys/uio.h>

/* No page is smaller, and no pipe holds less. */
enum { PIECE_BYTES = 4096 };

/* The last resort: it is closed to a process that is not dumpable, and it also reads pages that
 * the program has made unreadable. */
static size_t peek_through_proc(int pid, uint64_t address, void *buffer, size_t size)
{
    char path[SWI_PROC_PATH_BYTES];
    swi_process_path(&(struct swi_process){.pid = pid, .tid = pid}, "mem", path);
    int fd = swi_open(AT_FDCWD, path, O_RDONLY);
    long got = fd < 0 ? 0 : swi_pread(fd, buffer, size, address);
    swi_close(&fd);
    return got < 0 ? 0 : (size_t)got;
}

/* write() reports EFAULT where a load would fault. */
static size_t peek_through_pipe(int ends[2], uint64_t address, char *buffer, size_t size)
{
    size_t done = 0;
    while (done < size) {
        size_t piece = SWI_MIN(size - done, PIECE_BYTES - (address + done) % PIECE_BYTES);
        long got = swi_sys(SYS_write, ends[1], address + done, piece);
        if (got <= 0 || swi_sys(SYS_read, ends[0], buffer + done, got) != got)
            break;
        done += (size_t)got;
    }
    swi_close(&ends[0]);
    swi_close(&ends[1]);
    return done;
}

/* Negative if the call is not to be had. */
static long read_by_call(int tid, uint64_t address, void *buffer, size_t size)
{
    struct iovec to = {buffer, size};
    struct iovec from = {(void *)address, size};
    if (!swi_call_is_safe(SWI_CALL_PROCESS_VM_READV))
        return -ENOSYS;
    long got = swi_sys(SYS_process_vm_readv, tid, &to, 1, &from, 1);
    return got == -EFAULT ? 0 : got;
}

size_t swi_read_own_memory_as(int tid, uint64_t address, void *buffer, size_t size)
{
    long got = read_by_call(tid, address, buffer, size);
    if (got >= 0)
        return (size_t)got;
    int ends[2] = {-1, -1};
    if (swi_call_is_safe(SWI_CALL_PIPE2) && swi_sys(SYS_pipe2, ends, O_CLOEXEC | O_NONBLOCK) == 0)
        return peek_through_pipe(ends, address, buffer, size);
    return peek_through_proc(0, address, buffer, size);
}

size_t swi_read_own_memory(uint64_t address, void *buffer, size_t size)
{
    /* By tid: the pid stops working once the main thread has called pthread_exit. */
    return swi_read_own_memory_as(swi_gettid(), address, buffer, size);
}

bool swi_can_peek(void)
{
    const char known = 1;
    char copy = 0;
    return swi_read_own_memory((uintptr_t)&known, &copy, 1) == 1;
}

size_t swi_read_memory_of(void *tid, uint64_t address, void *buffer, size_t size)
{
    if (!tid)
        return swi_read_own_memory(address, buffer, size);
    long got = read_by_call((int)(intptr_t)tid, address, buffer, size);
    return got >= 0 ? (size_t)got : peek_through_proc((int)(intptr_t)tid, address, buffer, size);
}

const struct swi_memory swi_own_memory = {swi_read_memory_of, NULL};
