/* The code that each traced process had mapped at the time of the record being read, followed
 * from /proc and then from the kernel's records. symbolize/modules.h knows only a live process's
 * present, and records are read after the process may have exec'd or ended. A zeroed one is
 * empty. One thread with detached descriptors uses it at a time. */
#ifndef SWI_TRACE_SPACES_H
#define SWI_TRACE_SPACES_H

#include "base/vec.h"
#include "trace/images.h"

struct swi_code_range {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t bias;
    bool placed; /* its image is open, and `bias` is set */
    struct swi_traced_image *image;
};

struct swi_code_space {
    int pid;
    int tid;         /* of its last user, for /proc: the main thread may have ended */
    uint64_t layout; /* changes whenever an address takes on another meaning */
    bool stale;
    SWI_VEC(struct swi_code_range) ranges; /* as base/ranges.h keeps them */
};

struct swi_spaces {
    SWI_VEC(struct swi_code_space) all;
    struct swi_traced_image *images;
    uint64_t layouts;
};

/* Read from /proc if it is new. Valid until the next call on `spaces`; NULL without memory. */
struct swi_code_space *swi_spaces_get(struct swi_spaces *spaces, int pid, int tid);

void swi_spaces_map(struct swi_spaces *spaces, int pid, int tid, const struct swi_mapping *mapping);
void swi_spaces_fork(struct swi_spaces *spaces, int parent, int parent_tid, int child);
void swi_spaces_exec(struct swi_spaces *spaces, int pid);
void swi_spaces_remove(struct swi_spaces *spaces, int pid);

/* After lost records: each process that still lives is read again when it is next used. */
void swi_spaces_distrust(struct swi_spaces *spaces);

/* Leaves it empty. */
void swi_spaces_deinit(struct swi_spaces *spaces);

/* The range that holds pc, placed if that can be done; or NULL. */
const struct swi_code_range *swi_code_space_find(struct swi_code_space *space, uint64_t pc);

struct swi_code_view swi_code_space_view(struct swi_code_space *space);

#endif
