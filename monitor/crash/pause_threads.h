/* Keeps our threads asleep while a crash handler of the program's runs. It may take the process for
 * its own: redis's writes test patterns over all memory, ours too, and puts it back. Signal-safe.
 */
#ifndef SWI_MONITOR_CRASH_PAUSE_THREADS_H
#define SWI_MONITOR_CRASH_PAUSE_THREADS_H

/* Writes out the captures first, and blocks the timer's signal for the rest of the handler. It ends
 * by itself some seconds after a siglongjmp(), and after two minutes in any case. */
void swi_pause_threads(void);
void swi_unpause_threads(void);

void swi_standstill_reset_after_fork(void);

#endif
