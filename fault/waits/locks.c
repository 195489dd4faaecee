/* Tells from a futex wait which lock a thread wants and who holds it. */
#include "fault/waits/locks.h"

#include "fault/waits/probes.h"

#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TID_LIMIT = 1 << 22, FUTEX_OP_LOCK_PI2 = 13 };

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

/* The same, as far as a pointer into itself that tells it from any other memory. */
struct glibc_thread_with_keys {
    struct glibc_thread thread;
    uint64_t unused[4];
    uint64_t first_keys[64];
    uint64_t first_keys_address;
};

enum {
    ROBUST_LIST_TO_WORD = -32, /* what glibc tells the kernel of its robust mutexes */
    JOIN_STATE_EXITING = 1,
    JOIN_STATE_JOINABLE = 2,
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
    *lock = (struct swi_lock_wait){SWI_WAIT_MUTEX, (int)owner, .address = wait->address,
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
    *lock = (struct swi_lock_wait){SWI_WAIT_RWLOCK, (int)rwlock.writer, readers, address,
                                   .shared = wait->shared};
    return true;
}

/* Before glibc 2.43, a join waits on the thread's tid. */
static bool match_join_on_tid(const struct futex_wait *wait, const struct swi_memory *memory,
                              struct swi_lock_wait *lock)
{
    struct glibc_thread thread;
    if (!wait->shared || !is_tid(wait->value) ||
        !swi_memory_read(memory, wait->address, &thread, sizeof thread) ||
        thread.tid != wait->value || thread.robust_futex_offset != ROBUST_LIST_TO_WORD)
        return false;
    *lock = (struct swi_lock_wait){SWI_WAIT_JOIN, (int)thread.tid, .address = wait->address};
    return true;
}

static bool is_join_state(uint32_t value)
{
    return value == JOIN_STATE_JOINABLE || value == JOIN_STATE_EXITING;
}

/* From glibc 2.43, a join waits on a state that lies further on in struct pthread: 856 bytes past
 * the tid in that release. The fields between are private and change, so the tid is searched for.
 */
static bool match_join_on_state(const struct futex_wait *wait, const struct swi_memory *memory,
                                struct swi_lock_wait *lock)
{
    uint64_t words[128];
    uint32_t state;
    const uint64_t start = wait->address - wait->address % sizeof *words - sizeof words;
    if (!wait->shared || !is_join_state(wait->value) ||
        !swi_memory_read(memory, wait->address, &state, sizeof state) || !is_join_state(state) ||
        !swi_memory_read(memory, start, words, sizeof words))
        return false;
    const size_t keys = offsetof(struct glibc_thread_with_keys, first_keys);
    const size_t pointer =
        offsetof(struct glibc_thread_with_keys, first_keys_address) / sizeof *words;
    for (size_t i = 0; i + pointer < SWI_COUNT_OF(words); i++) {
        struct glibc_thread thread;
        memcpy(&thread, &words[i], sizeof thread);
        if (words[i + pointer] == start + i * sizeof *words + keys &&
            thread.robust_futex_offset == ROBUST_LIST_TO_WORD && is_tid(thread.tid)) {
            *lock =
                (struct swi_lock_wait){SWI_WAIT_JOIN, (int)thread.tid, .address = wait->address};
            return true;
        }
    }
    return false;
}

static uint32_t futex_op(const struct swi_proc_syscall *call)
{
    return (uint32_t)call->args[1] & (uint32_t)FUTEX_CMD_MASK;
}

static bool inherits_priority(const struct swi_proc_syscall *call)
{
    return futex_op(call) == FUTEX_LOCK_PI || futex_op(call) == FUTEX_OP_LOCK_PI2;
}

bool swi_may_wait_for_lock(const struct swi_proc_syscall *call)
{
    bool waits = futex_op(call) == FUTEX_WAIT || futex_op(call) == FUTEX_WAIT_BITSET;
    return call->number == SYS_futex &&
           (inherits_priority(call) || (waits && (uint32_t)call->args[2]));
}

struct swi_lock_wait swi_match_lock(const struct swi_proc_syscall *call,
                                    const struct swi_memory *memory)
{
    struct swi_lock_wait lock = {0};
    const struct futex_wait wait = {call->args[0], (uint32_t)call->args[2], inherits_priority(call),
                                    !(call->args[1] & FUTEX_PRIVATE_FLAG)};
    if (!swi_may_wait_for_lock(call))
        return lock;
    if (!match_mutex(&wait, memory, &lock) && !wait.inherits &&
        !match_rwlock_at(&wait, offsetof(struct glibc_rwlock, phase_futex), memory, &lock) &&
        !match_rwlock_at(&wait, offsetof(struct glibc_rwlock, writers_futex), memory, &lock) &&
        !match_join_on_tid(&wait, memory, &lock))
        match_join_on_state(&wait, memory, &lock);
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

/* Only for calls that libc's own locking code made: a program's own futex may look like anything.
 */
bool swi_probe_lock(const struct swi_wait_query *query, struct swi_wait *wait)
{
    struct swi_lock_wait lock = swi_match_lock(query->call, swi_query_memory(query));
    if (!lock.kind || !made_by_glibc(query->call->pc, query->modules))
        return false;
    wait->kind = (uint8_t)lock.kind;
    wait->timed = lock.timed;
    wait->shared = lock.shared;
    wait->address = lock.address;
    wait->readers = lock.readers;
    if (lock.owner)
        swi_add_holder(query, wait, (struct swi_holder){query->pid, lock.owner, .certain = true});
    return true;
}
