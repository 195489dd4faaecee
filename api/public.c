/* What every public function shares. */
#include "api/public.h"

#include "base/clock.h"
#include "base/map.h"
#include "process/signals.h"

#include <stackwatch/stackwatch.h>
#include <string.h>

enum { MESSAGES = 64, STRUCT_BYTES_MAX = 4096, WRITE_BUFFER_BYTES = 32 << 10 };

/* Not thread-local: in a library loaded by dlopen, a thread's first use of that calls malloc.
 * Each thread touches only its own entry's text, so relaxed order is enough. */
static int message_owners[MESSAGES];
static char messages[MESSAGES][sizeof((struct swi_error *)0)->text];
static unsigned next_message;

static char *message_of(int tid)
{
    for (size_t i = 0; i < MESSAGES; i++)
        if (__atomic_load_n(&message_owners[i], __ATOMIC_RELAXED) == tid)
            return messages[i];
    return NULL;
}

void swi_set_last_error(const char *format, ...)
{
    int tid = swi_gettid();
    char *message = message_of(tid);
    if (!message) {
        size_t i = __atomic_fetch_add(&next_message, 1, __ATOMIC_RELAXED) % MESSAGES;
        __atomic_store_n(&message_owners[i], tid, __ATOMIC_RELAXED);
        message = messages[i];
    }
    struct swi_writer out = swi_writer_to_buffer(message, sizeof messages[0]);
    va_list args;
    va_start(args, format);
    swi_vprint(&out, format, args);
    va_end(args);
}

int swi_publish(int result, const struct swi_error *error)
{
    return result < 0 ? swi_refuse(result, "%s", error->text) : result;
}

SWI_EXPORT const char *sw_last_error(void)
{
    const char *message = message_of(swi_gettid());
    return message ? message : "";
}

SWI_EXPORT const char *sw_version(void)
{
    return SWI_VERSION;
}

SWI_EXPORT uint64_t sw_now(void)
{
    return swi_now();
}

static int size_of_theirs(const void *theirs, const char *type, size_t *size)
{
    *size = 0;
    if (theirs)
        memcpy(size, theirs, sizeof *size);
    if (*size >= sizeof *size && *size <= STRUCT_BYTES_MAX)
        return 0;
    return swi_refuse(-EINVAL, "%s is NULL or has the size %zu; set its size to sizeof(struct %s)",
                      type, *size, type);
}

int swi_read_sized(void *ours, size_t size, const void *theirs, const char *type)
{
    size_t their_size;
    memset(ours, 0, size);
    if (!theirs)
        return 0;
    if (size_of_theirs(theirs, type, &their_size) < 0)
        return -EINVAL;
    for (size_t i = size; i < their_size; i++)
        if (((const char *)theirs)[i])
            return swi_refuse(-EINVAL, "%s sets an option that stackwatch %s lacks; upgrade it",
                              type, SWI_VERSION);
    memcpy(ours, theirs, SWI_MIN(size, their_size));
    return 0;
}

int swi_write_sized(void *theirs, const void *ours, size_t size, const char *type)
{
    size_t their_size;
    if (size_of_theirs(theirs, type, &their_size) < 0)
        return -EINVAL;
    memset(theirs, 0, their_size);
    memcpy(theirs, ours, SWI_MIN(size, their_size));
    memcpy(theirs, &their_size, sizeof their_size);
    return 0;
}

int swi_render_bytes(struct swi_writer *out, const void *context)
{
    const struct swi_bytes *bytes = context;
    swi_put(out, bytes->at, bytes->count);
    return 0;
}

int swi_render_to_fd(int fd, swi_render *render, const void *context)
{
    char *buffer = swi_map(WRITE_BUFFER_BYTES, NULL);
    struct swi_writer out = swi_writer_to_fd(fd, buffer, buffer ? WRITE_BUFFER_BYTES : 0);
    uint64_t mask = swi_mask_signals(SIG_BLOCK, swi_signal_bit(SIGPIPE) | swi_signal_bit(SIGXFSZ));
    uint64_t pending = swi_pending_signals();

    int result = render(&out, context);
    int written = swi_writer_flush(&out);
    if (written < 0)
        swi_drop_write_signals(pending);
    swi_mask_signals(SIG_SETMASK, mask);
    swi_unmap(buffer, WRITE_BUFFER_BYTES);
    if (result < 0)
        return swi_refuse(result, "cannot make the report: %s", swi_strerror(result));
    if (written < 0)
        return swi_refuse(written, "cannot write to descriptor %d: %s", fd, swi_strerror(written));
    return 0;
}

int swi_absolute_path(char *buffer, size_t size, const char *path)
{
    const size_t room_for_names = 96; /* of logs, and of children's captures */
    long length = path[0] == '/' ? 0 : swi_sys(SYS_getcwd, buffer, size);
    if (length < 0)
        return swi_refuse((int)length, "cannot tell where %s is: the current directory: %s", path,
                          swi_strerror((int)length));
    size_t rest = strlen(path) + 1;
    if ((size_t)length + rest + room_for_names > size)
        return swi_refuse(-ENAMETOOLONG, "the path %.60s... is too long", path);
    if (length == sizeof "/")
        length--;
    if (length)
        buffer[length - 1] = '/';
    memcpy(buffer + length, path, rest);
    return 0;
}
