/* The sockets of a process's network namespace, from /proc/PID/net. Each of the kernel's tables is
 * read once, when it is first needed. Signal-safe. */
#ifndef SWI_PROCESS_SOCKETS_H
#define SWI_PROCESS_SOCKETS_H

#include "base/cursor.h"
#include "base/idmap.h"
#include "base/writer.h"
#include "process/process.h"

enum swi_protocol { SWI_UNIX, SWI_TCP, SWI_TCP6, SWI_UDP, SWI_UDP6, SWI_PROTOCOLS };

enum swi_socket_state {
    SWI_SOCKET_OTHER,
    SWI_SOCKET_CONNECTING,
    SWI_SOCKET_OPEN,
    SWI_SOCKET_LISTENING
};

/* An IPv4 address is held as the IPv6 address that maps it. */
struct swi_endpoint {
    uint8_t address[16];
    uint16_t port;
};

struct swi_socket {
    uint64_t inode;   /* 0 for a connection that has not been accepted */
    uint64_t network; /* the namespace's inode */
    uint8_t protocol; /* swi_protocol */
    uint8_t state;    /* swi_socket_state */
    struct swi_endpoint local, remote;
    uint32_t unsent, unread; /* bytes; not of a Unix socket */
    uint32_t path;           /* of a Unix socket: for swi_socket_path() */
};

/* A zeroed one is empty. */
struct swi_sockets {
    SWI_VEC(struct swi_socket) list;
    struct swi_bytes paths;
    struct swi_idmap by_inode;
    struct swi_idmap tables_read; /* by network: a bit for each protocol */
    uint64_t deadline_ns;         /* no table is read on past this */
};

void swi_sockets_deinit(struct swi_sockets *sockets);

/* Each of the three is false if there is no such socket. */
bool swi_sockets_find(struct swi_sockets *sockets, const struct swi_process *process,
                      uint64_t inode, struct swi_socket *found);

/* The other end of a TCP connection, if it is in the same namespace; else the listener that has
 * still to accept it. */
bool swi_sockets_find_tcp_peer(struct swi_sockets *sockets, const struct swi_process *process,
                               const struct swi_socket *socket, struct swi_socket *found);

/* The only Unix socket that listens on `path`, in the namespace of `socket`. */
bool swi_sockets_find_listener(const struct swi_sockets *sockets, const struct swi_socket *socket,
                               const char *path, struct swi_socket *found);

/* "" if it has none. An abstract name starts with @. Valid until the next search. */
const char *swi_socket_path(const struct swi_sockets *sockets, const struct swi_socket *socket);

/* The rest is pure. */

const char *swi_protocol_name(enum swi_protocol protocol);

/* Parses a line of the table of any protocol but SWI_UNIX. */
bool swi_parse_inet_socket(struct swi_cursor line, struct swi_socket *socket);

/* "127.0.0.1:80", "[::1]:80" */
void swi_put_endpoint(struct swi_writer *out, const struct swi_endpoint *endpoint);

#endif
