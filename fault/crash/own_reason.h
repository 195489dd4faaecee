/* The reason that a thread of the program gives before it crashes on purpose. Signal-safe. */
#ifndef SWI_FAULT_CRASH_OWN_REASON_H
#define SWI_FAULT_CRASH_OWN_REASON_H

#include "fault/crash/message.h"

/* For the calling thread. NULL takes it back. */
void swi_own_reason_set(const char *text);

/* Whether the thread gave a reason shortly before `crash_ns`. */
bool swi_own_reason_get(int tid, uint64_t crash_ns, char message[SWI_MESSAGE_BYTES]);

void swi_own_reasons_reset_after_fork(void);

#endif
