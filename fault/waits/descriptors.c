/* Says what a blocked system call's descriptors are. */
#include "fault/waits/descriptors.h"

#include "base/arch/syscalls.h"
#include "base/sys.h"
#include "process/memory.h"

#include <poll.h>

enum { POLLED_SHOWN = 3 };

static bool is_among(const char *name, const char *list)
{
    char word[40];
    return name && strstr(list, swi_format(word, sizeof word, " %s ", name));
}

struct socket_search {
    struct swi_writer *out;
    const char *protocol;
    uint64_t inode;
    bool found;
};

/* /proc/net has addresses as hex words in the machine's byte order. */
static void put_endpoint(struct swi_writer *out, struct swi_cursor field)
{
    struct swi_cursor hex = swi_take_until(&field, ':');
    bool six = hex.size > 8;
    swi_put_string(out, six ? "[" : "");
    for (bool first = true; swi_cursor_left(&hex); first = false) {
        struct swi_cursor digits = swi_take_cursor(&hex, 8);
        uint32_t word = __builtin_bswap32((uint32_t)swi_take_number(&digits, 16));
        if (six)
            swi_print(out, "%s%x:%x", first ? "" : ":", word >> 16, word & 0xffff);
        else
            swi_print(out, "%u.%u.%u.%u", word >> 24, word >> 16 & 255, word >> 8 & 255,
                      word & 255);
    }
    swi_print(out, "%s:%u", six ? "]" : "", (unsigned)swi_take_number(&field, 16));
}

static bool visit_socket(void *context, struct swi_cursor line)
{
    enum { UNIX_INODE = 6, UNIX_PATH = 7, LOCAL = 1, REMOTE = 2, INODE = 9 };
    struct socket_search *search = context;
    bool local = strcmp(search->protocol, "unix") == 0;
    struct swi_cursor fields[INODE + 1];
    for (size_t i = 0; i < SWI_COUNT_OF(fields); i++) {
        swi_take_blanks(&line);
        fields[i] = swi_take_until(&line, local && i == UNIX_PATH ? '\n' : ' ');
    }
    if (swi_take_number(&fields[local ? UNIX_INODE : INODE], 10) != search->inode)
        return true;
    swi_print(search->out, " %s", search->protocol);
    if (local && fields[UNIX_PATH].size) {
        swi_print(search->out, " %.*s", (int)fields[UNIX_PATH].size,
                  (const char *)fields[UNIX_PATH].start);
    } else if (!local) {
        swi_put_char(search->out, ' ');
        put_endpoint(search->out, fields[LOCAL]);
        swi_put_string(search->out, " to ");
        put_endpoint(search->out, fields[REMOTE]);
    }
    search->found = true;
    return false;
}

static void put_socket(struct swi_writer *out, int proc_tid, uint64_t inode)
{
    static const char *const protocols[] = {"unix", "tcp", "tcp6", "udp", "udp6"};
    struct socket_search search = {.out = out, .inode = inode};
    for (size_t i = 0; i < SWI_COUNT_OF(protocols) && !search.found; i++) {
        char buffer[4096];
        search.protocol = protocols[i];
        swi_format(buffer, sizeof buffer, "/proc/self/task/%d/net/%s", proc_tid, protocols[i]);
        int fd = swi_open(AT_FDCWD, buffer, O_RDONLY);
        if (fd >= 0)
            swi_each_line(fd, buffer, sizeof buffer, visit_socket, &search);
        swi_close(&fd);
    }
}

static void put_descriptor(struct swi_writer *out, int proc_tid, int fd, bool thorough)
{
    char path[64];
    char target[256] = {0};
    swi_format(path, sizeof path, "/proc/self/task/%d/fd/%d", proc_tid, fd);
    long length = swi_sys(SYS_readlinkat, AT_FDCWD, path, target, sizeof target - 1);
    if (length <= 0) {
        swi_print(out, "fd %d", fd);
        return;
    }
    swi_print(out, "%s", target);
    struct swi_cursor text = swi_cursor(target, (size_t)length);
    if (thorough && swi_take_literal(&text, "socket:["))
        put_socket(out, proc_tid, swi_take_number(&text, 10));
    swi_print(out, " (fd %d)", fd);
}

void swi_put_descriptors(struct swi_writer *out, int proc_tid, const struct swi_proc_syscall *call,
                         bool thorough)
{
    const char *name = swi_syscall_name(call->number);
    if (is_among(name, " read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 "
                       "recvfrom sendto recvmsg sendmsg recvmmsg sendmmsg accept accept4 connect "
                       "fsync fdatasync syncfs sync_file_range flock fcntl ioctl ftruncate "
                       "fallocate getdents64 sendfile splice copy_file_range epoll_wait "
                       "epoll_pwait epoll_pwait2 io_uring_enter ")) {
        swi_put_string(out, " on ");
        put_descriptor(out, proc_tid, (int)call->args[0], thorough);
    } else if (is_among(name, " poll ppoll ")) {
        struct pollfd polled[POLLED_SHOWN];
        size_t count = (uint32_t)call->args[1];
        size_t shown = swi_read_own_memory(call->args[0], polled,
                                           SWI_MIN(count, (size_t)POLLED_SHOWN) * sizeof *polled) /
                       sizeof *polled;
        for (size_t i = 0; i < shown; i++) {
            swi_put_string(out, i ? ", " : " on ");
            put_descriptor(out, proc_tid, polled[i].fd, thorough);
        }
        if (shown && count > shown)
            swi_print(out, " and %zu more", count - shown);
    }
}
