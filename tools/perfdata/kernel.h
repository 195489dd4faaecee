/* Finds the symbols of the kernel that was recorded. */
#ifndef SWI_TOOLS_PERFDATA_KERNEL_H
#define SWI_TOOLS_PERFDATA_KERNEL_H

#include "tools/perfdata/machine.h"

/* Adds them to the kernel's table. Returns NULL, or why there are none. */
const char *swi_load_kernel_symbols(struct swi_recording *recording,
                                    const struct swi_kernel_image *kernel, bool with_modules);

#endif
