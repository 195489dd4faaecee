/* The functions in which libraries wait, and what each one waits for. */
#include "fault/analysis/wait_kinds.h"

#include "fault/analysis/program_frames.h"
#include "report/text/frames.h"

#include <string.h>

enum { FRAMES_READ = 12 };

enum basis {
    ON_ITS_WORD,   /* the futex is the object, or lies in it */
    ON_OTHER_WORD, /* the futex belongs to the thread, so its address says nothing */
    /* It is built on a simpler wait, which it replaces. So it must run none of the program's code.
     */
    ON_OTHER_WAIT,
};

struct waiting_function {
    const char *prefix;
    const char *part; /* of the rest of the name; NULL for any */
    uint8_t kind;     /* swi_wait_kind */
    uint8_t basis;
};

static const struct waiting_function functions[] = {
    {"pthread_cond_", "wait", SWI_WAIT_CONDITION, ON_OTHER_WORD},
    {"pthread_mutex_", "lock", SWI_WAIT_MUTEX, ON_ITS_WORD},
    {"pthread_rwlock_", "lock", SWI_WAIT_RWLOCK, ON_ITS_WORD},
    {"pthread_barrier_wait", NULL, SWI_WAIT_BARRIER, ON_OTHER_WORD},
    {"pthread_spin_lock", NULL, SWI_WAIT_SPIN_LOCK, ON_OTHER_WORD},
    {"pthread_join", NULL, SWI_WAIT_JOIN, ON_OTHER_WORD},
    {"pthread_", "join_", SWI_WAIT_JOIN, ON_OTHER_WORD},
    {"sem_", "wait", SWI_WAIT_SEMAPHORE, ON_ITS_WORD},
    {"new_sem_wait_slow", NULL, SWI_WAIT_SEMAPHORE, ON_ITS_WORD},
    {"lll_lock_wait_private", NULL, SWI_WAIT_LIBC_LOCK, ON_ITS_WORD},
    {"cxa_guard_acquire", NULL, SWI_WAIT_ONCE, ON_ITS_WORD},

    {"std::__atomic_futex_unsigned_base::", NULL, SWI_WAIT_FUTURE, ON_ITS_WORD},
    {"std::__1::__assoc_sub_state::", "wait", SWI_WAIT_FUTURE, ON_OTHER_WAIT},
    {"std::__1::__assoc_sub_state::copy", NULL, SWI_WAIT_FUTURE, ON_OTHER_WAIT},

    {"std::sys::", "Mutex", SWI_WAIT_MUTEX, ON_ITS_WORD}, /* Rust */
    {"std::sys::", "RwLock", SWI_WAIT_RWLOCK, ON_ITS_WORD},
    {"std::sys::", "Condvar", SWI_WAIT_CONDITION, ON_ITS_WORD},
    {"std::sys::sync::once::", NULL, SWI_WAIT_ONCE, ON_ITS_WORD},
    {"std::sync::", "Barrier", SWI_WAIT_BARRIER, ON_OTHER_WAIT},
    {"std::sync::mpmc::", NULL, SWI_WAIT_CHANNEL, ON_OTHER_WAIT},
    {"std::sync::mpsc::", NULL, SWI_WAIT_CHANNEL, ON_OTHER_WAIT},
    {"parking_lot::raw_mutex::", NULL, SWI_WAIT_MUTEX, ON_OTHER_WORD},
    {"parking_lot::raw_rwlock::", NULL, SWI_WAIT_RWLOCK, ON_OTHER_WORD},
    {"parking_lot::condvar::", NULL, SWI_WAIT_CONDITION, ON_OTHER_WORD},

    {"g_mutex_lock", NULL, SWI_WAIT_MUTEX, ON_ITS_WORD},
    {"g_bit_lock", NULL, SWI_WAIT_MUTEX, ON_ITS_WORD},
    {"g_pointer_bit_lock", NULL, SWI_WAIT_MUTEX, ON_ITS_WORD},
    {"g_cond_wait", NULL, SWI_WAIT_CONDITION, ON_ITS_WORD},
    {"g_async_queue_", "pop", SWI_WAIT_CHANNEL, ON_OTHER_WAIT},
    {"g_once_init_enter", NULL, SWI_WAIT_ONCE, ON_OTHER_WAIT},

    {"absl::", "::Mutex::Lock", SWI_WAIT_MUTEX, ON_OTHER_WAIT},
    {"absl::", "::Mutex::lock", SWI_WAIT_MUTEX, ON_OTHER_WAIT},
    {"absl::", "::Mutex::Await", SWI_WAIT_CONDITION, ON_OTHER_WAIT},
    {"absl::", "::Mutex::LockWhen", SWI_WAIT_CONDITION, ON_OTHER_WAIT},
    {"absl::", "::Notification::Wait", SWI_WAIT_CONDITION, ON_OTHER_WAIT},
    {"absl::", "::CondVar::Wait", SWI_WAIT_CONDITION, ON_OTHER_WAIT},
    {"absl::", "::SpinLock::S", SWI_WAIT_SPIN_LOCK, ON_OTHER_WAIT},

    {"QBasicMutex::lockInternal", NULL, SWI_WAIT_MUTEX, ON_ITS_WORD},
    {"QWaitCondition::wait", NULL, SWI_WAIT_CONDITION, ON_OTHER_WAIT},
    {"QSemaphore::", "cquire", SWI_WAIT_SEMAPHORE, ON_OTHER_WAIT},
};

static const struct waiting_function taking_gil = {.kind = SWI_WAIT_GIL, .basis = ON_OTHER_WORD};

/* Without the underscores of libc's own aliases, and the bracket of a Rust method's type. */
static const char *plain_name(const struct swi_profile *profile, uint32_t stack)
{
    const char *name = swi_leaf_name(profile, stack);
    name += strspn(name, "_<");
    return swi_starts_with(name, "GI_") ? name + 2 + strspn(name + 2, "_") : name;
}

/* The last row that fits, since later ones are more exact. Parameters are no part of a name. */
static const struct waiting_function *find_function(const char *name)
{
    for (size_t i = SWI_COUNT_OF(functions); i-- > 0;) {
        const struct waiting_function *row = &functions[i];
        if (!swi_starts_with(name, row->prefix))
            continue;
        const char *part = row->part ? strstr(name + strlen(row->prefix) - 2, row->part) : name;
        if (part && part < name + strcspn(name, "("))
            return row;
    }
    return NULL;
}

static bool is_library_frame(const struct swi_profile *profile, uint32_t stack)
{
    static const char *const prefixes[] = {"std::", "absl::", "Absl", "parking_lot", "QtPrivate::"};
    const char *name = plain_name(profile, stack);
    for (size_t i = 0; i < SWI_COUNT_OF(prefixes); i++)
        if (swi_starts_with(name, prefixes[i]))
            return true;
    return !swi_is_programs_frame(profile, profile->stacks.at[stack].frame) ||
           strstr(swi_module_name(profile, swi_leaf_frame(profile, stack)->module), "Core.so");
}

/* g_mutex_lock() jumps to a function that a stripped GLib does not name. It is the only such
 * function to call syscall() itself. */
static bool is_glibs_mutex(const struct swi_profile *profile, uint32_t stack)
{
    const struct swi_frame *caller = swi_leaf_frame(profile, profile->stacks.at[stack].caller);
    return strcmp(plain_name(profile, stack), "syscall") == 0 && !caller->name && caller->module &&
           swi_starts_with(swi_module_name(profile, caller->module), "libglib-2.0");
}

static void apply(const struct waiting_function *function, bool is_in_futex, struct swi_wait *wait)
{
    /* Any other function may just be passing through. */
    if (!is_in_futex && function->kind != SWI_WAIT_SPIN_LOCK)
        return;
    if (wait->kind && wait->kind != SWI_WAIT_SPIN_LOOP && function->basis != ON_OTHER_WAIT)
        return;
    wait->kind = function->kind;
    if (function->basis != ON_ITS_WORD)
        wait->address = wait->name = 0;
}

/* The interpreter's own code waits on no condition variable but the GIL's. */
static bool is_taking_gil(const struct swi_profile *profile, uint32_t stack)
{
    const uint32_t caller = profile->stacks.at[stack].caller;
    return swi_starts_with(plain_name(profile, stack), "pthread_cond_timedwait") &&
           swi_leaf_frame(profile, caller)->flags & (SWI_FRAME_VM | SWI_FRAME_SCRIPT);
}

void swi_classify_wait(const struct swi_profile *profile, uint32_t stack, struct swi_wait *wait)
{
    bool is_in_futex = swi_starts_with(swi_profile_string(profile, wait->syscall), "futex");
    if (!stack || wait->holders.count || wait->readers || wait->descriptors.count)
        return;
    if (is_in_futex && !wait->kind && is_glibs_mutex(profile, stack))
        wait->kind = SWI_WAIT_MUTEX;
    for (size_t read = 0; stack && read < FRAMES_READ; read++) {
        const struct waiting_function *function = find_function(plain_name(profile, stack));
        if (function)
            apply(is_taking_gil(profile, stack) ? &taking_gil : function, is_in_futex, wait);
        else if (!is_library_frame(profile, stack))
            return;
        stack = profile->stacks.at[stack].caller;
    }
}

void swi_classify_waits(struct swi_profile *profile)
{
    for (size_t i = 0; i < profile->faults.threads.count; i++) {
        struct swi_thread_state *thread = &profile->faults.threads.at[i];
        swi_classify_wait(profile, thread->stack, &thread->wait);
    }
}
