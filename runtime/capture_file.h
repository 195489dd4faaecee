/* An open capture file, which keeps to its bound and outlasts a full disk and a truncation.
 *
 * A bounded file is a ring of captures that can each be read alone:
 *
 *     status | newer captures | zeros | older captures
 *                            end    older           size
 *
 * Rotating between two files would need the right to create files, which a daemon gives up, and
 * moving the newer half would keep the reporter from a fault for as long as that takes. */
#ifndef SWI_RUNTIME_CAPTURE_FILE_H
#define SWI_RUNTIME_CAPTURE_FILE_H

#include "report/capture/status.h"

struct swi_capture_file {
    int fd;
    bool is_regular; /* a pipe or device is only written to, and has no status */
    bool continues;  /* the newest data is that of our last write */
    uint64_t inode;  /* 0 until a regular file has been opened */
    uint64_t base;   /* where the status is: 0, unless we add to somebody else's data */
    struct swi_capture_status status;
};

enum { SWI_NEEDS_NEW_CAPTURE = 1 };

bool swi_read_capture_status(int fd, uint64_t offset, struct swi_capture_status *status);

/* Prepares to add to the `size` bytes in file->fd. Where they are those of a writer with the same
 * bound, it takes over that writer's status. */
void swi_capture_file_attach(struct swi_capture_file *file, uint64_t size, uint64_t max_bytes);

/* Writes whole chunks or nothing, and returns 0 or a negative errno. It returns
 * SWI_NEEDS_NEW_CAPTURE for chunks that exceed the bound, and for those that do not start a capture
 * if the chunks before them are gone or would have to go. */
int swi_capture_file_write(struct swi_capture_file *file, const struct swi_bytes *chunks,
                           bool starts_capture);

int swi_capture_file_save_status(const struct swi_capture_file *file);

#endif
