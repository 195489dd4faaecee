/* Asks the kernel's sock_diag for what /proc does not tell of a Unix socket: its peer. It knows the
 * sockets of our own network namespace. Signal-safe. */
#ifndef SWI_PROCESS_UNIX_DIAG_H
#define SWI_PROCESS_UNIX_DIAG_H

#include "base/util.h"

struct swi_unix_peer {
    uint64_t inode;   /* 0 if there is none */
    bool is_listener; /* the connection waits in this socket's queue */
    uint32_t unread;  /* bytes that wait in the peer, for a stream */
};

/* Returns 0 or a negative errno. */
int swi_find_unix_peer(uint64_t inode, struct swi_unix_peer *peer);

#endif
