/* The probes for single descriptors, which the probe of descriptor waits asks. Signal-safe. */
#ifndef SWI_FAULT_WAITS_DESCRIPTORS_H
#define SWI_FAULT_WAITS_DESCRIPTORS_H

#include "fault/waits/holders.h"

/* A descriptor that a thread waits to read or write. */
struct swi_awaited {
    struct swi_fd fd;
    bool writes;
    struct swi_file_key file;
};

/* Each fills in *wait, but for its descriptors, and returns true if the descriptor is of its kind.
 */
bool swi_probe_pipe(const struct swi_wait_query *query, const struct swi_awaited *awaited,
                    struct swi_wait *wait);
bool swi_probe_socket(const struct swi_wait_query *query, const struct swi_awaited *awaited,
                      struct swi_wait *wait);
bool swi_probe_pidfd(const struct swi_wait_query *query, const struct swi_awaited *awaited,
                     struct swi_wait *wait);

bool swi_is_listening(const struct swi_wait_query *query, struct swi_file_key file);

/* Sets the protocol and the addresses of a socket's row. */
void swi_describe_socket(const struct swi_wait_query *query, uint64_t inode,
                         struct swi_descriptor *row);

/* Appends a row to the wait's descriptors. */
void swi_add_descriptor(const struct swi_wait_query *query, struct swi_wait *wait, int fd);

#endif
