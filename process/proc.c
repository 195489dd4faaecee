/* Reading and parsing the /proc files of a thread. */
#include "process/proc.h"

#include "base/sys.h"

#include <unistd.h>

long swi_read_file(int dir_fd, const char *path, char *buffer, size_t size)
{
    buffer[0] = '\0';
    int fd = swi_open(dir_fd, path, O_RDONLY);
    if (fd < 0)
        return fd;
    long length = swi_sys(SYS_read, fd, buffer, size - 1);
    swi_close(&fd);
    if (length > 0)
        buffer[length] = '\0';
    return length;
}

bool swi_read_number(const char *path, int64_t *value)
{
    char buffer[32];
    long length = swi_read_file(AT_FDCWD, path, buffer, sizeof buffer);
    struct swi_cursor text = swi_cursor(buffer, length < 0 ? 0 : (size_t)length);
    bool negative = swi_take_literal(&text, "-");
    uint64_t magnitude = swi_take_number(&text, 10);
    if (!text.failed)
        *value = (int64_t)(negative ? -magnitude : magnitude);
    return !text.failed;
}

int swi_each_line(int fd, char *buffer, size_t size,
                  bool (*visit)(void *context, struct swi_cursor line), void *context)
{
    size_t held = 0;
    bool skipping = false; /* the rest of a line that was cut */
    for (long got; (got = swi_sys(SYS_read, fd, buffer + held, size - held)) != 0;) {
        if (got == -EINTR)
            continue;
        if (got < 0)
            return (int)got;
        held += (size_t)got;
        char *line = buffer;
        for (char *end; (end = memchr(line, '\n', held)); line = end + 1, skipping = false) {
            if (!skipping && !visit(context, swi_cursor(line, (size_t)(end - line))))
                return 0;
            held -= (size_t)(end - line) + 1;
        }
        memmove(buffer, line, held);
        if (held == size) {
            if (!skipping && !visit(context, swi_cursor(buffer, held)))
                return 0;
            skipping = true;
            held = 0;
        }
    }
    if (held && !skipping)
        visit(context, swi_cursor(buffer, held));
    return 0;
}

int swi_each_line_at(const char *path, char *buffer, size_t size,
                     bool (*visit)(void *context, struct swi_cursor line), void *context)
{
    int fd = swi_open(AT_FDCWD, path, O_RDONLY);
    int result = fd < 0 ? fd : swi_each_line(fd, buffer, size, visit, context);
    swi_close(&fd);
    return result;
}

int swi_each_entry(int dir_fd, void (*visit)(void *context, const char *name), void *context)
{
    enum { LENGTH_AT = 16, HEADER_BYTES = 19 }; /* of struct linux_dirent64 */
    uint64_t buffer[256] = {0};
    swi_sys(SYS_lseek, dir_fd, 0, SEEK_SET);
    long got;
    while ((got = swi_sys(SYS_getdents64, dir_fd, buffer, sizeof buffer)) > 0) {
        struct swi_cursor entries = swi_cursor(buffer, (size_t)got);
        while (swi_cursor_left(&entries)) {
            swi_take(&entries, LENGTH_AT);
            uint64_t length = swi_take_u16(&entries);
            swi_take_u8(&entries);
            struct swi_cursor rest = swi_take_cursor(&entries, length - HEADER_BYTES);
            const char *name = swi_take_string(&rest);
            if (*name && strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
                visit(context, name);
        }
    }
    return (int)got;
}

struct numbering {
    void (*visit)(void *context, int number);
    void *context;
};

static void visit_if_number(void *context, const char *name)
{
    const struct numbering *numbering = context;
    struct swi_cursor text = swi_cursor(name, strlen(name));
    int number = (int)swi_take_number(&text, 10);
    if (!text.failed)
        numbering->visit(numbering->context, number);
}

int swi_each_number(int dir_fd, void (*visit)(void *context, int number), void *context)
{
    return swi_each_entry(dir_fd, visit_if_number, &(struct numbering){visit, context});
}

int swi_each_number_at(const char *path, void (*visit)(void *context, int number), void *context)
{
    int fd = swi_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
    int result = fd < 0 ? fd : swi_each_number(fd, visit, context);
    swi_close(&fd);
    return result;
}

bool swi_is_gvisor(void)
{
    enum { UNKNOWN, LINUX, GVISOR };
    static int kernel;
    if (__atomic_load_n(&kernel, __ATOMIC_RELAXED) == UNKNOWN) {
        char version[128];
        long length = swi_read_file(AT_FDCWD, "/proc/version", version, sizeof version);
        /* Its made-up build date is a constant. */
        bool found =
            strstr(version, "#1 SMP Sun Jan 10 15:06:54 PST 2016") || strstr(version, "-gvisor");
        if (length >= 0 || length == -ENOENT)
            __atomic_store_n(&kernel, found ? GVISOR : LINUX, __ATOMIC_RELAXED);
    }
    return __atomic_load_n(&kernel, __ATOMIC_RELAXED) == GVISOR;
}

static void skip_fields(struct swi_cursor *text, int count)
{
    while (count--)
        swi_take_until(text, ' ');
}

bool swi_proc_parse_stat(struct swi_cursor text, struct swi_proc_stat *stat)
{
    enum { FIELDS_BEFORE_FLAGS = 3, FIELDS_BEFORE_CPU_TIMES = 4, FIELDS_BEFORE_START_TIME = 7 };
    *stat = (struct swi_proc_stat){0};
    swi_take_until(&text, '(');
    /* The name may hold anything, parentheses too: it ends at the last one. */
    size_t length = swi_cursor_left(&text);
    while (length && text.start[text.offset + length - 1] != ')')
        length--;
    const char *name = swi_take(&text, length);
    if (!length || !name || !swi_take_literal(&text, " "))
        return false;
    memcpy(stat->name, name, SWI_MIN(length, sizeof stat->name) - 1);
    stat->state = (char)swi_take_u8(&text);
    stat->parent = (int)swi_take_number(&text, 10);
    swi_take_blanks(&text);
    struct swi_cursor group = swi_take_until(&text, ' '); /* -1 for a thread that is exiting */
    stat->group = (int)swi_take_number(&group, 10);
    skip_fields(&text, FIELDS_BEFORE_FLAGS);
    struct swi_cursor flags = swi_take_until(&text, ' ');
    stat->flags = swi_take_number(&flags, 10);
    skip_fields(&text, FIELDS_BEFORE_CPU_TIMES);
    stat->user_ticks = swi_take_number(&text, 10);
    stat->system_ticks = swi_take_number(&text, 10);
    skip_fields(&text, FIELDS_BEFORE_START_TIME);
    stat->start_ticks = swi_take_number(&text, 10);
    return !text.failed;
}

static void parse_signal_queue(struct swi_cursor text, struct swi_proc_status *status)
{
    status->queued_signals = swi_take_number(&text, 10);
    swi_take_literal(&text, "/");
    status->queue_limit = swi_take_number(&text, 10);
}

void swi_proc_parse_status_line(struct swi_cursor line, struct swi_proc_status *status)
{
    /* Few of the sixty lines matter, and the collector reads them often. */
    struct swi_cursor ahead = line;
    uint8_t first = swi_take_u8(&ahead);
    if (first != 'S' && first != 'N' && first != 'U' && first != 'T' && first != 'v')
        return;
    if (swi_take_literal(&line, "State:\t"))
        status->state = (char)swi_take_u8(&line);
    else if (swi_take_literal(&line, "Tgid:"))
        status->pid = (int)swi_take_number(&line, 10);
    else if (swi_take_literal(&line, "Uid:\t") && swi_take_until(&line, '\t').size)
        status->uid = (uint32_t)swi_take_number(&line, 10);
    else if (swi_take_literal(&line, "SigQ:"))
        parse_signal_queue(line, status);
    else if (swi_take_literal(&line, "SigPnd:"))
        status->pending_signals = swi_take_number(&line, 16);
    else if (swi_take_literal(&line, "SigBlk:"))
        status->blocked_signals = swi_take_number(&line, 16);
    else if (swi_take_literal(&line, "voluntary_ctxt_switches:"))
        status->times_blocked = swi_take_number(&line, 10);
    else if (swi_take_literal(&line, "Seccomp:"))
        status->seccomp = swi_take_number(&line, 10);
    else if (swi_take_literal(&line, "Seccomp_filters:"))
        status->seccomp_filters = swi_take_number(&line, 10);
    else if (swi_take_literal(&line, "NSpid:"))
        while (swi_cursor_left(&line))
            status->inner_tid = (int)swi_take_number(&line, 10);
}

static bool visit_status_line(void *status, struct swi_cursor line)
{
    swi_proc_parse_status_line(line, status);
    return !swi_take_literal(&line, "voluntary_ctxt_switches:"); /* the last that matters */
}

int swi_proc_reread_status(int fd, struct swi_proc_status *status)
{
    char buffer[2048];
    *status = (struct swi_proc_status){0};
    swi_sys(SYS_lseek, fd, 0, SEEK_SET);
    return swi_each_line(fd, buffer, sizeof buffer, visit_status_line, status);
}

int swi_proc_read_status(int dir_fd, const char *path, struct swi_proc_status *status)
{
    *status = (struct swi_proc_status){0};
    int fd = swi_open(dir_fd, path, O_RDONLY);
    if (fd < 0)
        return fd;
    int result = swi_proc_reread_status(fd, status);
    swi_close(&fd);
    return result;
}

bool swi_proc_parse_syscall(struct swi_cursor text, struct swi_proc_syscall *call)
{
    *call = (struct swi_proc_syscall){.number = -1};
    call->running = swi_take_literal(&text, "running");
    if (call->running)
        return true;
    /* proc(5) promises -1, but older x86 kernels show the interrupt that stopped the thread. */
    if (swi_take_literal(&text, "-")) {
        swi_take_number(&text, 10);
    } else {
        call->number = (long)swi_take_number(&text, 10);
        for (size_t i = 0; i < SWI_COUNT_OF(call->args); i++)
            call->args[i] = swi_take_number(&text, 16);
    }
    call->sp = swi_take_number(&text, 16);
    call->pc = swi_take_number(&text, 16);
    return !text.failed;
}

bool swi_proc_parse_schedstat(struct swi_cursor text, struct swi_proc_schedstat *stat)
{
    stat->run_ns = swi_take_number(&text, 10);
    stat->wait_ns = swi_take_number(&text, 10);
    stat->slices = swi_take_number(&text, 10);
    return !text.failed;
}
