/* Opens a capture file for one writer, without harm to a run that goes on or was cut off. */
#ifndef SWI_RUNTIME_CAPTURE_CLAIM_H
#define SWI_RUNTIME_CAPTURE_CLAIM_H

#include "base/writer.h"
#include "runtime/capture_file.h"

enum swi_claim_mode {
    SWI_CLAIM_REPLACE,
    SWI_CLAIM_RECREATE, /* also keeps the new run from whoever holds the old file open */
    SWI_CLAIM_APPEND,
    SWI_CLAIM_CHILD, /* appends to PATH.PID */
};

enum { SWI_NOTICES_BYTES = 2048 };

struct swi_claim {
    /* Absolute, in PATH_MAX bytes. It is changed if another writer has that file, but not for a
     * child. */
    char *path;
    enum swi_claim_mode mode;
    uint64_t max_bytes;
    struct swi_writer notices; /* gets lines for stderr */
};

/* Opens and locks the file, and names this process in its status. A `file` that has been claimed
 * before keeps its state if the path still leads to it. Returns 0 or a negative errno. */
int swi_claim_capture(struct swi_capture_file *file, struct swi_claim *claim);

#endif
