/* Errors that name a cause and a remedy, and need no heap. Signal-safe. */
#ifndef SWI_BASE_ERROR_H
#define SWI_BASE_ERROR_H

#include "base/util.h"

#include <errno.h>

struct swi_error {
    int code; /* a negative errno */
    char text[380];
};

/* Fills *error (which may be NULL) with one line, formatted by swi_print(). */
void swi_error_set(struct swi_error *error, int code, const char *format, ...) SWI_PRINTF(3, 4);

/* return swi_fail(error, -EINVAL, "the rate is %d Hz; give 1 to 200", hz);
 * A macro, so that static analysis sees the code come back. It evaluates `code` twice. */
#define swi_fail(error, code, ...) (swi_error_set(error, code, __VA_ARGS__), (code))

/* Words for an errno of either sign. strerror takes locale locks. */
const char *swi_strerror(int code);

#endif
