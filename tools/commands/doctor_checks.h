/* Real attempts at each thing that stackwatch asks of a host. Each returns 0, or a negative errno
 * with the cause. Call swi_probe_calls() first, so that a seccomp filter cannot kill the caller. */
#ifndef SWI_TOOLS_COMMANDS_DOCTOR_CHECKS_H
#define SWI_TOOLS_COMMANDS_DOCTOR_CHECKS_H

#include "base/error.h"

int swi_try_user_perf(struct swi_error *error);
int swi_try_kernel_perf(struct swi_error *error);
int swi_try_cpu_timer(struct swi_error *error);
int swi_try_blocked_thread(struct swi_error *error);
int swi_try_memory_read(struct swi_error *error);
int swi_try_dump_page(struct swi_error *error);
int swi_try_private_descriptors(struct swi_error *error);
int swi_try_tracepoints(struct swi_error *error);
int swi_try_libunwind(struct swi_error *error);

#endif
