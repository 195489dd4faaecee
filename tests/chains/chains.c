/* A process whose event loop hangs in a wait for other processes. It prints "ready" before that. */
#include "tests/monitor/fixtures/scene.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

static int ends[2]; /* the waiter's, and the other one */
static pthread_mutex_t *mutex;
static int lock_command;
static off_t lock_start;
static char block[1 << 16];

FRAME void hold_on(void)
{
    rest();
}

FRAME void compute(void)
{
    for (;;)
        stay();
}

FRAME void receive(void)
{
    require(read(ends[0], block, 1) < 0);
}

FRAME void flood(void)
{
    while (write(ends[0], block, sizeof block) > 0)
        ;
}

FRAME void reap(void)
{
    wait(NULL);
    stay();
}

FRAME void take_lock(void)
{
    int fd = open("data.lock", O_RDWR | O_CREAT, 0600);
    struct flock range = {.l_type = F_WRLCK, .l_start = lock_start, .l_len = 10};
    require((lock_command ? fcntl(fd, lock_command, &range) : flock(fd, LOCK_EX)) == 0);
}

FRAME void take_mutex(void)
{
    require(pthread_mutex_lock(mutex) == 0);
}

FRAME void open_fifo(void)
{
    require(open("in.fifo", O_RDONLY) < 0);
}

static void await_state(pid_t pid, char wanted)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    for (char state = 0; state != wanted; usleep(2000)) {
        FILE *file = fopen(path, "re");
        require(file && fscanf(file, "%*s %*s %c", &state) == 1);
        fclose(file);
    }
}

/* Returns once the child has done `first`, and is asleep or has begun to compute. */
static pid_t start(const char *name, void (*first)(void), void (*then)(void))
{
    volatile int *done =
        mmap(NULL, sizeof *done, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    if (!child) {
        prctl(PR_SET_NAME, name);
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        first();
        *done = 1;
        then();
        _exit(0);
    }
    while (!*done)
        usleep(2000);
    await_state(child, then == compute ? 'R' : 'S');
    return child;
}

static void hang_in(void (*function)(void))
{
    puts("ready");
    fflush(stdout);
    for (int turn = 0; turn < 20; turn++)
        poll(NULL, 0, 1);
    function();
}

static void take_other_end(void)
{
    close(ends[0]);
    ends[0] = ends[1];
}

static void start_peer(void (*then)(void))
{
    start("peer", take_other_end, then);
    close(ends[1]);
}

static void make_pipe(int to_write)
{
    int made[2];
    require(pipe(made) == 0);
    ends[0] = made[to_write];
    ends[1] = made[!to_write];
}

static void make_fifo(void)
{
    require(mkfifo("in.fifo", 0600) == 0);
}

static void open_both_ends(void)
{
    make_fifo();
    ends[1] = open("in.fifo", O_RDWR);
    ends[0] = open("in.fifo", O_RDONLY);
}

static void connect_to(int family, int accepts)
{
    union {
        struct sockaddr any;
        struct sockaddr_in in;
        struct sockaddr_un un;
    } address = {.un = {AF_UNIX, "server.sock"}};
    socklen_t size = sizeof address;
    if (family == AF_INET)
        address.in = (struct sockaddr_in){AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(family, SOCK_STREAM, 0);
    ends[0] = socket(family, SOCK_STREAM, 0);
    require(bind(listener, &address.any, sizeof address.un) == 0 && listen(listener, 1) == 0 &&
            getsockname(listener, &address.any, &size) == 0 &&
            connect(ends[0], &address.any, size) == 0);
    ends[1] = accepts ? accept(listener, NULL, NULL) : dup(listener);
    close(listener);
}

static void map_mutex(int fd, int is_new)
{
    pthread_mutexattr_t attributes;
    mutex = mmap(NULL, sizeof(pthread_mutex_t), PROT_READ | PROT_WRITE,
                 MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    if (is_new)
        pthread_mutex_init(mutex, &attributes);
}

static void map_mutex_file(int is_new)
{
    int fd = open("shared.mem", O_RDWR | O_CREAT, 0600);
    require(ftruncate(fd, sizeof(pthread_mutex_t)) == 0);
    map_mutex(fd, is_new);
}

/* The bystander holds another part of the file. */
static void contend_for_range(int command)
{
    lock_command = command;
    lock_start = 100;
    start("bystander", take_lock, hold_on);
    lock_start = 0;
    start("peer", take_lock, hold_on);
    hang_in(take_lock);
}

static void poll_end(void)
{
    poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, -1);
}

static void select_end(void)
{
    fd_set set;
    FD_ZERO(&set);
    FD_SET(ends[0], &set);
    select(ends[0] + 1, &set, NULL, NULL, NULL);
}

static void epoll_end(void)
{
    struct epoll_event event = {.events = EPOLLIN};
    int epoll_fd = epoll_create1(0);
    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, ends[0], &event);
    epoll_wait(epoll_fd, &event, 1, -1);
}

static void poll_pidfd(void)
{
    const long pidfd_open = 434;
    ends[0] = (int)syscall(pidfd_open, start("peer", stay, hold_on), 0);
    hang_in(poll_end);
}

static void *receive_in_thread(void *unused)
{
    receive();
    return unused;
}

static void poll_two_peers(void)
{
    struct pollfd polled[2];
    for (size_t i = 0; i < COUNT(polled); i++) {
        make_pipe(0);
        start_peer(hold_on);
        polled[i] = (struct pollfd){ends[0], POLLIN, 0};
    }
    hang_in(stay);
    poll(polled, COUNT(polled), -1);
}

static void become_closed(void)
{
    take_lock();
    prctl(PR_SET_DUMPABLE, 0);
}

static void close_and_hide(void)
{
    take_other_end();
    prctl(PR_SET_DUMPABLE, 0);
}

static void *rest_in_thread(void *unused)
{
    hold_on();
    return unused;
}

static void take_end_and_spawn(void)
{
    take_other_end();
    spawn("spare", rest_in_thread, NULL);
}

static void await_sigchld(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigsuspend(&none);
}

static void wait_in_vfork(void)
{
    // NOLINTBEGIN(*-vfork): the child must outstay its welcome
    if (!vfork()) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        hold_on();
    }
    // NOLINTEND(*-vfork)
}

/* This process, then "middle", then "peer". */
static void lock_and_start_peer(void)
{
    make_pipe(0);
    start_peer(hold_on);
    take_lock();
}

SCENE(flock_, start("peer", take_lock, hold_on); hang_in(take_lock))
SCENE(posix, contend_for_range(F_SETLKW))
SCENE(ofd, contend_for_range(F_OFD_SETLKW))
SCENE(own_flock, take_lock(); hang_in(take_lock))
SCENE(busy_holder, start("peer", take_lock, compute); hang_in(take_lock))
SCENE(stopped_holder, pid_t peer = start("peer", take_lock, hold_on); kill(peer, SIGSTOP);
      await_state(peer, 'T'); hang_in(take_lock))
SCENE(closed_holder, lock_command = F_SETLKW; start("peer", become_closed, hold_on);
      hang_in(take_lock))
SCENE(hidden_writer, make_pipe(0); start("peer", close_and_hide, hold_on); close(ends[1]);
      hang_in(receive))
SCENE(empty_pipe, make_pipe(0); start_peer(hold_on); hang_in(receive))
SCENE(polled_pipe, make_pipe(0); start_peer(hold_on); hang_in(poll_end))
SCENE(selected_pipe, make_pipe(0); start_peer(hold_on); hang_in(select_end))
SCENE(epolled_pipe, make_pipe(0); start_peer(hold_on); hang_in(epoll_end))
SCENE(side_socket, connect_to(AF_INET, 1); spawn("client", receive_in_thread, NULL); take_lock();
      hang_in(take_lock))
SCENE(behind_cycle, start("peer", take_lock, take_lock); hang_in(await_sigchld))
SCENE(full_pipe, make_pipe(1); start_peer(hold_on); hang_in(flood))
SCENE(empty_fifo, open_both_ends(); start_peer(hold_on); hang_in(receive))
SCENE(unopened_fifo, make_fifo(); hang_in(open_fifo))
SCENE(empty_unix, connect_to(AF_UNIX, 1); start_peer(hold_on); hang_in(receive))
SCENE(full_unix, connect_to(AF_UNIX, 1); start_peer(hold_on); hang_in(flood))
SCENE(queued_unix, connect_to(AF_UNIX, 0); start_peer(hold_on); hang_in(receive))
SCENE(empty_tcp, connect_to(AF_INET, 1); start_peer(hold_on); hang_in(receive))
SCENE(full_tcp, connect_to(AF_INET, 1); start_peer(hold_on); hang_in(flood))
SCENE(queued_tcp, connect_to(AF_INET, 0); start_peer(hold_on); hang_in(receive))
SCENE(child, start("peer", stay, hold_on); hang_in(reap))
SCENE(sigchld, start("peer", stay, hold_on); hang_in(await_sigchld))
SCENE(vforked, hang_in(wait_in_vfork))
SCENE(shared_mutex, map_mutex(-1, 1); start("peer", take_mutex, hold_on); hang_in(take_mutex))
SCENE(three, start("middle", lock_and_start_peer, receive); hang_in(take_lock))
SCENE(pipe_cycle, make_pipe(0); start_peer(flood); hang_in(reap))
SCENE(no_cycle, make_pipe(0); start("peer", take_end_and_spawn, flood); close(ends[1]);
      hang_in(reap))
SCENE(socket_cycle, connect_to(AF_UNIX, 1); start_peer(receive); hang_in(receive))
SCENE(lock_cycle, map_mutex(-1, 1); take_lock(); start("peer", take_mutex, take_lock);
      hang_in(take_mutex))
SCENE(mutex_holder, map_mutex_file(1); take_mutex(); hang_in(hold_on))
SCENE(mutex_waiter, map_mutex_file(0); hang_in(take_mutex))

int main(int argc, char **argv)
{
#define ROW(name)                                                                                  \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct scene scenes[] = {
        {"flock", flock_},  ROW(posix),         ROW(behind_cycle),  ROW(poll_pidfd),
        ROW(selected_pipe), ROW(epolled_pipe),  ROW(side_socket),   ROW(poll_two_peers),
        ROW(ofd),           ROW(own_flock),     ROW(busy_holder),   ROW(stopped_holder),
        ROW(closed_holder), ROW(hidden_writer), ROW(empty_pipe),    ROW(polled_pipe),
        ROW(full_pipe),     ROW(empty_fifo),    ROW(unopened_fifo), ROW(empty_unix),
        ROW(full_unix),     ROW(queued_unix),   ROW(empty_tcp),     ROW(full_tcp),
        ROW(queued_tcp),    ROW(child),         ROW(sigchld),       ROW(vforked),
        ROW(shared_mutex),  ROW(three),         ROW(pipe_cycle),    ROW(no_cycle),
        ROW(socket_cycle),  ROW(lock_cycle),    ROW(mutex_holder),  ROW(mutex_waiter),
    };
    require(argc == 2);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    play(scenes, COUNT(scenes), argv[1]);
}
