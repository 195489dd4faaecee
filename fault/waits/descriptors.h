/* The addresses of the sockets that a thread waits on. Signal-safe. */
#ifndef SWI_FAULT_WAITS_DESCRIPTORS_H
#define SWI_FAULT_WAITS_DESCRIPTORS_H

#include "table/profile.h"

/* Adds them to the wait's descriptors. It takes a pass over the kernel's tables for each. */
void swi_add_socket_addresses(struct swi_profile *profile, int proc_tid,
                              const struct swi_wait *wait);

#endif
