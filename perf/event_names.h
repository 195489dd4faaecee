/* perf's names for the kernel's generic events. Pure. */
#ifndef SWI_PERF_EVENT_NAMES_H
#define SWI_PERF_EVENT_NAMES_H

#include <stdint.h>

/* For a hardware or software event; NULL for any other. */
const char *swi_generic_event_name(uint32_t type, uint64_t config);

#endif
