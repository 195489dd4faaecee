/* What one descriptor of a process is open on. Nothing here opens that file, or waits for a file
 * system's server. Signal-safe. */
#ifndef SWI_PROCESS_DESCRIPTORS_H
#define SWI_PROCESS_DESCRIPTORS_H

#include "base/cursor.h"
#include "process/process.h"

enum { SWI_FD_TARGET_BYTES = 256 };

/* A descriptor in the table of one thread. */
struct swi_fd {
    int pid; /* as in struct swi_process */
    int proc_tid;
    int number;
};

/* `folder` is "fd" or "fdinfo". */
const char *swi_fd_path(struct swi_fd fd, const char *folder, char path[SWI_PROC_PATH_BYTES]);

/* A path, "pipe:[4711]" and so on; "" if it cannot be read. */
const char *swi_fd_target(struct swi_fd fd, char target[SWI_FD_TARGET_BYTES]);

enum swi_file_type {
    SWI_FILE_OTHER,
    SWI_FILE_PATH,
    SWI_FILE_PIPE,
    SWI_FILE_SOCKET,
    SWI_FILE_PIDFD
};

/* What a target's text tells. `key` is the inode of a pipe or socket, or a hash of a path's last
 * component, which is equal in every mount namespace. */
struct swi_file_key {
    enum swi_file_type type;
    uint64_t key;
};

/* Pure. */
struct swi_file_key swi_file_key_of(const char *target);

/* Calls `visit` for each line of its fdinfo file, until that returns false. */
void swi_fd_each_info(struct swi_fd fd, bool (*visit)(void *context, struct swi_cursor line),
                      void *context);

/* The number after `label` in that file, such as "pos:"; -1 if there is none. */
int64_t swi_fd_info(struct swi_fd fd, const char *label);

/* Whether it is open for writing, or else for reading. */
bool swi_fd_allows(struct swi_fd fd, bool writing);

struct swi_file_id {
    uint64_t device;
    uint64_t inode; /* 0 if unknown */
    bool is_fifo;
};

struct swi_file_id swi_fd_file_id(struct swi_fd fd);

static inline bool swi_is_same_file(struct swi_file_id a, struct swi_file_id b)
{
    return a.inode && a.inode == b.inode && a.device == b.device;
}

#endif
