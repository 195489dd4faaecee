/* Starts the scenes, unwinds each thread in several ways, and stays until its input ends.
 * Each line of output is: SCENE TID WAY STOP PC... The way "own" is what the scene saw itself. */
#include "base/sys.h"
#include "process/proc.h"
#include "symbolize/modules.h"
#include "tests/unwind/fixtures/scenes.h"
#include "unwind/unwind.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const struct swi_code_view *view;
static struct swi_unwinder *builtin;
static struct swi_unwinder *preferred;
static struct swi_regs interrupted;
static _Atomic int in_handler;
static char stack[64 << 10];

static void show(const struct scene *scene, const char *way, struct swi_unwinder *unwinder,
                 const struct swi_snapshot *snapshot)
{
    struct swi_raw_frame frames[SWI_DEPTH_DEFAULT];
    struct swi_unwind_result result =
        swi_unwind(unwinder, view, snapshot,
                   (struct swi_frame_buffer){frames, SWI_COUNT_OF(frames) - 1, NULL});
    printf("%s %d %s %s", scene->name, scene->tid, way,
           result.stop == SWI_UNWIND_ROOT ? "root" : "cut");
    for (size_t i = 0; i < result.count && frames[i].pc != SWI_MARK_TRUNCATED; i++)
        printf(" %" PRIx64, frames[i].pc);
    putchar('\n');
}

static struct swi_snapshot bare_snapshot(uint64_t sp, uint64_t pc)
{
    struct swi_snapshot snapshot = {.stack = stack, .stack_start = sp};
    snapshot.stack_size = swi_read_own_memory(sp, stack, sizeof stack);
    swi_regs_set(&snapshot.regs, SWI_REG_SP, sp);
    swi_regs_set(&snapshot.regs, SWI_REG_PC, pc);
    return snapshot;
}

static struct swi_proc_syscall wait_until_blocked(const struct scene *scene)
{
    char path[64];
    char text[256];
    struct swi_proc_syscall call = {.running = true};
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", scene->tid);
    while (call.running || call.number < 0) {
        usleep(200);
        long size = swi_read_file(AT_FDCWD, path, text, sizeof text);
        if (size < 0 || !swi_proc_parse_syscall(swi_cursor(text, (size_t)size), &call))
            abort();
    }
    return call;
}

static void show_blocked(const struct scene *scene)
{
    struct swi_proc_syscall call = wait_until_blocked(scene);
    struct swi_snapshot snapshot = bare_snapshot(call.sp, call.pc);
    show(scene, "blocked", preferred, &snapshot);
    show(scene, "blocked-warm", preferred, &snapshot);
    show(scene, "blocked-builtin", builtin, &snapshot);
    snapshot.stack_size = 0;
    snapshot.live_stack = &swi_own_memory;
    show(scene, "blocked-live", builtin, &snapshot);
}

static void hold_still(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    swi_regs_from_ucontext(&interrupted, context);
    for (in_handler = 1; in_handler;)
        swi_sys(SYS_sched_yield);
}

static void show_interrupted(const struct scene *scene)
{
    swi_sys(SYS_tgkill, swi_getpid(), scene->tid, SIGUSR2);
    while (!in_handler)
        usleep(100);
    struct swi_snapshot snapshot =
        bare_snapshot(interrupted.value[SWI_REG_SP], interrupted.value[SWI_REG_PC]);
    show(scene, "signal-bare", preferred, &snapshot);
    snapshot.regs = interrupted;
    show(scene, "signal", preferred, &snapshot);
    in_handler = 0;
}

static void show_own(const struct scene *scene)
{
    printf("%s %d own cut", scene->name, scene->tid);
    for (size_t i = scene->depth; i > 0; i--)
        printf(" %" PRIxPTR, scene->returns[i - 1]);
    putchar('\n');
}

typedef size_t starter(struct scene **scenes);

static starter *load_scenes(const char *path)
{
#ifdef SCENES_LINKED
    (void)path;
    return scenes_start;
#else
    void *library = dlopen(path, RTLD_LAZY);
    swi_libunwind_load(NULL);
    return library ? (starter *)dlsym(library, "scenes_start") : NULL;
#endif
}

int main(int argc, char **argv)
{
    starter *start = load_scenes(argv[argc - 1]);
    struct swi_modules *modules;
    struct scene *scenes;
    struct sigaction action = {.sa_sigaction = hold_still, .sa_flags = SA_SIGINFO};
    if (!start || sigaction(SIGUSR2, &action, NULL) || swi_modules_create(0, &modules, NULL) ||
        swi_modules_scan(modules) || swi_unwinder_create(SWI_INTERPRETER_BUILTIN, &builtin) ||
        swi_unwinder_create(SWI_INTERPRETER_LIBUNWIND, &preferred))
        return 1;
    view = swi_modules_view(modules);

    size_t count = start(&scenes);
    for (size_t i = 0; i < count; i++) {
        wait_until_blocked(&scenes[i]);
        show_own(&scenes[i]);
        show_blocked(&scenes[i]);
        show_interrupted(&scenes[i]);
    }
    for (size_t i = 0; i < count; i++)
        wait_until_blocked(&scenes[i]);
    printf("done\n");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    _exit(0);
}
