/* Tells the GIL and the locks of the threading module from other futexes, and finds their holders.
 * An object counts only if its type has the right name and it leads to the very futex. */
#include "unwind/python/python.h"

#include <pthread.h>

/* struct _gil_runtime_state, which has not changed from 3.11 to 3.15. */
struct gil {
    uint64_t interval;
    uint64_t last_holder; /* a thread state */
    int32_t locked;
    uint64_t switch_number;
};
#define GIL_BYTES (sizeof(struct gil) + 2 * (sizeof(pthread_cond_t) + sizeof(pthread_mutex_t)))

enum {
    LOCK_BODY = 16,   /* of a lock object: a pointer to a semaphore, or else a PyMutex */
    RLOCK_OWNER = 24, /* a pthread_t */
    METHOD_SELF = 24,
    WEAKREF_OBJECT = 16,
    /* From 3.13 a thread parks on a semaphore of its own, just after the address it waits for. */
    PARKED_ON_BEFORE = 8,
    HANDLE_IDENT_BEFORE = 25, /* from a ThreadHandle's thread_is_exiting back to its ident */
    STACK_WORDS_SEARCHED = 96,
    INTERPRETERS_MAX = 256,
    LAST_WITH_STATE_LOCK = 12,
};

struct search {
    const struct swi_python *python;
    const struct swi_memory *memory;
    const struct swi_vm_futex *futex;
};

static uint64_t load(const struct search *search, uint64_t object, uint64_t offset)
{
    return swi_py_load(search->memory, object, offset);
}

/* From 3.12 each interpreter may have its own. */
static uint64_t find_gil(const struct search *search)
{
    const uint32_t *offset = search->python->offset;
    uint64_t interp = load(search, search->python->runtime, offset[SWI_PY_RUNTIME_INTERPRETERS]);
    for (size_t i = 0; interp && i < INTERPRETERS_MAX; i++) {
        uint64_t gil = offset[SWI_PY_RUNTIME_GIL]
                           ? search->python->runtime + offset[SWI_PY_RUNTIME_GIL]
                           : load(search, interp, offset[SWI_PY_INTERP_GIL]);
        if (gil && search->futex->address - gil < GIL_BYTES)
            return gil;
        interp = load(search, interp, offset[SWI_PY_INTERP_NEXT]);
    }
    return 0;
}

static struct swi_vm_wait explain_gil(const struct search *search, uint64_t address)
{
    struct gil gil;
    struct swi_py_thread_state holder;
    bool is_held =
        swi_memory_read(search->memory, address, &gil, sizeof gil) && gil.locked == 1 &&
        swi_py_read_thread_state(search->python, search->memory, gil.last_holder, &holder) &&
        holder.tid != search->futex->tid;
    return (struct swi_vm_wait){SWI_WAIT_GIL, .holder = is_held ? holder.tid : 0};
}

static int tid_of_pthread(const struct search *search, uint64_t pthread)
{
    struct swi_py_thread_list list = {0};
    while (pthread && swi_py_next_thread(search->python, search->memory, &list))
        if (list.state.pthread == pthread)
            return list.state.tid;
    return 0;
}

static enum swi_wait_kind kind_of(const struct search *search, uint64_t object)
{
    uint64_t type = load(search, object, SWI_PY_OBJECT_TYPE);
    return swi_py_type_is(search->memory, type, "_thread.lock")    ? SWI_WAIT_PYTHON_LOCK
           : swi_py_type_is(search->memory, type, "_thread.RLock") ? SWI_WAIT_PYTHON_RLOCK
                                                                   : SWI_WAIT_OTHER;
}

/* Nothing leads from a lock's body to its object. But the waiter's innermost native frames have a
 * pointer to the object, to a method bound to it, or to arguments that begin with it. */
static uint64_t find_object_around(const struct search *search, uint64_t body)
{
    uint64_t words[STACK_WORDS_SEARCHED];
    struct swi_cursor stack = swi_py_read(search->memory, search->futex->sp, words, sizeof words);
    for (size_t i = 0; body && i < stack.size / sizeof *words; i++) {
        const uint64_t objects[] = {words[i], load(search, words[i], METHOD_SELF),
                                    load(search, words[i], 0)};
        for (size_t k = 0; k < SWI_COUNT_OF(objects); k++)
            if (load(search, objects[k], LOCK_BODY) == body && kind_of(search, objects[k]))
                return objects[k];
    }
    return 0;
}

/* Up to 3.12, join() takes a lock that is released when the thread's state is deleted. */
static int thread_behind_lock(const struct search *search, uint64_t lock)
{
    const struct swi_python *python = search->python;
    struct swi_py_thread_list list = {0};
    while (python->minor <= LAST_WITH_STATE_LOCK &&
           swi_py_next_thread(python, search->memory, &list)) {
        uint64_t weakref =
            load(search, list.state.address, python->offset[SWI_PY_THREAD_ON_DELETE_DATA]);
        if (load(search, weakref, WEAKREF_OBJECT) == lock)
            return list.state.tid;
    }
    return 0;
}

/* Later it waits for an event in the thread's handle, which has its pthread_t twice. */
static int thread_behind_event(const struct search *search, uint64_t event)
{
    uint64_t ident = event - HANDLE_IDENT_BEFORE;
    uint64_t pthread = ident % sizeof pthread ? 0 : load(search, ident, 0);
    return pthread == load(search, ident, sizeof pthread) ? tid_of_pthread(search, pthread) : 0;
}

/* Condition.wait(), on which events and queues are built, blocks on a lock of its own. */
static bool is_in_condition(const struct swi_vm_futex *futex)
{
    const char *slash = strrchr(futex->file, '/');
    return strcmp(futex->function, "wait") == 0 && slash && strcmp(slash, "/threading.py") == 0;
}

static struct swi_vm_wait explain_lock(const struct search *search, uint64_t lock)
{
    enum swi_wait_kind kind = kind_of(search, lock);
    if (kind == SWI_WAIT_PYTHON_RLOCK)
        return (struct swi_vm_wait){kind, lock,
                                    tid_of_pthread(search, load(search, lock, RLOCK_OWNER))};
    if (kind && is_in_condition(search->futex))
        return (struct swi_vm_wait){.kind = SWI_WAIT_CONDITION};
    int joined = kind ? thread_behind_lock(search, lock) : 0;
    return joined ? (struct swi_vm_wait){SWI_WAIT_JOIN, .holder = joined}
                  : (struct swi_vm_wait){kind, .address = lock};
}

static struct swi_vm_wait explain_parked(const struct search *search)
{
    uint64_t body = load(search, search->futex->address - PARKED_ON_BEFORE, 0);
    if (kind_of(search, body - LOCK_BODY))
        return explain_lock(search, body - LOCK_BODY);
    int joined = thread_behind_event(search, body);
    return joined ? (struct swi_vm_wait){SWI_WAIT_JOIN, .holder = joined}
                  : explain_lock(search, find_object_around(search, body));
}

struct swi_vm_wait swi_py_explain_wait(const struct swi_vm *vm, const struct swi_memory *memory,
                                       const struct swi_vm_futex *futex)
{
    const struct search search = {&vm->state.python, memory, futex};
    uint64_t gil = find_gil(&search);
    if (gil)
        return explain_gil(&search, gil);
    if (!*futex->function)
        return (struct swi_vm_wait){.kind = SWI_WAIT_OTHER};
    bool is_parked = search.python->minor > LAST_WITH_STATE_LOCK &&
                     futex->address - futex->sp < STACK_WORDS_SEARCHED * sizeof(uint64_t);
    return is_parked ? explain_parked(&search)
                     : explain_lock(&search, find_object_around(&search, futex->address));
}
