/* Opens tracefs, and parses the format files of the system call tracepoints. */
#include "trace/tracefs.h"

#include "base/sys.h"
#include "process/proc.h"
#include "process/seccomp_probe.h"

/* From linux/mount.h, which old systems lack and which clashes with libc's headers. */
enum { SYS_FSCONFIG = 431, SYS_FSMOUNT = 432, FS_CLOEXEC = 1, FSCONFIG_CREATE = 6 };

static int open_directory(int parent, const char *path)
{
    return swi_open(parent, path, O_RDONLY | O_DIRECTORY);
}

/* A mount that is attached nowhere, and ends with its last descriptor. */
static int open_private(void)
{
    if (!swi_call_is_safe(SWI_CALL_FSOPEN))
        return -EPERM;
    int context = (int)swi_sys(SWI_SYS_FSOPEN, "tracefs", FS_CLOEXEC);
    if (context < 0)
        return context;
    int root = (int)swi_sys(SYS_FSCONFIG, context, FSCONFIG_CREATE);
    if (root == 0)
        root = (int)swi_sys(SYS_FSMOUNT, context, FS_CLOEXEC);
    int events = root < 0 ? root : open_directory(root, "events");
    swi_close(&root);
    swi_close(&context);
    return events;
}

int swi_tracefs_open(struct swi_error *error)
{
    int events = open_directory(AT_FDCWD, "/sys/kernel/tracing/events");
    if (events >= 0)
        return events;
    int failure = events = open_private();
    /* Last, because a look there can make the kernel mount it. */
    if (events < 0)
        events = open_directory(AT_FDCWD, "/sys/kernel/debug/tracing/events");
    if (events >= 0)
        return events;
    if (failure == -ENODEV)
        return swi_fail(error, -ENOENT, "this kernel has no tracefs; it needs CONFIG_FTRACE");
    if (failure == -EMFILE || failure == -ENFILE || failure == -ENOMEM)
        return swi_fail(error, failure, "cannot open tracefs: %s", swi_strerror(failure));
    return swi_fail(error, -EACCES, "no permission to read tracepoints: " SWI_TRACE_REMEDY);
}

/* For "\tfield:long id;\toffset:8;\tsize:8;", the offset if the field is `name`; else 0. */
static size_t field_offset(struct swi_cursor line, const char *name)
{
    swi_take_blanks(&line);
    if (!swi_take_literal(&line, "field:"))
        return 0;
    struct swi_cursor declaration = swi_take_until(&line, ';');
    struct swi_cursor word = {0};
    while (swi_cursor_left(&declaration))
        word = swi_take_until(&declaration, ' ');
    word = swi_take_until(&word, '[');
    swi_take_until(&line, ':');
    uint64_t offset = swi_take_number(&line, 10);
    swi_take_until(&line, ':');
    uint64_t size = swi_take_number(&line, 10);
    bool named = swi_take_literal(&word, name) && !swi_cursor_left(&word);
    return named && !line.failed && size >= sizeof(int64_t) && offset <= UINT16_MAX ? offset : 0;
}

bool swi_parse_syscall_format(struct swi_cursor text, const char *value,
                              struct swi_syscall_layout *layout)
{
    *layout = (struct swi_syscall_layout){0};
    while (swi_cursor_left(&text)) {
        struct swi_cursor line = swi_take_until(&text, '\n');
        if (swi_take_literal(&line, "ID:"))
            layout->id = swi_take_number(&line, 10);
        if (!layout->number_at)
            layout->number_at = field_offset(line, "id");
        if (!layout->value_at)
            layout->value_at = field_offset(line, value);
    }
    return layout->id && layout->number_at && layout->value_at;
}

static int read_layout(int events, const char *path, const char *value,
                       struct swi_syscall_layout *layout, struct swi_error *error)
{
    char text[4096];
    long length = swi_read_file(events, path, text, sizeof text);
    if (length == -EACCES || length == -EPERM)
        return swi_fail(error, -EACCES, "no permission to read %s: " SWI_TRACE_REMEDY, path);
    if (length < 0)
        return swi_fail(error, (int)length, "cannot read %s in tracefs: %s", path,
                        swi_strerror((int)length));
    if (!swi_parse_syscall_format(swi_cursor(text, (size_t)length), value, layout))
        return swi_fail(error, -ENOENT, "%s in tracefs lacks the field id or %s", path, value);
    return 0;
}

int swi_read_syscall_layouts(struct swi_syscall_layout *enter, struct swi_syscall_layout *leave,
                             struct swi_error *error)
{
    int events = swi_tracefs_open(error);
    if (events < 0)
        return events;
    int result = read_layout(events, "raw_syscalls/sys_enter/format", "args", enter, error);
    if (!result)
        result = read_layout(events, "raw_syscalls/sys_exit/format", "ret", leave, error);
    swi_close(&events);
    return result;
}
