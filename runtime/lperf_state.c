/* What <stackwatch/lperf.h> keeps between its calls. */
#include "runtime/lperf_state.h"

struct swi_lperf_state swi_lperf;

void swi_lperf_reset_after_fork(void)
{
    swi_lperf = (struct swi_lperf_state){0};
}
