/* Which of our handlers the kernel has for each fatal signal, and the program's action behind it.
 * Signal-safe. */
#ifndef SWI_MONITOR_CRASH_ACTIONS_H
#define SWI_MONITOR_CRASH_ACTIONS_H

#include "base/util.h"

#include <signal.h>

typedef void swi_signal_handler(int number, siginfo_t *info, void *context);

/* The part of a struct sigaction that a delivery needs. */
struct swi_action {
    union {
        void (*handler)(int number);
        swi_signal_handler *with_info;
    };
    uint64_t mask;
    unsigned flags;
};

/* A crash reporter that covers our first handler may pass signals on to it. So the one that we put
 * in front of that reporter is another function, with an action of its own behind it. */
enum swi_layer { SWI_LAYER_FIRST, SWI_LAYER_LATER, SWI_LAYER_COUNT };

void swi_actions_install(swi_signal_handler *first, swi_signal_handler *later);
void swi_actions_reset_after_fork(void);

/* A handler that someone has covered since stays, and only passes signals on. */
void swi_crash_handlers_remove(void);

/* Goes in front of a crash reporter that the program has installed over our first handler. Any
 * other handler is left in front, because it may depend on being there. */
void swi_crash_cover_reporters(void);

/* Keeps our handlers off signal stacks from now on, if the calling thread's is too small. */
void swi_crash_check_signal_stack(void);

/* sigaction() for the program's own handler behind ours. False if ours is not installed for that
 * signal. With neither action, it checks for crash reporters and for a small signal stack. */
bool swi_crash_chain(int number, const struct sigaction *action, struct sigaction *old);

/* Never half of one action and half of the next, and never waits. */
struct swi_action swi_program_action(enum swi_layer layer, int number);

/* What SA_RESETHAND asks for. */
void swi_program_action_reset(enum swi_layer layer, int number);

/* Whether the program has set its handler over another of its own, as far as we have seen. */
bool swi_handler_replaced_another(int number);

bool swi_layer_is_in_front(enum swi_layer layer, int number);

/* Whether the program's sigaction() comes to swi_crash_chain(), as under `stackwatch run`. */
bool swi_sigaction_is_interposed(void);

static inline bool swi_action_is_handler(const struct swi_action *action)
{
    return action->handler != SIG_DFL && action->handler != SIG_IGN;
}

/* A handler that asks for the facts and for one turn only does not mean to recover. */
static inline bool swi_is_one_shot_reporter(const struct swi_action *action)
{
    return action->flags & SA_RESETHAND && action->flags & SA_SIGINFO;
}

/* Nor does one like Abseil's, which leaves its signal unblocked so as to raise it again, and takes
 * SIGABRT and SIGTERM too. */
bool swi_is_failure_handler(enum swi_layer layer, const struct swi_action *action);

/* A reporter that our threads make way for. That of redis 8 stays installed while it runs, and is
 * known by taking SIGABRT too. */
bool swi_may_take_over_process(enum swi_layer layer, const struct swi_action *action);

/* As a signal mask. */
uint64_t swi_fatal_signals(void);

/* In the kernel, whatever stands in for libc's sigaction. */
void swi_reset_to_default(int number);

#endif
