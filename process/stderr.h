/* Writes to the host's stderr, which may be a full pipe or socket, a stopped terminal, or have no
 * reader. It waits for a bounded time, raises no signal, and leaves the file's flags alone. It is
 * all inline because the preload library uses it too. Signal-safe. */
#ifndef SWI_PROCESS_STDERR_H
#define SWI_PROCESS_STDERR_H

#include "process/signals.h"

#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

/* How long a message of a line or two waits for room. */
enum { SWI_STDERR_LINE_MS = 50 };

struct swi_stderr {
    int fd; /* 2, or the same pipe or terminal opened again as non-blocking */
    mode_t type;
    bool filtered; /* a seccomp filter may kill for anything but a plain write */
    int64_t stall_ms;
    int64_t deadline_ms;
    uint64_t mask;
    uint64_t pending;
    int error; /* the first failure; -ETIMEDOUT if the reader was too slow */
};

static inline int64_t swi_stderr_clock_ms(void)
{
    struct timespec now = {0};
    swi_sys(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Writing ends once the reader has taken nothing for `stall_ms`, or after `total_ms`. */
static inline struct swi_stderr swi_stderr_open(int stall_ms, int total_ms)
{
    const int get_seccomp = 21;
    struct stat info = {0};
    struct swi_stderr out = {.fd = 2, .stall_ms = stall_ms};
    out.deadline_ms = swi_stderr_clock_ms() + total_ms;
    out.error = (int)swi_sys(SYS_fstat, 2, &info);
    out.type = info.st_mode & S_IFMT;
    out.filtered = swi_sys(SYS_prctl, get_seccomp) > 0;
    /* SIGTTOU would stop a background job. */
    out.mask = swi_mask_signals(SIG_BLOCK, swi_signal_bit(SIGPIPE) | swi_signal_bit(SIGXFSZ) |
                                               swi_signal_bit(SIGTTOU));
    out.pending = swi_pending_signals();
    /* Of devices, only the slave of a pseudo-terminal: opening any other may have effects. */
    const uint64_t major_bits = 0xfff00, pty_slaves = 136 << 8;
    bool is_pty = S_ISCHR(info.st_mode) && (info.st_rdev & major_bits) == pty_slaves;
    if ((is_pty || S_ISFIFO(info.st_mode)) &&
        (swi_sys(SYS_fcntl, 2, F_GETFL) & O_ACCMODE) != O_RDONLY) {
        int fd = swi_open(AT_FDCWD, "/proc/thread-self/fd/2", O_WRONLY | O_NONBLOCK);
        out.fd = fd < 0 ? 2 : fd;
    }
    return out;
}

/* Where no call is sure not to block, this writes no more than poll has promised room for. */
static inline long swi_stderr_write_some(const struct swi_stderr *out, const char *data,
                                         size_t size)
{
    const int no_wait = 8;
    const size_t terminal_room = 128;
    if (out->fd != 2 || S_ISREG(out->type))
        return swi_sys(SYS_write, out->fd, data, size);
    if (S_ISSOCK(out->type) && !out->filtered)
        return swi_sys(SYS_sendto, 2, data, SWI_MIN(size, PIPE_BUF), MSG_DONTWAIT);
    if (S_ISFIFO(out->type) && !out->filtered) {
        const struct iovec part = {(void *)data, size};
        long written = swi_sys(SYS_pwritev2, 2, &part, 1, -1, -1, no_wait);
        if (written != -EOPNOTSUPP && written != -ENOSYS)
            return written;
    }
    struct pollfd wanted = {.fd = 2, .events = POLLOUT};
    if (swi_sys(SYS_ppoll, &wanted, 1, &(struct timespec){0}) <= 0)
        return -EAGAIN;
    return swi_sys(SYS_write, 2, data,
                   SWI_MIN(size, S_ISCHR(out->type) ? terminal_room : PIPE_BUF));
}

static inline void swi_stderr_put(struct swi_stderr *out, const char *data, size_t size)
{
    for (int64_t progress_ms = swi_stderr_clock_ms(); size && !out->error;) {
        long written = swi_stderr_write_some(out, data, size);
        int64_t now_ms = swi_stderr_clock_ms();
        if (written > 0) {
            data += written;
            size -= (size_t)written;
            progress_ms = now_ms;
        } else if (written != -EAGAIN && written != -EINTR) {
            out->error = written ? (int)written : -EIO;
        } else if (now_ms >= SWI_MIN(progress_ms + out->stall_ms, out->deadline_ms)) {
            out->error = -ETIMEDOUT;
        } else {
            /* In steps: a socket has room long before poll says so. */
            struct pollfd wanted = {.fd = out->fd, .events = POLLOUT};
            swi_sys(SYS_ppoll, &wanted, 1, &(struct timespec){.tv_nsec = 10000000});
        }
    }
}

/* Returns 0 or the first failure, as a negative errno. */
static inline int swi_stderr_close(struct swi_stderr *out)
{
    if (out->fd != 2)
        swi_close(&out->fd);
    if (out->error == -EPIPE || out->error == -EFBIG)
        swi_drop_write_signals(out->pending);
    swi_mask_signals(SIG_SETMASK, out->mask);
    return out->error;
}

/* A short message, which is dropped if there is no room for it. */
static inline void swi_stderr_say(const char *text, size_t size)
{
    struct swi_stderr out = swi_stderr_open(SWI_STDERR_LINE_MS, SWI_STDERR_LINE_MS);
    swi_stderr_put(&out, text, size);
    swi_stderr_close(&out);
}

#endif
