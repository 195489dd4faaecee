/* The sampler's decisions about sources and timing, as pure functions. */
#ifndef SWI_SAMPLER_POLICY_H
#define SWI_SAMPLER_POLICY_H

#include "process/memory.h"
#include "process/proc.h"

/* Whether so much of a thread's CPU time is in the kernel, where a user's perf events do not
 * fire, that the timer serves it better. */
bool swi_is_much_in_kernel(uint64_t kernel_ns, uint64_t cpu_ns, uint64_t period_ns);

/* Whether a thread that was moved to the timer for that reason may go back. */
bool swi_has_left_kernel(uint64_t kernel_ns, uint64_t cpu_ns, uint64_t period_ns);

/* Whether the call takes signals that the thread otherwise blocks. While a thread is in one, its
 * mask says nothing about the rest of its life. */
bool swi_call_takes_signals(const struct swi_proc_syscall *call, const struct swi_memory *memory);

/* For how long a change in what threads do keeps looks at their full rate. */
#define SWI_ALERT_TIME (2 * SWI_SECOND)

/* The same after a wait of this length, which may be too brief to count. */
uint64_t swi_alert_time(uint64_t wait_ns);

/* Whether a thread that was given a CPU this often in so much time off one waits too briefly for
 * looks to follow, as a server under load does. They only sample its waits then, and a few a second
 * do for that. */
bool swi_is_flickering(uint64_t slices, uint64_t off_ns);

/* Whether looks should come sooner, to catch a thread in waits that they have missed for
 * `blocked_ns` of the last `elapsed_ns`. */
bool swi_waits_are_elusive(uint64_t blocked_ns, uint64_t elapsed_ns);

/* The time between two rounds in a process whose threads all sleep. */
#define SWI_ASLEEP_INTERVAL (150 * SWI_MS)

/* The least time between two rounds while nothing notable happens, given how long no thread has
 * worked or changed its wait, and how long none has run at all. */
uint64_t swi_calm_interval(uint64_t unchanged_ns, uint64_t still_ns);

/* The least time between two rounds otherwise. `any_waited`: the last one found waits to look at.
 */
uint64_t swi_look_interval(uint64_t period_ns, bool any_waited);

/* How many of `moving` threads that keep waking have their waits found in one pass over them, if a
 * round can afford that for `affordable`. */
uint64_t swi_looks_in_pass(uint64_t affordable, uint64_t moving);

/* Whether a thread is among the `looks` of `moving` in this pass. It goes by turns, since the
 * uneven gaps of chance would give some looks far more weight than others. */
bool swi_take_turn(uint16_t *turn, uint64_t looks, uint64_t moving);
uint16_t swi_first_turn(uint32_t number);

/* When a wait is taken to have begun, if it was found at `seen_ns` and may be `unseen_ns` older. */
uint64_t swi_wait_start(uint64_t seen_ns, uint64_t unseen_ns);

/* The time until a thread's name and state are read again, whatever its clock says. */
uint64_t swi_recheck_interval(uint64_t age_ns, size_t threads);

#endif
