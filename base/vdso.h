/* Finds the kernel's own clock_gettime, which no preloaded library can stand in for. */
#ifndef SWI_BASE_VDSO_H
#define SWI_BASE_VDSO_H

#include <time.h>

typedef int swi_clock_reader(clockid_t clock, struct timespec *time);

/* The vDSO's function, or NULL where there is none. Signal-safe. */
swi_clock_reader *swi_vdso_clock_reader(void);

#endif
