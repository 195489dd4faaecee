/* The probe for system calls that wait on descriptors. */
#include "fault/waits/descriptors.h"

#include "base/arch/syscalls.h"
#include "base/sys.h"
#include "base/writer.h"
#include "fault/waits/probes.h"
#include "process/memory.h"

#include <poll.h>

enum { POLLED_KEPT = 3 };

struct socket_search {
    struct swi_profile *profile;
    struct swi_descriptor *descriptor;
    const char *protocol;
    uint64_t inode;
};

/* /proc/net has addresses as hex words in the machine's byte order. */
static uint32_t add_endpoint(struct swi_profile *profile, struct swi_cursor field)
{
    char text[64];
    struct swi_writer out = swi_writer_to_buffer(text, sizeof text);
    struct swi_cursor hex = swi_take_until(&field, ':');
    bool six = hex.size > 8;
    swi_put_string(&out, six ? "[" : "");
    for (bool first = true; swi_cursor_left(&hex); first = false) {
        struct swi_cursor digits = swi_take_cursor(&hex, 8);
        uint32_t word = __builtin_bswap32((uint32_t)swi_take_number(&digits, 16));
        if (six)
            swi_print(&out, "%s%x:%x", first ? "" : ":", word >> 16, word & 0xffff);
        else
            swi_print(&out, "%u.%u.%u.%u", word >> 24, word >> 16 & 255, word >> 8 & 255,
                      word & 255);
    }
    swi_print(&out, "%s:%u", six ? "]" : "", (unsigned)swi_take_number(&field, 16));
    return swi_profile_add_string(profile, text);
}

static bool visit_socket(void *context, struct swi_cursor line)
{
    enum { UNIX_INODE = 6, UNIX_PATH = 7, LOCAL = 1, REMOTE = 2, INODE = 9 };
    const struct socket_search *search = context;
    bool is_unix = strcmp(search->protocol, "unix") == 0;
    struct swi_cursor fields[INODE + 1];
    for (size_t i = 0; i < SWI_COUNT_OF(fields); i++) {
        swi_take_blanks(&line);
        fields[i] = swi_take_until(&line, is_unix && i == UNIX_PATH ? '\n' : ' ');
    }
    if (swi_take_number(&fields[is_unix ? UNIX_INODE : INODE], 10) != search->inode)
        return true;
    struct swi_descriptor *found = search->descriptor;
    found->protocol = swi_profile_add_string(search->profile, search->protocol);
    if (is_unix) {
        found->local = swi_profile_add_text(search->profile, (const char *)fields[UNIX_PATH].start,
                                            fields[UNIX_PATH].size);
    } else {
        found->local = add_endpoint(search->profile, fields[LOCAL]);
        found->remote = add_endpoint(search->profile, fields[REMOTE]);
    }
    return false;
}

static void find_socket(struct socket_search *search, int proc_tid)
{
    static const char *const protocols[] = {"unix", "tcp", "tcp6", "udp", "udp6"};
    for (size_t i = 0; i < SWI_COUNT_OF(protocols) && !search->descriptor->protocol; i++) {
        char buffer[4096];
        search->protocol = protocols[i];
        char file[16];
        swi_thread_path(&swi_own_process, proc_tid,
                        swi_format(file, sizeof file, "net/%s", protocols[i]), buffer);
        int fd = swi_open(AT_FDCWD, buffer, O_RDONLY);
        if (fd >= 0)
            swi_each_line(fd, buffer, sizeof buffer, visit_socket, search);
        swi_close(&fd);
    }
}

void swi_add_socket_addresses(struct swi_profile *profile, int proc_tid,
                              const struct swi_wait *wait)
{
    for (SWI_EACH_ROW(descriptor, &profile->faults.descriptors, wait->descriptors)) {
        const char *target = swi_profile_string(profile, descriptor->target);
        struct swi_cursor text = swi_cursor(target, strlen(target));
        if (swi_take_literal(&text, "socket:["))
            find_socket(
                &(struct socket_search){profile, descriptor, .inode = swi_take_number(&text, 10)},
                proc_tid);
    }
}

static void add_descriptor(const struct swi_wait_query *query, struct swi_wait *wait, int fd)
{
    char file[24];
    char path[SWI_PROC_PATH_BYTES];
    char target[256];
    swi_format(file, sizeof file, "fd/%d", fd);
    swi_read_link(AT_FDCWD, swi_thread_path(&query->tasks->process, query->proc_tid, file, path),
                  target, sizeof target);
    struct swi_descriptor *row =
        swi_rows_push(&query->profile->faults.descriptors, &wait->descriptors);
    if (row)
        *row =
            (struct swi_descriptor){fd, .target = swi_profile_add_string(query->profile, target)};
}

static void add_polled(const struct swi_wait_query *query, struct swi_wait *wait)
{
    struct pollfd polled[POLLED_KEPT];
    uint32_t count = (uint32_t)query->call->args[1];
    size_t wanted = SWI_MIN(count, (uint32_t)POLLED_KEPT) * sizeof *polled;
    const struct swi_memory *memory = swi_query_memory(query);
    size_t kept =
        memory->read(memory->context, query->call->args[0], polled, wanted) / sizeof *polled;
    for (size_t i = 0; i < kept; i++)
        add_descriptor(query, wait, polled[i].fd);
    wait->descriptors_left_out = count - wait->descriptors.count;
}

static bool is_among(const char *name, const char *list)
{
    char word[40];
    return name && strstr(list, swi_format(word, sizeof word, " %s ", name));
}

bool swi_probe_descriptors(const struct swi_wait_query *query, struct swi_wait *wait)
{
    const char *name = swi_syscall_name(query->call->number);
    if (is_among(name, " read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 "
                       "recvfrom sendto recvmsg sendmsg recvmmsg sendmmsg accept accept4 connect "
                       "fsync fdatasync syncfs sync_file_range flock fcntl ioctl ftruncate "
                       "fallocate getdents64 sendfile splice copy_file_range epoll_wait "
                       "epoll_pwait epoll_pwait2 io_uring_enter "))
        add_descriptor(query, wait, (int)query->call->args[0]);
    else if (is_among(name, " poll ppoll "))
        add_polled(query, wait);
    return wait->descriptors.count != 0;
}
