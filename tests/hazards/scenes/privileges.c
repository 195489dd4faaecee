/* Programs that confine themselves. Those named as_root_* start as root. */
#include "tests/hazards/scenes/scene.h"

#include <dlfcn.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum { NOBODY = 65534 };

static void enter_user_namespace(int more)
{
    int result = unshare(CLONE_NEWUSER | more);
    CHECK(result == 0 || errno != EINVAL); /* which is what having threads gives */
    need(result == 0, "a user namespace");
}

SCENE(enters_a_user_namespace)
{
    enter_user_namespace(0);
    await_source();
    sampled_work();
}

SCENE(enters_a_user_namespace_by_number)
{
    long result = syscall(SYS_unshare, CLONE_NEWUSER);
    CHECK(result == 0 || errno != EINVAL);
    need(result == 0, "a user namespace");
    sampled_work();
}

static void enter_at_once(void)
{
    enter_user_namespace(0);
}

SCENE(enters_a_user_namespace_in_a_child)
{
    in_child(enters_a_user_namespace);
    /* In only some children has our thread not run yet. */
    for (int i = 0; i < 20; i++)
        in_child(enter_at_once);
}

static void be_init(void)
{
    CHECK(getpid() == 1);
    await_source();
    sampled_work();
}

/* The parent can have no new threads after this, and the child's /proc is not its own. */
SCENE(starts_a_pid_namespace)
{
    enter_user_namespace(CLONE_NEWPID);
    in_child(be_init);
}

SCENE(joins_a_user_namespace)
{
    int ready[2];
    char path[64];
    CHECK(pipe(ready) == 0);
    pid_t child = fork();
    if (child == 0) {
        enter_user_namespace(0);
        CHECK(write(ready[1], "", 1) == 1);
        pause();
    }
    close(ready[1]);
    if (read(ready[0], path, 1) != 1)
        reap(child);
    (void)snprintf(path, sizeof path, "/proc/%d/ns/user", child);
    int result = setns(open(path, O_RDONLY), CLONE_NEWUSER);
    CHECK(kill(child, SIGKILL) == 0 && result == 0);
    await_source();
    sampled_work();
}

SCENE(loses_proc_in_a_chroot)
{
    enter_user_namespace(0);
    CHECK((mkdir("jail", 0700) == 0 || errno == EEXIST) && chroot("jail") == 0 && chdir("/") == 0);
    in_thread(sampled_work, 0);
    in_child(sampled_work);
    printf("unflushed");
}

SCENE(ends_its_main_thread_in_a_chroot)
{
    (void)dlopen("libgcc_s.so.1", RTLD_NOW); /* glibc's pthread_exit needs it */
    loses_proc_in_a_chroot();
    pthread_exit(NULL);
}

SCENE(turns_undumpable)
{
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    sampled_work();
    in_child(sampled_work);
    CHECK(prctl(PR_GET_DUMPABLE) == 0);
}

#define LOAD_NUMBER BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))
#define OTHERWISE(verdict) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##verdict)
#define FOR(call, verdict) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), OTHERWISE(verdict)

static struct sock_filter few_calls[] = {LOAD_NUMBER, FOR(clock_gettime, ALLOW),
                                         FOR(clock_nanosleep, ALLOW), FOR(exit_group, ALLOW),
                                         OTHERWISE(KILL_PROCESS)};

SCENE(allows_itself_few_system_calls)
{
    const struct sock_fprog filter = {sizeof few_calls / sizeof *few_calls, few_calls};
    sampled_work();
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    need(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0, "seccomp");
    sampled_work();
}

static void filter_all_threads(struct sock_filter *steps, size_t size)
{
    const struct sock_fprog filter = {(unsigned short)(size / sizeof *steps), steps};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    need(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) == 0,
         "seccomp");
}

SCENE(allows_all_threads_few_system_calls)
{
    sampled_work();
    filter_all_threads(few_calls, sizeof few_calls);
    sampled_work();
}

SCENE(forbids_all_threads_our_system_calls)
{
    struct sock_filter steps[] = {LOAD_NUMBER,
                                  FOR(perf_event_open, KILL_PROCESS),
                                  FOR(process_vm_readv, KILL_PROCESS),
                                  FOR(memfd_create, KILL_THREAD),
                                  FOR(unshare, TRAP),
                                  OTHERWISE(ALLOW)};
    filter_all_threads(steps, sizeof steps);
    sampled_work();
    in_child(sampled_work);
}

static void exec_with_threads_forbidden(void)
{
    struct sock_filter steps[] = {LOAD_NUMBER, FOR(clone, KILL_PROCESS), FOR(clone3, KILL_PROCESS),
                                  OTHERWISE(ALLOW)};
    filter_all_threads(steps, sizeof steps);
    execl("/bin/echo", "echo", "confined", NULL);
}

SCENE(runs_a_program_that_may_have_no_threads)
{
    in_child(exec_with_threads_forbidden);
    sampled_work();
}

SCENE(allows_a_child_few_system_calls)
{
    in_child(allows_itself_few_system_calls);
    sampled_work();
}

SCENE(as_root_drops_privileges)
{
    CHECK(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    sampled_work();
}

/* Capabilities belong to a thread, and glibc aborts if setgid works on some threads only. */
SCENE(as_root_keeps_capabilities_over_setuid)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct capabilities[2];
    CHECK(syscall(SYS_capget, &header, capabilities) == 0 && prctl(PR_SET_KEEPCAPS, 1) == 0);
    CHECK(setresuid(NOBODY, NOBODY, NOBODY) == 0);
    CHECK(syscall(SYS_capset, &header, capabilities) == 0);
    CHECK(setresgid(NOBODY, NOBODY, NOBODY) == 0 && setgroups(0, NULL) == 0);
    sampled_work();
    sampled_work();
}

SCENE(as_root_gives_up_capabilities)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct capabilities[2] = {0};
    sampled_work();
    CHECK(syscall(SYS_capset, &header, capabilities) == 0);
    CHECK(setuid(NOBODY) == -1 && errno == EPERM);
}
