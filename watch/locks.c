/* Tells from a futex wait which lock a thread wants and who holds it. */
#include "watch/locks.h"

#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TID_LIMIT = 1 << 22, FUTEX_OP_LOCK_PI2 = 13, CHAIN_MAX = 1024 };

/* These layouts are glibc's ABI on 64-bit systems. */
struct glibc_mutex {
    uint32_t word, count, owner, users, kind, spins;
    uint64_t robust_list[2];
};

enum {
    KIND_TYPE = 3,
    KIND_RECURSIVE = 1,
    KIND_ROBUST = 16,
    KIND_INHERIT = 32,
    KIND_PROTECT = 64,
    KIND_SHARED = 128,
    KIND_LIMIT = 1024,
    OWNER_INCONSISTENT = INT32_MAX,
};

struct glibc_rwlock {
    uint32_t readers, writers, phase_futex, writers_futex, padding[2], writer, shared;
};

/* From the tid in struct pthread on. */
struct glibc_thread {
    uint32_t tid, padding;
    uint64_t robust_previous, robust_list;
    int64_t robust_futex_offset;
};

struct futex_wait {
    uint64_t address;
    uint32_t value;
    bool inherits; /* a priority-inheriting lock, whose word the kernel reads */
    bool shared;
};

static bool is_tid(uint32_t number)
{
    return number > 0 && number <= TID_LIMIT;
}

static bool word_fits(const struct glibc_mutex *mutex, const struct futex_wait *wait)
{
    if (mutex->kind & (KIND_ROBUST | KIND_INHERIT))
        return (wait->inherits || mutex->word == wait->value) && mutex->word & FUTEX_WAITERS &&
               (mutex->owner == (mutex->word & FUTEX_TID_MASK) ||
                mutex->owner == OWNER_INCONSISTENT);
    uint32_t state = mutex->kind & KIND_PROTECT ? wait->value & 0x7ffff : wait->value;
    bool recursive = (mutex->kind & KIND_TYPE) == KIND_RECURSIVE;
    bool counts = recursive || mutex->kind & KIND_PROTECT;
    /* The word is 1 for a moment when the lock changes hands past its waiters. */
    return state == 2 && (mutex->word == wait->value || mutex->word == wait->value - 1) &&
           counts == (mutex->count != 0) && !mutex->robust_list[0] && !mutex->robust_list[1] &&
           wait->shared == ((mutex->kind & KIND_SHARED) != 0);
}

static bool match_mutex(const struct futex_wait *wait, const struct swi_memory *memory,
                        struct swi_lock_wait *lock)
{
    struct glibc_mutex mutex;
    if (!swi_memory_read(memory, wait->address, &mutex, sizeof mutex) || mutex.kind >= KIND_LIMIT ||
        wait->inherits != ((mutex.kind & KIND_INHERIT) != 0) || !word_fits(&mutex, wait))
        return false;
    bool inconsistent = mutex.kind & KIND_ROBUST && mutex.owner == OWNER_INCONSISTENT;
    uint32_t owner = inconsistent ? mutex.word & FUTEX_TID_MASK : mutex.owner;
    if (!is_tid(owner) || !(inconsistent || is_tid(mutex.users)))
        return false;
    *lock = (struct swi_lock_wait){SWI_LOCK_MUTEX, (int)owner, .address = wait->address,
                                   .shared = wait->shared};
    return true;
}

static bool match_rwlock_at(const struct futex_wait *wait, size_t offset,
                            const struct swi_memory *memory, struct swi_lock_wait *lock)
{
    enum { WRITE_PHASE = 1, WRITE_LOCKED = 2, READER_SHIFT = 3, FUTEX_USED = 2 };
    struct glibc_rwlock rwlock;
    uint64_t address = wait->address - offset;
    if (address % sizeof address || (wait->value | 1) != (FUTEX_USED | 1) ||
        !swi_memory_read(memory, address, &rwlock, sizeof rwlock) || rwlock.padding[0] ||
        rwlock.padding[1] || rwlock.shared != wait->shared || !(rwlock.readers & WRITE_LOCKED) ||
        (rwlock.writers_futex | FUTEX_USED) != (FUTEX_USED | 1))
        return false;
    bool writing = rwlock.readers & WRITE_PHASE;
    uint32_t readers = writing ? 0 : rwlock.readers >> READER_SHIFT;
    if ((rwlock.phase_futex & ~(uint32_t)FUTEX_USED) != writing ||
        (writing ? !is_tid(rwlock.writer) : rwlock.writer || !readers))
        return false;
    *lock = (struct swi_lock_wait){SWI_LOCK_RWLOCK, (int)rwlock.writer, readers, address,
                                   .shared = wait->shared};
    return true;
}

static bool match_join(const struct futex_wait *wait, const struct swi_memory *memory,
                       struct swi_lock_wait *lock)
{
    const int64_t from_list_to_word = -32; /* what glibc tells the kernel of its robust mutexes */
    struct glibc_thread thread;
    if (!wait->shared || !is_tid(wait->value) ||
        !swi_memory_read(memory, wait->address, &thread, sizeof thread) ||
        thread.tid != wait->value || thread.robust_futex_offset != from_list_to_word)
        return false;
    *lock = (struct swi_lock_wait){SWI_LOCK_JOIN, (int)thread.tid, .address = wait->address};
    return true;
}

struct swi_lock_wait swi_match_lock(const struct swi_proc_syscall *call,
                                    const struct swi_memory *memory)
{
    struct swi_lock_wait lock = {0};
    uint32_t op = (uint32_t)call->args[1] & (uint32_t)FUTEX_CMD_MASK;
    const struct futex_wait wait = {call->args[0], (uint32_t)call->args[2],
                                    op == FUTEX_LOCK_PI || op == FUTEX_OP_LOCK_PI2,
                                    !(call->args[1] & FUTEX_PRIVATE_FLAG)};
    bool waits_on_value = (op == FUTEX_WAIT || op == FUTEX_WAIT_BITSET) && wait.value;
    if (call->number != SYS_futex || !(wait.inherits || waits_on_value))
        return lock;
    if (!match_mutex(&wait, memory, &lock) && waits_on_value &&
        !match_rwlock_at(&wait, offsetof(struct glibc_rwlock, phase_futex), memory, &lock) &&
        !match_rwlock_at(&wait, offsetof(struct glibc_rwlock, writers_futex), memory, &lock))
        match_join(&wait, memory, &lock);
    lock.timed = call->args[3] != 0;
    return lock;
}

static bool made_by_glibc(uint64_t pc, struct swi_modules *modules)
{
#ifdef __GLIBC__
    const uint64_t syscall_wrapper_bytes = 64;
    const struct swi_code_view *view = swi_modules_view(modules);
    struct swi_code_region region;
    if (pc - (uintptr_t)syscall < syscall_wrapper_bytes || !view->find(view->context, pc, &region))
        return false;
    const struct swi_loaded_module *module = swi_modules_get(modules, region.module);
    bool is_static = !getauxval(AT_BASE);
    return is_static ||
           (module && (strstr(module->path, "/libc.so") || strstr(module->path, "/libc-") ||
                       strstr(module->path, "/libpthread")));
#else
    (void)pc;
    (void)modules;
    return false;
#endif
}

struct swi_lock_wait swi_identify_lock(const struct swi_proc_syscall *call,
                                       struct swi_modules *modules)
{
    struct swi_lock_wait lock = swi_match_lock(call, &swi_own_memory);
    return lock.kind && made_by_glibc(call->pc, modules) ? lock : (struct swi_lock_wait){0};
}

int swi_find_cycle(int tid, int (*next)(void *context, int tid), void *context)
{
    /* Brent's method. The graph is live and may change under us, hence the bound. */
    int anchor = tid;
    int lowest = tid;
    for (unsigned step = 1; tid && step <= 4 * CHAIN_MAX; step++) {
        tid = next(context, tid);
        if (tid == anchor)
            return lowest;
        lowest = SWI_MIN(lowest, tid);
        if (!(step & (step - 1)))
            anchor = lowest = tid;
    }
    return 0;
}
