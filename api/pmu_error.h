/* The calling thread's Perrorno() and Perror(), and what every call of pmu.h does on its way in
 * and out. */
#ifndef SWI_API_PMU_ERROR_H
#define SWI_API_PMU_ERROR_H

#include "base/error.h"

void swi_pmu_succeed(void);

/* After swi_pmu_succeed(). */
void swi_pmu_warn(int code, const char *text);

/* Returns -1. The format is swi_print()'s. */
int swi_pmu_fail(int code, const char *format, ...) SWI_PRINTF(2, 3);

struct swi_pmu_guard {
    int saved_errno;
    int cancel_state;
};

struct swi_pmu_guard swi_pmu_enter(void);
void swi_pmu_leave(const struct swi_pmu_guard *guard);

/* Keeps errno, and holds off cancellation, until the function returns. */
#define SWI_PMU_GUARD()                                                                            \
    __attribute__((cleanup(swi_pmu_leave), unused)) const struct swi_pmu_guard guard =             \
        swi_pmu_enter()

#endif
