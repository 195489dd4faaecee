/* Buffered output to a descriptor, a fixed buffer or growing memory, without stdio. The first
 * failure stays in `error` and later writes do nothing, so check once, at swi_writer_flush().
 * Signal-safe. */
#ifndef SWI_BASE_WRITER_H
#define SWI_BASE_WRITER_H

#include "base/util.h"
#include "base/vec.h"

#include <stdarg.h>

struct swi_writer {
    char *buffer;
    size_t capacity;
    size_t used;
    uint64_t total; /* bytes offered so far, whether or not they fitted */
    struct swi_bytes *bytes;
    int fd;
    int error; /* 0 or a negative errno */
};

/* To fd, through the caller's buffer. A full non-blocking fd is given a second to drain. */
struct swi_writer swi_writer_to_fd(int fd, char *buffer, size_t size);

/* To a buffer that always holds a NUL-terminated string. What does not fit is cut: -ENOSPC. */
struct swi_writer swi_writer_to_buffer(char *buffer, size_t size);

/* To the end of `bytes`, with no NUL. */
struct swi_writer swi_writer_to_bytes(struct swi_bytes *bytes);

/* Returns 0 or the first failure, as a negative errno. */
int swi_writer_flush(struct swi_writer *out);

/* Bytes as they are. */
void swi_put(struct swi_writer *out, const void *data, size_t size);
void swi_put_string(struct swi_writer *out, const char *text);
void swi_put_char(struct swi_writer *out, char byte);
void swi_put_uleb(struct swi_writer *out, uint64_t value);

/* Text from the host. Control characters, bidirectional overrides and bytes that are not UTF-8
 * become \xNN, so the result is one line of valid UTF-8 that cannot steer a terminal. */
void swi_put_text(struct swi_writer *out, const char *text, size_t size);

/* printf's d, u, x, c, s, f and %, with - and 0 flags, width, precision, l, ll and z.
 * Unlike printf's, %s goes through swi_put_text(). */
void swi_print(struct swi_writer *out, const char *format, ...) SWI_PRINTF(2, 3);
void swi_vprint(struct swi_writer *out, const char *format, va_list args) SWI_PRINTF(2, 0);

/* swi_print() into a buffer, which it returns. */
char *swi_format(char *buffer, size_t size, const char *format, ...) SWI_PRINTF(3, 4);

#endif
