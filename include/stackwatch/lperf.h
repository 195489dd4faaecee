/* One-shot sampling, shaped like OpenHarmony's lperf: sample some threads for a while, then take
 * their stacks as a frame map to attach to a fault log.
 *
 * Calls that return int give 0, or -1 with errno set; sw_last_error() then has the cause and the
 * remedy. All are thread-safe, and none is for a signal handler. <stackwatch/stackwatch.h> has
 * continuous sampling without the limits below, and turns a frame map into named stacks. */
#ifndef STACKWATCH_LPERF_H
#define STACKWATCH_LPERF_H

#include <stackwatch/stackwatch.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Does all that needs the program's locks. Optional: the first Start does it otherwise. Call it
 * early, and Start and Write then work while another thread holds the malloc or loader lock. */
int PrepareProcessSampling(void);

/* Samples the threads, running or blocked, and returns after duration_ms. Samples add up over
 * several Starts, to at most about a million.
 *   EINVAL   pid is not 0 or this process; there are not 1 to 10 tids, all above 0; freq_hz is not
 *            1 to 200; or duration_ms is not 1 to 10,000
 *   ESRCH    a tid is not a live thread of this process
 *   EBUSY    another Start is under way
 *   ENOSPC   the samples kept are at their limit; Finish first */
int StartProcessSampling(int pid, const int *tids, size_t tid_count, int freq_hz, int duration_ms);

/* Gives the samples so far as a NUL-terminated frame map, which the caller releases with free().
 * *size leaves out the NUL. Calls malloc. ENODATA if there are no samples. */
int CollectSampleStack(char **data, size_t *size);

/* Writes the same to fd, without malloc. Never raises SIGPIPE. */
int WriteSampleStack(int fd);

/* Gives one thread's samples so far as text with names: its call tree, a frame a line, each led by
 * its indent and its count. The caller releases *text with free(). `size` may be NULL. Calls
 * malloc. ENODATA if that thread has no samples. */
int CollectSampleStackByTid(int tid, char **text, size_t *size);

/* Like CollectSampleStackByTid(), but gives only the thread's most sampled stack. */
int CollectHeaviestStackByTid(int tid, char **text, size_t *size);

/* Drops the samples. Always safe; a Start under way goes on. */
void FinishProcessSampling(void);

#ifdef __cplusplus
}
#endif

#endif
