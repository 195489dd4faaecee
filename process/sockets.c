/* Reads and searches the socket tables of /proc/PID/net. */
#include "process/sockets.h"

#include "base/clock.h"
#include "base/sys.h"
#include "process/proc.h"

enum { IPV4_AT = 12 };

static const uint8_t ipv4_prefix[IPV4_AT] = {[10] = 0xff, 0xff};

const char *swi_protocol_name(enum swi_protocol protocol)
{
    static const char *const names[SWI_PROTOCOLS] = {"unix", "tcp", "tcp6", "udp", "udp6"};
    return names[protocol];
}

static bool is_ipv4(const struct swi_endpoint *endpoint)
{
    return memcmp(endpoint->address, ipv4_prefix, IPV4_AT) == 0;
}

static unsigned group_of(const struct swi_endpoint *endpoint, size_t at)
{
    return (unsigned)endpoint->address[2 * at] << 8 | endpoint->address[2 * at + 1];
}

/* As RFC 5952 has it: the first longest run of zero groups is left out. */
static void put_ipv6(struct swi_writer *out, const struct swi_endpoint *endpoint)
{
    enum { GROUPS = 8 };
    size_t gap_end = 0;
    size_t gap = 0;
    for (size_t at = 0, run = 0; at < GROUPS; at++) {
        run = group_of(endpoint, at) ? 0 : run + 1;
        if (run > SWI_MAX(gap, (size_t)1)) {
            gap = run;
            gap_end = at + 1;
        }
    }
    for (size_t at = 0; at < GROUPS; at++) {
        if (at + gap < gap_end || at >= gap_end)
            swi_print(out, "%s%x", at && at != gap_end ? ":" : "", group_of(endpoint, at));
        else if (at + 1 == gap_end)
            swi_put_string(out, "::");
    }
}

void swi_put_endpoint(struct swi_writer *out, const struct swi_endpoint *endpoint)
{
    const uint8_t *four = endpoint->address + IPV4_AT;
    if (is_ipv4(endpoint)) {
        swi_print(out, "%d.%d.%d.%d:%d", four[0], four[1], four[2], four[3], endpoint->port);
        return;
    }
    swi_put_char(out, '[');
    put_ipv6(out, endpoint);
    swi_print(out, "]:%d", endpoint->port);
}

static struct swi_cursor take_field(struct swi_cursor *line, char end)
{
    swi_take_blanks(line);
    return swi_take_until(line, end);
}

/* An address is one or four hex words in the machine's byte order. */
static struct swi_endpoint take_endpoint(struct swi_cursor *line)
{
    struct swi_endpoint endpoint = {0};
    struct swi_cursor hex = take_field(line, ':');
    size_t at = hex.size > 8 ? 0 : IPV4_AT;
    memcpy(endpoint.address, ipv4_prefix, at);
    for (; at < sizeof endpoint.address; at += sizeof(uint32_t)) {
        struct swi_cursor digits = swi_take_cursor(&hex, 8);
        uint32_t word = (uint32_t)swi_take_number(&digits, 16);
        memcpy(endpoint.address + at, &word, sizeof word);
    }
    endpoint.port = (uint16_t)swi_take_number(line, 16);
    return endpoint;
}

bool swi_parse_inet_socket(struct swi_cursor line, struct swi_socket *socket)
{
    enum { ESTABLISHED = 1, SYN_SENT = 2, CLOSE_WAIT = 8, LISTEN = 10, FIELDS_BEFORE_INODE = 4 };
    take_field(&line, ':');
    socket->local = take_endpoint(&line);
    socket->remote = take_endpoint(&line);
    uint64_t state = swi_take_number(&line, 16);
    socket->state = state == LISTEN                               ? SWI_SOCKET_LISTENING
                    : state == SYN_SENT                           ? SWI_SOCKET_CONNECTING
                    : state == ESTABLISHED || state == CLOSE_WAIT ? SWI_SOCKET_OPEN
                                                                  : SWI_SOCKET_OTHER;
    socket->unsent = (uint32_t)swi_take_number(&line, 16);
    swi_take_literal(&line, ":");
    socket->unread = (uint32_t)swi_take_number(&line, 16);
    for (int field = 0; field < FIELDS_BEFORE_INODE; field++)
        take_field(&line, ' ');
    socket->inode = swi_take_number(&line, 10);
    return !line.failed;
}

static bool parse_unix_socket(struct swi_cursor line, struct swi_bytes *paths,
                              struct swi_socket *socket)
{
    enum { ACCEPTS = 1 << 16 };
    uint64_t numbers[5]; /* references, protocol, flags, type and state */
    take_field(&line, ':');
    for (size_t i = 0; i < SWI_COUNT_OF(numbers); i++)
        numbers[i] = swi_take_number(&line, 16);
    socket->state = numbers[2] & ACCEPTS ? SWI_SOCKET_LISTENING : SWI_SOCKET_OTHER;
    socket->inode = swi_take_number(&line, 10);
    swi_take_literal(&line, " ");
    size_t length = swi_cursor_left(&line);
    char *path = length ? swi_vec_grow(paths, length + 1) : NULL;
    if (path) {
        memcpy(path, line.start + line.offset, length);
        socket->path = (uint32_t)(path - paths->at) + 1;
    }
    return !line.failed;
}

const char *swi_socket_path(const struct swi_sockets *sockets, const struct swi_socket *socket)
{
    return socket->path ? sockets->paths.at + socket->path - 1 : "";
}

struct reading {
    struct swi_sockets *sockets;
    struct swi_socket blank;
};

static bool add_socket(void *context, struct swi_cursor line)
{
    const struct reading *reading = context;
    struct swi_sockets *sockets = reading->sockets;
    struct swi_socket socket = reading->blank;
    bool parsed = socket.protocol == SWI_UNIX ? parse_unix_socket(line, &sockets->paths, &socket)
                                              : swi_parse_inet_socket(line, &socket);
    struct swi_socket *row =
        parsed && (socket.inode || socket.state) ? swi_vec_push(&sockets->list) : NULL;
    if (row)
        *row = socket;
    if (row && socket.inode)
        swi_idmap_set(&sockets->by_inode, socket.inode, (uint32_t)sockets->list.count);
    return swi_now() < sockets->deadline_ns;
}

static uint64_t network_of(const struct swi_process *process)
{
    char path[SWI_PROC_PATH_BYTES];
    char link[32];
    swi_read_link(AT_FDCWD, swi_process_path(process, "ns/net", path), link, sizeof link);
    struct swi_cursor text = swi_cursor(link, strlen(link));
    swi_take_until(&text, '[');
    return swi_take_number(&text, 10);
}

static void read_table(struct swi_sockets *sockets, const struct swi_process *process,
                       uint64_t network, unsigned protocol)
{
    char file[16];
    char buffer[4096];
    uint32_t tables = swi_idmap_get(&sockets->tables_read, network);
    if (tables >> protocol & 1 || swi_now() >= sockets->deadline_ns ||
        !swi_idmap_set(&sockets->tables_read, network, tables | 1U << protocol))
        return;
    swi_format(file, sizeof file, "net/%s", swi_protocol_name(protocol));
    swi_each_line_at(
        swi_process_path(process, file, buffer), buffer, sizeof buffer, add_socket,
        &(struct reading){sockets, {.network = network, .protocol = (uint8_t)protocol}});
}

bool swi_sockets_find(struct swi_sockets *sockets, const struct swi_process *process,
                      uint64_t inode, struct swi_socket *found)
{
    uint32_t number = swi_idmap_get(&sockets->by_inode, inode);
    uint64_t network = number ? 0 : network_of(process);
    for (unsigned protocol = 0; !number && protocol < SWI_PROTOCOLS; protocol++) {
        read_table(sockets, process, network, protocol);
        number = swi_idmap_get(&sockets->by_inode, inode);
    }
    if (number)
        *found = sockets->list.at[number - 1];
    return number != 0;
}

static bool is_same_address(const struct swi_endpoint *a, const struct swi_endpoint *b)
{
    return memcmp(a->address, b->address, sizeof a->address) == 0;
}

static bool is_same_endpoint(const struct swi_endpoint *a, const struct swi_endpoint *b)
{
    return a->port == b->port && is_same_address(a, b);
}

/* How well a listener's address fits a connection to this host; 0 for not at all. */
static int listener_fit(const struct swi_socket *listener, const struct swi_endpoint *wanted)
{
    static const struct swi_endpoint any4 = {.address = {[10] = 0xff, 0xff}};
    static const struct swi_endpoint any6 = {0};
    if (listener->state != SWI_SOCKET_LISTENING || listener->local.port != wanted->port)
        return 0;
    return is_same_address(&listener->local, wanted) ? 3
           : is_ipv4(wanted) && is_same_address(&listener->local, &any4)
               ? 2
               : is_same_address(&listener->local, &any6);
}

/* A connection to one of the host's own addresses comes from that address, or from loopback. */
static bool stays_on_host(const struct swi_socket *socket)
{
    enum { LOOPBACK_NET = 127 };
    return is_same_address(&socket->local, &socket->remote) ||
           (is_ipv4(&socket->remote) && socket->remote.address[IPV4_AT] == LOOPBACK_NET);
}

bool swi_sockets_find_tcp_peer(struct swi_sockets *sockets, const struct swi_process *process,
                               const struct swi_socket *socket, struct swi_socket *found)
{
    read_table(sockets, process, socket->network, SWI_TCP);
    read_table(sockets, process, socket->network, SWI_TCP6);
    bool is_queued = socket->state == SWI_SOCKET_CONNECTING && stays_on_host(socket);
    uint32_t unread = 0;
    int best = 0;
    for (size_t i = 0; i < sockets->list.count; i++) {
        const struct swi_socket *other = &sockets->list.at[i];
        if (other->network != socket->network ||
            (other->protocol != SWI_TCP && other->protocol != SWI_TCP6))
            continue;
        bool is_peer = is_same_endpoint(&other->local, &socket->remote) &&
                       is_same_endpoint(&other->remote, &socket->local);
        int fit = listener_fit(other, &socket->remote);
        if (fit > best || (is_peer && other->inode))
            *found = *other;
        if (is_peer && other->inode)
            return true;
        best = SWI_MAX(best, fit);
        is_queued |= is_peer;
        unread = is_peer ? other->unread : unread;
    }
    found->unread = unread;
    found->unsent = 0;
    return is_queued && best;
}

bool swi_sockets_find_listener(const struct swi_sockets *sockets, const struct swi_socket *socket,
                               const char *path, struct swi_socket *found)
{
    size_t count = 0;
    for (size_t i = 0; i < sockets->list.count; i++) {
        const struct swi_socket *other = &sockets->list.at[i];
        if (other->network == socket->network && other->state == SWI_SOCKET_LISTENING &&
            other->path && strcmp(swi_socket_path(sockets, other), path) == 0) {
            *found = *other;
            count++;
        }
    }
    return count == 1;
}

void swi_sockets_deinit(struct swi_sockets *sockets)
{
    swi_vec_deinit(&sockets->list);
    swi_vec_deinit(&sockets->paths);
    swi_idmap_deinit(&sockets->by_inode);
    swi_idmap_deinit(&sockets->tables_read);
}
