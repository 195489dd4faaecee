/* What we give a thread of the program and take back when it ends. */
#ifndef SWI_RUNTIME_THREAD_EXIT_H
#define SWI_RUNTIME_THREAD_EXIT_H

/* Gives the calling thread a signal stack, unless it has one. May allocate. */
int swi_thread_protect(void);

#endif
