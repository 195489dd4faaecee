/* Places chunks in a capture file. */
#include "runtime/capture_file.h"

#include "base/clock.h"
#include "base/sys.h"
#include "base/writer.h"

#include <sys/stat.h>

enum { BLOCK_BYTES = 16 << 10 };

static int write_at(const struct swi_capture_file *file, uint64_t offset, const char *bytes,
                    size_t size)
{
    for (size_t done = 0; done < size;) {
        long written =
            swi_sys(SYS_pwrite64, file->fd, bytes + done, size - done, file->base + offset + done);
        if (written <= 0)
            return written ? (int)written : -EIO;
        done += (size_t)written;
    }
    return 0;
}

static int erase(const struct swi_capture_file *file, uint64_t from, uint64_t to)
{
    const char zeros[BLOCK_BYTES] = {0};
    int result = 0;
    for (; from < to && result == 0; from += sizeof zeros)
        result = write_at(file, from, zeros, SWI_MIN(to - from, sizeof zeros));
    return result;
}

static void forget_data(struct swi_capture_status *status)
{
    status->flags &= ~(uint64_t)SWI_STATUS_WRAPPED;
    status->end = status->size = SWI_STATUS_BYTES;
    status->older = 0;
}

/* Drops all that lies after the newest data. */
static int cut_at_end(struct swi_capture_file *file)
{
    int result = (int)swi_sys(SYS_ftruncate, file->fd, file->base + file->status.end);
    if (result == 0) {
        file->status.size = file->status.end;
        file->status.older = 0;
    }
    return result;
}

bool swi_read_capture_status(int fd, uint64_t offset, struct swi_capture_status *status)
{
    struct swi_stored_status stored = {0};
    struct swi_cursor in = swi_cursor(&stored, sizeof stored);
    return swi_pread(fd, &stored, sizeof stored, offset) == sizeof stored &&
           swi_take_status(&in, status);
}

int swi_capture_file_save_status(const struct swi_capture_file *file)
{
    struct swi_stored_status stored = swi_store_status(&file->status);
    return file->is_regular ? write_at(file, 0, stored.bytes, sizeof stored) : 0;
}

void swi_capture_file_attach(struct swi_capture_file *file, uint64_t size, uint64_t max_bytes)
{
    struct swi_capture_status *status = &file->status;
    file->base = 0;
    file->continues = false;
    struct swi_capture_status found;
    if (swi_read_capture_status(file->fd, 0, &found) && found.max_bytes == max_bytes &&
        (size == found.size || (size > found.size && !(found.flags & SWI_STATUS_FINISHED)))) {
        *status = found;
        /* An exec or a kill may have come between a write and the status that records it. */
        if (size > found.size)
            cut_at_end(file);
        else if (found.older)
            erase(file, found.end, found.older);
        return;
    }
    file->base = size;
    status->max_bytes = max_bytes;
    status->began_ns = swi_realtime_now();
    forget_data(status);
}

/* A truncation just before one of our writes leaves the size right, and a hole at the start. */
static bool is_intact(const struct swi_capture_file *file, uint64_t size)
{
    struct swi_capture_status found;
    return size >= file->base + file->status.size &&
           swi_read_capture_status(file->fd, file->base, &found) &&
           found.began_ns == file->status.began_ns;
}

/* Starts the file again if it was truncated, or has never had room for its status. */
static int mend(struct swi_capture_file *file)
{
    struct swi_capture_status *status = &file->status;
    struct stat info = {0};
    int result = (int)swi_sys(SYS_fstat, file->fd, &info);
    if (result < 0 || is_intact(file, (uint64_t)info.st_size))
        return result;
    if (status->size > SWI_STATUS_BYTES)
        status->truncated_ns = swi_realtime_now();
    forget_data(status);
    file->continues = false;
    if ((uint64_t)info.st_size < file->base)
        file->base = 0;
    result = (int)swi_sys(SYS_ftruncate, file->fd, file->base);
    return result < 0 ? result : swi_capture_file_save_status(file);
}

/* Where the first capture starts from `offset` on; 0 if none does. */
static uint64_t find_capture(const struct swi_capture_file *file, uint64_t offset)
{
    char block[BLOCK_BYTES];
    for (long got; (got = swi_pread(file->fd, block, sizeof block, file->base + offset)) >=
                   SWI_CAPTURE_MAGIC_BYTES;) {
        const char *found = memmem(block, (size_t)got, SWI_CAPTURE_MAGIC, SWI_CAPTURE_MAGIC_BYTES);
        if (found)
            return offset + (uint64_t)(found - block);
        offset += (uint64_t)got - (SWI_CAPTURE_MAGIC_BYTES - 1);
    }
    return 0;
}

static bool exceeds_bound(const struct swi_capture_status *status, uint64_t size)
{
    return status->max_bytes && size > status->max_bytes;
}

/* Drops the oldest captures, until `size` bytes are free after the newest. */
static int make_room(struct swi_capture_file *file, size_t size)
{
    struct swi_capture_status *status = &file->status;
    if (exceeds_bound(status, status->end + size)) {
        int result = cut_at_end(file);
        if (result < 0)
            return result;
        status->older = status->end = SWI_STATUS_BYTES;
        status->flags |= SWI_STATUS_WRAPPED;
    }
    uint64_t dropped = status->older;
    if (!dropped || status->end + size <= dropped)
        return 0;
    uint64_t next = find_capture(file, status->end + size);
    if (!next || next >= status->size)
        return cut_at_end(file);
    status->older = next;
    swi_capture_file_save_status(file); /* first, in case we are killed */
    return erase(file, dropped, next);
}

static int place(struct swi_capture_file *file, const struct swi_bytes *chunks)
{
    struct swi_capture_status *status = &file->status;
    int result = make_room(file, chunks->count);
    if (result < 0)
        return result;
    result = write_at(file, status->end, chunks->at, chunks->count);
    if (result == 0) {
        status->end += chunks->count;
        status->size = SWI_MAX(status->size, status->end);
    } else if (status->older) {
        erase(file, status->end, status->end + chunks->count);
    } else {
        cut_at_end(file);
    }
    return result;
}

int swi_capture_file_write(struct swi_capture_file *file, const struct swi_bytes *chunks,
                           bool starts_capture)
{
    if (!file->is_regular) {
        struct swi_writer out = swi_writer_to_fd(file->fd, NULL, 0);
        swi_put(&out, chunks->at, chunks->count);
        return swi_writer_flush(&out);
    }
    int result = mend(file);
    if (result < 0)
        return result;
    if (exceeds_bound(&file->status, SWI_STATUS_BYTES + chunks->count) ||
        (!starts_capture &&
         (!file->continues || exceeds_bound(&file->status, file->status.end + chunks->count))))
        return SWI_NEEDS_NEW_CAPTURE;
    result = place(file, chunks);
    file->continues = result == 0;
    /* Look again, before a new status hides a truncation that came just now. */
    result = result < 0 ? result : mend(file);
    return result == 0 && !file->continues ? SWI_NEEDS_NEW_CAPTURE : result;
}
