/* The probe for sockets: their addresses, who has the other end, and how much waits in between. */
#include "fault/waits/descriptors.h"

#include "base/clock.h"
#include "process/unix_diag.h"

#include <sys/socket.h>
#include <sys/un.h>

enum { UNIX_PATH_BYTES = sizeof((struct sockaddr_un *)0)->sun_path + 1 };

static bool find_socket(const struct swi_wait_query *query, uint64_t inode,
                        struct swi_socket *socket)
{
    return swi_sockets_find(&query->cache->sockets, &query->tasks->process, inode, socket);
}

bool swi_is_listening(const struct swi_wait_query *query, struct swi_file_key file)
{
    struct swi_socket socket;
    return file.type == SWI_FILE_SOCKET && find_socket(query, file.key, &socket) &&
           socket.state == SWI_SOCKET_LISTENING;
}

/* The path that a blocked connect() was given, as /proc/net/unix spells it. */
static bool read_wanted_path(const struct swi_wait_query *query, char path[UNIX_PATH_BYTES])
{
    const size_t start = offsetof(struct sockaddr_un, sun_path);
    size_t length = (uint32_t)query->call->args[2] - start;
    memset(path, 0, UNIX_PATH_BYTES);
    if (!swi_call_is_among(query, " connect ") || length >= UNIX_PATH_BYTES ||
        !swi_memory_read(swi_query_memory(query), query->call->args[1] + start, path, length))
        return false;
    bool is_abstract = !*path;
    for (size_t i = 0; is_abstract && i < length; i++)
        if (!path[i])
            path[i] = '@';
    return true;
}

/* A client's socket has no name, so it is known by that of its peer. */
static uint32_t add_unix_remote(const struct swi_wait_query *query, const struct swi_socket *socket)
{
    char path[UNIX_PATH_BYTES];
    struct swi_unix_peer peer;
    struct swi_socket other;
    if (read_wanted_path(query, path))
        return swi_profile_add_string(query->profile, path);
    if (socket->path || swi_now() >= query->cache->sockets.deadline_ns ||
        swi_find_unix_peer(socket->inode, &peer) < 0 || !peer.inode ||
        !find_socket(query, peer.inode, &other))
        return 0;
    return swi_profile_add_string(query->profile, swi_socket_path(&query->cache->sockets, &other));
}

static uint32_t add_endpoint(struct swi_profile *profile, const struct swi_endpoint *endpoint)
{
    char text[64];
    struct swi_writer out = swi_writer_to_buffer(text, sizeof text);
    swi_put_endpoint(&out, endpoint);
    return endpoint->port ? swi_profile_add_string(profile, text) : 0;
}

void swi_describe_socket(const struct swi_wait_query *query, uint64_t inode,
                         struct swi_descriptor *row)
{
    struct swi_profile *profile = query->profile;
    struct swi_socket socket;
    if (!find_socket(query, inode, &socket))
        return;
    row->protocol = swi_profile_add_string(profile, swi_protocol_name(socket.protocol));
    if (socket.protocol == SWI_UNIX) {
        row->local =
            swi_profile_add_string(profile, swi_socket_path(&query->cache->sockets, &socket));
        row->remote = add_unix_remote(query, &socket);
    } else {
        row->local = add_endpoint(profile, &socket.local);
        row->remote = add_endpoint(profile, &socket.remote);
    }
}

/* These two return the inode of the socket whose holders can end the wait, or 0. */

static uint64_t find_unix_peer(const struct swi_wait_query *query, const struct swi_socket *socket,
                               struct swi_wait *wait)
{
    char path[UNIX_PATH_BYTES];
    struct swi_socket listener;
    struct swi_unix_peer peer;
    if (read_wanted_path(query, path)) {
        wait->unaccepted = true;
        return swi_sockets_find_listener(&query->cache->sockets, socket, path, &listener)
                   ? listener.inode
                   : 0;
    }
    if (swi_find_unix_peer(socket->inode, &peer) < 0)
        wait->search = SWI_SEARCH_NO_DIAG;
    wait->unaccepted = peer.is_listener;
    wait->unread = peer.unread;
    return peer.inode;
}

static uint64_t find_tcp_peer(const struct swi_wait_query *query, const struct swi_socket *socket,
                              struct swi_wait *wait)
{
    struct swi_socket peer;
    /* While it connects, the count is that of its SYN. */
    wait->unsent = socket->state == SWI_SOCKET_CONNECTING ? 0 : socket->unsent;
    if (!swi_sockets_find_tcp_peer(&query->cache->sockets, &query->tasks->process, socket, &peer))
        return 0;
    wait->unaccepted = peer.state == SWI_SOCKET_LISTENING;
    wait->unread = peer.unread;
    /* Data that the peer's kernel has held back will come by its timer. */
    wait->timed |= !wait->writes && peer.unsent;
    return peer.inode;
}

static void find_holders(const struct swi_wait_query *query, uint64_t inode, struct swi_wait *wait)
{
    const struct swi_open_files *files = swi_open_files_of(query);
    for (size_t i = 0; i < files->list.count; i++)
        if (files->list.at[i].file.type == SWI_FILE_SOCKET && files->list.at[i].file.key == inode)
            swi_add_holding_process(query, wait, files->list.at[i].fd.pid, true);
    swi_end_search_for_end(query, wait);
}

bool swi_probe_socket(const struct swi_wait_query *query, const struct swi_awaited *awaited,
                      struct swi_wait *wait)
{
    struct swi_socket socket;
    if (awaited->file.type != SWI_FILE_SOCKET)
        return false;
    wait->kind = SWI_WAIT_SOCKET;
    wait->writes = awaited->writes;
    if (!query->following || !find_socket(query, awaited->file.key, &socket))
        return true;
    bool is_tcp = socket.protocol == SWI_TCP || socket.protocol == SWI_TCP6;
    uint64_t peer = socket.protocol == SWI_UNIX ? find_unix_peer(query, &socket, wait)
                    : is_tcp                    ? find_tcp_peer(query, &socket, wait)
                                                : 0;
    if (peer)
        find_holders(query, peer, wait);
    return true;
}
