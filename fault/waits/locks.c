/* Recognizes those of glibc's waits that have an owner. */
#include "fault/waits/locks.h"

#include "base/arch/idioms.h"
#include "fault/waits/probes.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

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

static bool word_fits(const struct glibc_mutex *mutex, const struct swi_futex_wait *wait)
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

static bool match_mutex(const struct swi_futex_wait *wait, const struct swi_memory *memory,
                        struct swi_lock_wait *lock)
{
    struct glibc_mutex mutex;
    if (!swi_memory_read(memory, wait->address, &mutex, sizeof mutex) || mutex.kind >= KIND_LIMIT ||
        wait->inherits != ((mutex.kind & KIND_INHERIT) != 0) || !word_fits(&mutex, wait))
        return false;
    bool inconsistent = mutex.kind & KIND_ROBUST && mutex.owner == OWNER_INCONSISTENT;
    uint32_t owner = inconsistent ? mutex.word & FUTEX_TID_MASK : mutex.owner;
    if (!swi_is_tid(owner) || !(inconsistent || swi_is_tid(mutex.users)))
        return false;
    *lock = (struct swi_lock_wait){SWI_WAIT_MUTEX, (int)owner, .address = wait->address,
                                   .shared = wait->shared};
    return true;
}

static bool match_rwlock_at(const struct swi_futex_wait *wait, size_t offset,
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
        (writing ? !swi_is_tid(rwlock.writer) : rwlock.writer || !readers))
        return false;
    *lock = (struct swi_lock_wait){SWI_WAIT_RWLOCK, (int)rwlock.writer, readers, address,
                                   .shared = wait->shared};
    return true;
}

/* Before glibc 2.43, a join waits on the thread's tid. */
static bool match_join_on_tid(const struct swi_futex_wait *wait, const struct swi_memory *memory,
                              struct swi_lock_wait *lock)
{
    struct glibc_thread thread;
    if (!wait->shared || !swi_is_tid(wait->value) ||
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
static bool match_join_on_state(const struct swi_futex_wait *wait, const struct swi_memory *memory,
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
            thread.robust_futex_offset == ROBUST_LIST_TO_WORD && swi_is_tid(thread.tid)) {
            *lock =
                (struct swi_lock_wait){SWI_WAIT_JOIN, (int)thread.tid, .address = wait->address};
            return true;
        }
    }
    return false;
}

/* A stream's lock points at its owner's struct pthread, where the tid's place differs by
 * architecture. The count is 0 for the first hold from glibc 2.39 on. */
static bool match_stream(const struct swi_futex_wait *wait, const struct swi_memory *memory,
                         struct swi_lock_wait *lock)
{
    enum { HOLDS_LIMIT = 1000 };
    struct {
        uint32_t word, holds;
        uint64_t owner;
    } stream;
    uint64_t words[128];
    if (wait->shared || wait->timed || wait->value != 2 || wait->address % 8 ||
        !swi_memory_read(memory, wait->address, &stream, sizeof stream) || stream.word != 2 ||
        stream.holds > HOLDS_LIMIT || !stream.owner || stream.owner % 16 ||
        !swi_memory_read(memory, stream.owner, words, sizeof words))
        return false;
    for (size_t i = 0; i + sizeof(struct glibc_thread) / 8 <= SWI_COUNT_OF(words); i++) {
        struct glibc_thread thread;
        memcpy(&thread, &words[i], sizeof thread);
        if (thread.robust_futex_offset == ROBUST_LIST_TO_WORD && swi_is_tid(thread.tid)) {
            *lock =
                (struct swi_lock_wait){SWI_WAIT_STREAM, (int)thread.tid, .address = wait->address};
            return true;
        }
    }
    return false;
}

struct swi_lock_wait swi_match_lock(const struct swi_proc_syscall *call,
                                    const struct swi_memory *memory)
{
    struct swi_lock_wait lock = {0};
    struct swi_futex_wait wait;
    if (!swi_may_wait_for_lock(call) || !swi_as_futex_wait(call, &wait))
        return lock;
    if (!match_mutex(&wait, memory, &lock) && !wait.inherits &&
        !match_rwlock_at(&wait, offsetof(struct glibc_rwlock, phase_futex), memory, &lock) &&
        !match_rwlock_at(&wait, offsetof(struct glibc_rwlock, writers_futex), memory, &lock) &&
        !match_join_on_tid(&wait, memory, &lock) && !match_stream(&wait, memory, &lock))
        match_join_on_state(&wait, memory, &lock);
    lock.timed = wait.timed;
    return lock;
}

static bool is_in_generic_syscall(const struct swi_wait_query *query)
{
    const uint64_t wrapper_bytes = 64;
    struct swi_code_window code;
    uint64_t pc = query->call->pc;
    if (!query->tasks->process.pid && pc - (uintptr_t)syscall < wrapper_bytes)
        return true;
    /* Where a preloaded library has taken the name, libc's own is known by its instructions. */
    return !swi_memory_read(swi_query_memory(query), pc - sizeof code.before, &code, sizeof code) ||
           swi_is_in_generic_syscall(&code);
}

/* Whether the program was linked statically, and so has its libc inside it. */
static bool has_no_loader(const struct swi_wait_query *query)
{
    if (!query->tasks->process.pid)
        return !getauxval(AT_BASE);
    char path[SWI_PROC_PATH_BYTES];
    uint64_t pairs[64][2];
    long size = swi_read_file(AT_FDCWD, swi_process_path(&query->tasks->process, "auxv", path),
                              (char *)pairs, sizeof pairs);
    for (long i = 0; i < size / (long)sizeof *pairs; i++)
        if (pairs[i][0] == AT_BASE)
            return !pairs[i][1];
    return false;
}

bool swi_is_called_by_glibc(const struct swi_wait_query *query)
{
    const struct swi_code_view *view = swi_modules_view(query->modules);
    struct swi_code_region region;
    if (is_in_generic_syscall(query) || !view->find(view->context, query->call->pc, &region))
        return false;
    const struct swi_loaded_module *module = swi_modules_get(query->modules, region.module);
    return (module && (strstr(module->path, "/libc.so") || strstr(module->path, "/libc-") ||
                       strstr(module->path, "/libpthread"))) ||
           has_no_loader(query);
}

bool swi_probe_lock(const struct swi_wait_query *query, struct swi_wait *wait)
{
    struct swi_lock_wait lock = swi_match_lock(query->call, swi_query_memory(query));
    return lock.kind && swi_is_called_by_glibc(query) && swi_take_lock_wait(query, &lock, wait);
}
