/* Errors that name a cause and a remedy, and need no heap. */
#include "base/error.h"

#include "base/writer.h"

void swi_error_set(struct swi_error *error, int code, const char *format, ...)
{
    if (!error)
        return;
    struct swi_writer out = swi_writer_to_buffer(error->text, sizeof error->text);
    va_list args;
    va_start(args, format);
    swi_vprint(&out, format, args);
    va_end(args);
    error->code = code;
}

const char *swi_strerror(int code)
{
    static const char *const words[] = {
        [EPERM] = "operation not permitted",
        [ENOENT] = "no such file or directory",
        [ESRCH] = "no such process or thread",
        [EINTR] = "interrupted",
        [EIO] = "input/output error",
        [ENXIO] = "no such device or address",
        [E2BIG] = "argument too large",
        [ENOEXEC] = "not an executable",
        [EBADF] = "bad file descriptor",
        [EAGAIN] = "resource temporarily unavailable",
        [ENOMEM] = "out of memory",
        [EACCES] = "permission denied",
        [EFAULT] = "bad address",
        [EBUSY] = "busy",
        [EEXIST] = "file exists",
        [ENODEV] = "no such device",
        [ENOTDIR] = "not a directory",
        [EISDIR] = "is a directory",
        [EINVAL] = "invalid argument",
        [ENFILE] = "too many open files in the system",
        [EMFILE] = "too many open files",
        [EFBIG] = "file too large",
        [ENOSPC] = "no space left on device",
        [ESPIPE] = "not seekable",
        [EROFS] = "read-only file system",
        [EPIPE] = "broken pipe",
        [ENAMETOOLONG] = "file name too long",
        [ENOSYS] = "system call not available",
        [ELOOP] = "is a symbolic link",
        [EOVERFLOW] = "value too large",
        [EOPNOTSUPP] = "not supported",
        [ETIMEDOUT] = "timed out",
        [EDQUOT] = "disk quota exceeded",
    };
    size_t number = code < 0 ? -(size_t)code : (size_t)code;
    return number < SWI_COUNT_OF(words) && words[number] ? words[number] : "system error";
}
