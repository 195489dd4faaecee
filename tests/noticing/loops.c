/* Event loops whose waits are hard to tell apart: loops SCENE. Every scene ends in the one hang
 * that is to be logged, so a log of anything else is a false alarm. */
#include "tests/monitor/fixtures/scene.h"

#include <dlfcn.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/syscall.h>

enum { LONG_MS = 700, FOR_EVER_MS = 600000 };

static struct pollfd clients[2];

static struct pollfd silent(void)
{
    return (struct pollfd){eventfd(0, 0), POLLIN, 0};
}

FRAME void turn(int ms, void (*handler)(void))
{
    poll(clients, COUNT(clients), ms);
    handler();
    stay();
}

FRAME void stuck(void)
{
    rest();
}

static void nothing(void)
{
}

FRAME void stuck_in_poll(void)
{
    struct pollfd reply = silent();
    poll(&reply, 1, FOR_EVER_MS);
}

FRAME void stuck_on_a_client(void)
{
    poll(&clients[1], 1, FOR_EVER_MS);
    stay();
}

FRAME void stuck_in_select(void)
{
    fd_set set;
    int fd = silent().fd;
    FD_ZERO(&set);
    FD_SET(fd, &set);
    select(fd + 1, &set, NULL, NULL, &(struct timeval){FOR_EVER_MS / 1000, 0});
}

FRAME void stuck_in_epoll(void)
{
    struct epoll_event event;
    epoll_wait(epoll_create1(0), &event, 1, -1);
}

FRAME void modal_dialog(void)
{
    turn(LONG_MS, nothing);
    stay();
}

FRAME void modal(void)
{
    turn(1, modal_dialog);
    turn(1, stuck);
}

FRAME void deeper_loop(void)
{
    struct epoll_event event;
    epoll_wait(epoll_create1(0), &event, 1, LONG_MS);
    stuck();
}

/* The first loop is over, and its descriptors are gone. */
FRAME void second_loop(void)
{
    poll(clients, COUNT(clients), 1);
    require(close(clients[0].fd) == 0 && close(clients[1].fd) == 0);
    deeper_loop();
    stay();
}

FRAME void await_signal_deeper(void)
{
    struct pollfd event = silent();
    poll(&event, 1, LONG_MS);
    stay();
}

FRAME void serve_later(void)
{
    for (int i = 0; i < 2; i++)
        await_signal_deeper();
    stay();
}

/* The first loop is over, but only the stack shows that. */
FRAME void next_loop(void)
{
    turn(LONG_MS / 2, nothing);
    serve_later();
    turn(1, stuck);
    stay();
}

/* As the Rust runtime checks its standard descriptors. */
FRAME void stray(void)
{
    poll((struct pollfd[]){{0, 0, 0}, {1, 0, 0}, {2, 0, 0}}, 3, 0);
    usleep(LONG_MS * 1000);
    turn(1, stuck);
}

FRAME void idle_in_epoll(void)
{
    epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, LONG_MS);
    stuck();
    stay();
}

/* As PostgreSQL 13's autovacuum launcher sleeps, before it starts a loop further down the stack. */
FRAME void sleep_first(void)
{
    select(0, NULL, NULL, NULL, &(struct timeval){0, 1000});
    idle_in_epoll();
    stay();
}

FRAME void raw_call(void)
{
    turn(1, nothing);
    syscall(SYS_ppoll, clients, COUNT(clients), &(struct timespec){0, LONG_MS * 1000000L}, NULL, 0);
    turn(1, stuck);
}

/* A plugin that was loaded with RTLD_DEEPBIND finds libc's poll in the same way. */
FRAME void deep_binding(void)
{
    __typeof__(poll) *libcs = (__typeof__(poll) *)dlsym(dlopen("libc.so.6", RTLD_NOW), "poll");
    require(libcs && libcs != poll);
    turn(1, nothing);
    libcs(clients, COUNT(clients), LONG_MS);
    turn(1, stuck);
}

SCENE(nested_poll, turn(200, stuck_in_poll))
SCENE(nested_client, turn(1, stuck_on_a_client))
SCENE(nested_select, turn(1, stuck_in_select))
SCENE(nested_epoll, turn(200, stuck_in_epoll))

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"nested-poll", nested_poll},
        {"nested-client", nested_client},
        {"nested-select", nested_select},
        {"nested-epoll", nested_epoll},
        {"modal", modal},
        {"second-loop", second_loop},
        {"next-loop", next_loop},
        {"stray", stray},
        {"sleep-first", sleep_first},
        {"raw-call", raw_call},
        {"deep-binding", deep_binding},
    };
    require(argc == 2);
    clients[0] = silent();
    clients[1] = silent();
    play(scenes, COUNT(scenes), argv[1]);
    return 0;
}
