/* The descriptors of every process that lets us read them, from one pass over /proc. Signal-safe.
 */
#ifndef SWI_PROCESS_OPEN_FILES_H
#define SWI_PROCESS_OPEN_FILES_H

#include "base/vec.h"
#include "process/descriptors.h"

struct swi_open_file {
    struct swi_fd fd; /* its pid is never 0 */
    struct swi_file_key file;
};

/* A zeroed one is empty. The caller releases the list. */
struct swi_open_files {
    SWI_VEC(struct swi_open_file) list; /* those of one process follow each other */
    bool is_cut_short;                  /* by the deadline, or for lack of memory */
};

/* Begins with the processes whose pids are nearest to `near_pid`, as relatives' mostly are. Our own
 * process is read through the thread `own_tid`. */
void swi_open_files_scan(struct swi_open_files *files, int near_pid, int own_tid,
                         uint64_t deadline_ns);

#endif
