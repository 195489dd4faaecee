/* What the parts of the preload library share. It uses only stackwatch's public functions. */
#ifndef SWI_TOOLS_PRELOAD_PRELOAD_H
#define SWI_TOOLS_PRELOAD_PRELOAD_H

#include "base/util.h"

#include <dlfcn.h>
#include <signal.h>

/* One line on stderr, unless that is stuck. `detail` may come from the host. */
void swi_preload_warn(const char *what, const char *detail);

/* Starts stackwatch as the environment says. Called once. */
void swi_preload_start(void);

/* Whether this is a child of vfork, whose memory is its parent's, or of another call that runs no
 * fork handlers. */
bool swi_preload_is_bare_child(void);

/* Whether stackwatch has started here, and has not left. */
bool swi_preload_is_running(void);

/* Has a sampler that was to start late start now, before a call that would keep it from /proc. */
void swi_preload_catch_up(void);

/* Ends it for good, here and in the programs that this one runs, and says why. */
void swi_preload_leave(const char *why);

/* Whether the kernel refuses this system call to a process with several threads. */
bool swi_preload_needs_one_thread(long number, long first, long second);

/* Takes the calling thread's capabilities to be those of our threads. */
void swi_preload_note_capabilities(void);

/* Where swi_preload_admit_user() is to make room. */
void swi_preload_note_fault_dir(const char *path);

/* Called before the effective user changes, so that the new one can write fault logs. */
void swi_preload_admit_user(uid_t user);

/* sigaction() for SIGURG, showing the program only its own actions. `next` is libc's. */
int swi_preload_sigurg_action(const struct sigaction *action, struct sigaction *old,
                              __typeof__(sigaction) *next);

/* For a signal that the program has taken by sigwait() or its kin, and so with no handler. Writes a
 * dump if STACKWATCH_DUMP_ON asks for one. Returns `number`, which may be -1. */
int swi_preload_took_signal(int number);

/* Whether SIGURG is to stay deliverable to threads that block every signal from now on. */
void swi_preload_open_masks(bool enabled);
bool swi_preload_has_opened_masks(void);

/* A new thread hands the second what the first told its creator. */
bool swi_preload_mask_is_literal(void);
void swi_preload_inherit_mask(bool literal);

/* Gives the calling thread the very mask that the program has set. */
void swi_preload_close_mask(void);

/* For a handler. If the program has SIGURG blocked on this thread, blocks it in fact, sends it
 * again and returns true. */
bool swi_preload_pass_on_sigurg(siginfo_t *info, ucontext_t *context);

/* The mask to wait with in place of the program's, so that no timer's signal ends the wait. */
const sigset_t *swi_preload_wait_mask(const sigset_t *mask, sigset_t *copy);

/* From now on, time between two calls of poll and its kin is work with this deadline (0: none), on
 * the main thread and on those whose name fits one of the comma-separated patterns (or NULL). */
void swi_preload_watch_loops(uint32_t deadline_ms, const char *patterns);

bool swi_preload_in_one_module(const void *first, const void *second);

/* Declares next_NAME(), which gives the definition that ours hides. It is looked up at load time,
 * because dlsym is not signal-safe, and also on demand, for calls that come before that. */
#define SWI_NEXT(name)                                                                             \
    static __typeof__(name) *next_##name(void)                                                     \
    {                                                                                              \
        static void *found;                                                                        \
        if (!__atomic_load_n(&found, __ATOMIC_RELAXED))                                            \
            __atomic_store_n(&found, dlsym(RTLD_NEXT, #name), __ATOMIC_RELAXED);                   \
        return (__typeof__(name) *)__atomic_load_n(&found, __ATOMIC_RELAXED);                      \
    }                                                                                              \
    __attribute__((constructor(101))) static void find_##name(void)                                \
    {                                                                                              \
        next_##name();                                                                             \
    }

#endif
