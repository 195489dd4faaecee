/* What the runtime needs of the lperf layer. */
#ifndef SWI_API_LPERF_STATE_H
#define SWI_API_LPERF_STATE_H

/* For a forked child: the parent's samples and its Start are not the child's. */
void swi_lperf_reset_after_fork(void);

#endif
