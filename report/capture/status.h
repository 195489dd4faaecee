/* The status that leads a streamed capture file: who writes it, where its data lies, and what it
 * lacks. It has a fixed size and is rewritten in place, so it can be updated on a full disk. To a
 * reader that does not know it, it is an empty capture. Signal-safe. */
#ifndef SWI_REPORT_CAPTURE_STATUS_H
#define SWI_REPORT_CAPTURE_STATUS_H

#include "base/cursor.h"
#include "report/capture/chunk.h"

enum swi_status_flag {
    SWI_STATUS_FINISHED = 1,
    SWI_STATUS_WRAPPED = 2, /* old history has given way to new */
    SWI_STATUS_FAILING = 4, /* the latest outage goes on */
    SWI_STATUS_PRUNED = 8,  /* this writer has removed files of child processes */
};

/* A time in which the file could not be written. */
struct swi_outage {
    uint64_t from_ns;
    uint64_t to_ns;
    uint64_t missing_to_ns; /* 0 if all samples could wait in memory */
    uint64_t error;         /* a positive errno */
};

enum { SWI_OUTAGES_KEPT = 4 };

/* Stored as it is. Times are CLOCK_REALTIME, and offsets count from the status's first byte. */
struct swi_capture_status {
    uint64_t flags;      /* swi_status_flag */
    uint64_t writer_pid; /* 0 once the writer has let go of the file */
    uint64_t writer_start_ticks;
    uint64_t child_pid; /* the PID of CAPTURE.PID; 0 in CAPTURE */
    uint64_t max_bytes; /* 0 for no bound */
    uint64_t end;       /* of the newest data */
    uint64_t older;     /* the start of older data that lies after `end`; 0 for none */
    uint64_t size;
    uint64_t began_ns;
    uint64_t truncated_ns; /* when somebody else last emptied the file; 0 for never */
    uint64_t unwritten;    /* the samples that outages have cost */
    uint64_t outage_count;
    struct swi_outage outages[SWI_OUTAGES_KEPT]; /* the latest, by number modulo their count */
};

enum {
    /* A file header, a chunk's header, a section's tag and size, and the struct. */
    SWI_STATUS_BYTES = SWI_CAPTURE_MAGIC_BYTES + sizeof(uint32_t) +
                       sizeof(struct swi_chunk_header) + 3 + sizeof(struct swi_capture_status),
};

struct swi_stored_status {
    char bytes[SWI_STATUS_BYTES];
};

struct swi_stored_status swi_store_status(const struct swi_capture_status *status);

/* If a whole and plausible status comes next, reads it and steps over it. */
bool swi_take_status(struct swi_cursor *in, struct swi_capture_status *status);

/* Adds what the file lacks to a profile, as warnings and a loss. */
void swi_note_status(struct swi_profile *profile, const struct swi_capture_status *status);

#endif
