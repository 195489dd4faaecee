/* The table of watches. The watchdog reads a row while its thread may change it. It trusts what it
 * has read only if the row's mark, which is stored last with release order, is still the same. */
#include "monitor/watches.h"

#include "base/clock.h"
#include "base/sys.h"
#include "base/writer.h"
#include "process/process.h"
#include "process/thread_slots.h"

#include <sys/stat.h>

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)

enum { FREE = 0, CLAIMED = 1 }; /* beside handles, which are larger */

/* Aligned, so that threads which beat fast share no cache line. */
struct watch {
    _Alignas(64) uintptr_t handle;
    uint64_t began_ns;
    uint64_t deadline_ns;
    int tid; /* of the thread that last began work */
    int creator;
    uintptr_t creator_self; /* its pthread_t, by which a forked child knows its own */
    uint64_t loop;          /* a struct swi_inferred_loop */
    uint64_t name[SWI_SEQLOCK_WORDS(char[SWI_LABEL_BYTES])];
    struct swi_stall stall;
};

_Static_assert(sizeof(struct swi_inferred_loop) == sizeof(uint64_t), "it is stored as one word");

static struct {
    struct watch rows[SWI_WATCHES_MAX];
    unsigned used; /* no row from here on has ever been claimed */
    uintptr_t created;
} watches;

static struct watch *row_of(const struct sw_watch *handle)
{
    struct watch *watch = &watches.rows[(uintptr_t)handle % SWI_WATCHES_MAX];
    return handle && LOAD(watch->handle) == (uintptr_t)handle ? watch : NULL;
}

static bool claim(struct watch *watch, uintptr_t handle)
{
    return __atomic_compare_exchange_n(&watch->handle, &handle, CLAIMED, false, __ATOMIC_ACQ_REL,
                                       __ATOMIC_RELAXED);
}

static bool has_ended(int tid)
{
    return swi_sys(SYS_tgkill, swi_getpid(), tid, 0) == -ESRCH;
}

static struct watch *claim_row(void)
{
    struct watch *end = watches.rows + SWI_WATCHES_MAX;
    for (struct watch *watch = watches.rows; watch < end; watch++)
        if (LOAD(watch->handle) == FREE && claim(watch, FREE))
            return watch;
    for (struct watch *watch = watches.rows; watch < end; watch++) {
        uintptr_t handle = LOAD(watch->handle);
        if (handle != CLAIMED && has_ended(LOAD(watch->creator)) && has_ended(LOAD(watch->tid)) &&
            claim(watch, handle))
            return watch;
    }
    return NULL;
}

struct sw_watch *swi_watch_create(const char *name, uint64_t deadline_ns)
{
    struct watch *watch = claim_row();
    if (!watch)
        return NULL;
    unsigned index = (unsigned)(watch - watches.rows);
    uintptr_t handle =
        __atomic_add_fetch(&watches.created, 1, __ATOMIC_RELAXED) * SWI_WATCHES_MAX + index;
    char label[SWI_LABEL_BYTES] = "";
    STORE(watch->began_ns, 0);
    STORE(watch->deadline_ns, deadline_ns);
    STORE(watch->tid, swi_gettid());
    STORE(watch->creator, LOAD(watch->tid));
    STORE(watch->loop, 0);
    watch->creator_self = (uintptr_t)pthread_self();
    swi_seqlock_write(watch->name, handle, swi_format(label, sizeof label, "%s", name),
                      sizeof label);
    for (unsigned used = 0; used <= index;)
        if (__atomic_compare_exchange_n(&watches.used, &used, index + 1, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_RELAXED))
            break;
    STORE(watch->handle, handle);
    return (struct sw_watch *)handle;
}

static struct swi_work work_of(const struct watch *watch)
{
    uint64_t began_ns = LOAD(watch->began_ns);
    return (struct swi_work){began_ns, LOAD(watch->deadline_ns)};
}

static void describe(struct watch *watch, struct swi_marked_work *marked, uint64_t now_ns)
{
    *marked = (struct swi_marked_work){&watch->stall, work_of(watch), .tid = LOAD(watch->tid)};
    uint64_t loop = LOAD(watch->loop);
    memcpy(&marked->loop, &loop, sizeof loop);
    if (swi_is_overdue(marked->work, now_ns))
        swi_seqlock_read(watch->name, marked->name, sizeof marked->name);
    if (LOAD(watch->began_ns) != marked->work.began_ns)
        marked->work = (struct swi_work){0};
}

static __attribute__((noinline)) void add_overrun(struct watch *watch)
{
    struct swi_marked_work marked;
    describe(watch, &marked, SWI_NEVER);
    swi_add_overrun(&marked);
}

void swi_watch_begin(struct sw_watch *handle, bool is_beat)
{
    struct watch *watch = row_of(handle);
    if (!watch)
        return;
    uint64_t now = swi_coarse_now();
    struct swi_work work = work_of(watch);
    if (swi_is_overdue(work, now))
        add_overrun(watch);
    if (!is_beat || !work.began_ns)
        STORE(watch->tid, swi_cached_tid());
    STORE(watch->began_ns, now);
    swi_work_has_begun(work.deadline_ns);
}

void swi_watch_end(struct sw_watch *handle)
{
    struct watch *watch = row_of(handle);
    if (!watch)
        return;
    if (swi_is_overdue(work_of(watch), swi_coarse_now()))
        add_overrun(watch);
    STORE(watch->began_ns, 0);
}

void swi_watch_infer(struct sw_watch *handle, int fd)
{
    struct watch *watch = row_of(handle);
    struct swi_inferred_loop loop = {.fd = -1};
    struct stat info = {0};
    if (fd >= 0 && swi_sys(SYS_fstat, fd, &info) == 0)
        loop = (struct swi_inferred_loop){fd + 1, (uint32_t)info.st_ino};
    uint64_t word;
    memcpy(&word, &loop, sizeof word);
    if (watch)
        STORE(watch->loop, word);
}

bool swi_loop_has_ended(struct swi_inferred_loop loop)
{
    char file[32];
    char path[SWI_PROC_PATH_BYTES];
    struct stat info = {0};
    if (loop.fd <= 0)
        return false;
    /* The main thread has the host's descriptors, which our own threads lack. */
    swi_thread_path(&swi_own_process, 0, swi_format(file, sizeof file, "fd/%d", loop.fd - 1), path);
    long result = swi_sys(SYS_newfstatat, AT_FDCWD, path, &info, 0);
    /* Once the main thread has ended it shows no descriptors, and no directory either. */
    if (result == -ENOENT)
        return swi_sys(SYS_newfstatat, AT_FDCWD, swi_thread_path(&swi_own_process, 0, "cwd", path),
                       &info, 0) == 0;
    return result == 0 && (uint32_t)info.st_ino != loop.inode;
}

void swi_watch_destroy(struct sw_watch *handle)
{
    struct watch *watch = row_of(handle);
    swi_watch_end(handle);
    if (watch && claim(watch, (uintptr_t)handle))
        STORE(watch->handle, FREE);
}

void swi_watches_visit(const struct swi_work_visitor *visitor)
{
    for (unsigned i = 0; i < LOAD(watches.used); i++) {
        struct swi_marked_work marked;
        describe(&watches.rows[i], &marked, visitor->now_ns);
        visitor->visit(visitor->context, &marked);
    }
}

void swi_watches_reset_after_fork(void)
{
    for (struct watch *watch = watches.rows; watch < watches.rows + watches.used; watch++) {
        /* A child that was forked for a job never comes back to the loop, and that is no hang. */
        watch->began_ns = 0;
        swi_seqlock_reset_after_fork(watch->name);
        if (watch->creator_self == (uintptr_t)pthread_self())
            watch->creator = watch->tid = swi_gettid();
    }
}
