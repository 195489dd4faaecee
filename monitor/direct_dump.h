/* A dump that the calling thread waits for. Signal-safe. */
#ifndef SWI_MONITOR_DIRECT_DUMP_H
#define SWI_MONITOR_DIRECT_DUMP_H

/* Writes the log, and then the captures, since the process may end next. `ucontext` is NULL outside
 * a signal handler. A dump that another thread is writing serves for this one too. Returns 0 or a
 * negative errno. */
int swi_dump_now(const char *label, const void *ucontext);

#endif
