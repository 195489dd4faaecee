/* Chooses where a chain goes on when a wait leads to whole processes. Pure. */
#ifndef SWI_FAULT_ANALYSIS_HOLDER_ORDER_H
#define SWI_FAULT_ANALYSIS_HOLDER_ORDER_H

#include "table/profile.h"

/* Gives each holder that is a whole process the tid of its most telling thread, and puts the most
 * telling holder of each wait first. The threads of one process follow each other in `threads`. */
void swi_order_holders(struct swi_profile *profile, struct swi_rows threads);

#endif
