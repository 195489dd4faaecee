/* What every public function shares: the last error, structs that carry their size, and writing
 * to a caller's descriptor. Signal-safe. */
#ifndef SWI_API_PUBLIC_H
#define SWI_API_PUBLIC_H

#include "base/error.h"
#include "base/mailbox.h"
#include "base/writer.h"

/* Keeps the error for sw_last_error() if `result` is negative. Returns `result`. */
int swi_publish(int result, const struct swi_error *error);

/* swi_fail() and swi_publish() in one. */
void swi_set_last_error(const char *format, ...) SWI_PRINTF(1, 2);
#define swi_refuse(code, ...) (swi_set_last_error(__VA_ARGS__), (code))

/* Has the reporter run the job, and publishes a failure of either. Not signal-safe. */
int swi_on_reporter(swi_fallible_job *job, void *argument);

/* Copies in a caller's options, which may be NULL, older or newer than ours. Refuses a newer one
 * that sets what we do not know. */
int swi_read_sized(void *ours, size_t size, const void *theirs, const char *type);

/* Copies a result out, as far as the caller's struct has room; zeroes what we do not know. */
int swi_write_sized(void *theirs, const void *ours, size_t size, const char *type);

typedef int swi_render(struct swi_writer *out, const void *context);

/* Renders a struct swi_bytes as it is. */
swi_render swi_render_bytes;

/* Renders to fd with SIGPIPE held off, and publishes any failure. */
int swi_render_to_fd(int fd, swi_render *render, const void *context);

/* Makes a path absolute, so that it survives the host's chdir. */
int swi_absolute_path(char *buffer, size_t size, const char *path);

#endif
