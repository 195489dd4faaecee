/* The netlink requests of linux/unix_diag.h. libmnl would allocate, so they are made here. */
#include "process/unix_diag.h"

#include "base/cursor.h"
#include "base/sys.h"
#include "process/seccomp_probe.h"

#include <sys/socket.h>

#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>

enum { STATE_ESTABLISHED = 1, STATE_LISTEN = 10 };

struct answer {
    uint32_t queued; /* In: the socket whose listener is wanted, or 0. */
    uint32_t listener;
    uint32_t peer;
    uint32_t unread;
    bool is_connected;
};

static void read_attribute(const struct unix_diag_msg *socket, uint16_t type,
                           struct swi_cursor value, struct answer *answer)
{
    if (type == UNIX_DIAG_PEER)
        answer->peer = swi_take_u32(&value);
    else if (type == UNIX_DIAG_RQLEN && socket->udiag_type != SOCK_DGRAM)
        answer->unread = swi_take_u32(&value);
    while (type == UNIX_DIAG_ICONS && swi_cursor_left(&value))
        if (swi_take_u32(&value) == answer->queued)
            answer->listener = socket->udiag_ino;
}

static void read_socket(struct swi_cursor body, struct answer *answer)
{
    struct unix_diag_msg socket;
    const void *head = swi_take(&body, sizeof socket);
    if (!head)
        return;
    memcpy(&socket, head, sizeof socket);
    answer->is_connected = socket.udiag_state == STATE_ESTABLISHED;
    while (swi_cursor_left(&body)) {
        uint64_t length = swi_take_u16(&body);
        uint16_t type = swi_take_u16(&body);
        read_attribute(&socket, type, swi_take_cursor(&body, length - sizeof(struct nlattr)),
                       answer);
        swi_take(&body, -length % NLA_ALIGNTO);
    }
}

/* Returns 1 if more is to come, 0 at the end, or a negative errno. */
static int read_messages(struct swi_cursor messages, struct answer *answer)
{
    while (swi_cursor_left(&messages)) {
        uint64_t length = swi_take_u32(&messages);
        uint16_t type = swi_take_u16(&messages);
        uint16_t flags = swi_take_u16(&messages);
        swi_take_u64(&messages);
        struct swi_cursor body = swi_take_cursor(&messages, length - sizeof(struct nlmsghdr));
        if (type == NLMSG_ERROR || type == NLMSG_DONE)
            return (int)swi_take_u32(&body);
        read_socket(body, answer);
        if (!(flags & NLM_F_MULTI))
            return 0;
    }
    return messages.failed ? -EIO : 1;
}

/* The kernel answers within the calls, so the socket need not block. */
static int ask(int fd, uint32_t inode, struct answer *answer)
{
    const struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {{.nlmsg_len = sizeof request,
                  .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                  .nlmsg_flags = inode ? NLM_F_REQUEST : NLM_F_REQUEST | NLM_F_DUMP},
                 {.sdiag_family = AF_UNIX,
                  .udiag_states = 1 << STATE_LISTEN,
                  .udiag_ino = inode,
                  .udiag_show = inode ? UDIAG_SHOW_PEER | UDIAG_SHOW_RQLEN : UDIAG_SHOW_ICONS,
                  .udiag_cookie = {UINT32_MAX, UINT32_MAX}}};
    char buffer[8192];
    long result = swi_sys(SYS_write, fd, &request, sizeof request);
    while (result > 0 && (result = swi_sys(SYS_read, fd, buffer, sizeof buffer)) > 0)
        result = read_messages(swi_cursor(buffer, (size_t)result), answer);
    return (int)result;
}

int swi_find_unix_peer(uint64_t inode, struct swi_unix_peer *peer)
{
    struct answer own = {0};
    struct answer other = {.queued = (uint32_t)inode};
    *peer = (struct swi_unix_peer){0};
    if (!swi_call_is_safe(SWI_CALL_NETLINK_SOCKET))
        return -EPERM;
    int fd = (int)swi_sys(SYS_socket, AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
                          NETLINK_SOCK_DIAG);
    int result = fd < 0 ? fd : ask(fd, (uint32_t)inode, &own);
    /* A connection that has not been accepted has a peer with no inode: 0 asks for all listeners.
     */
    if (result == 0 && (own.peer || own.is_connected))
        ask(fd, own.peer, &other);
    swi_close(&fd);
    *peer = (struct swi_unix_peer){own.peer ? own.peer : other.listener, other.listener != 0,
                                   own.peer ? other.unread : 0};
    return result;
}
