/* The frame map of docs/formats.md, which OpenHarmony's tools read too. Signal-safe. */
#ifndef SWI_REPORT_FRAMEMAP_FRAMEMAP_H
#define SWI_REPORT_FRAMEMAP_FRAMEMAP_H

#include "base/error.h"
#include "base/writer.h"
#include "report/filter.h"

enum {
    SWI_FRAMEMAP_VERSION = 1,
    SWI_FRAMEMAP_MAX_SAMPLES = 1 << 27, /* at 20 bytes for each one's time */
};

#define SWI_FRAMEMAP_TRAILER "stackwatch-framemap"

/* Needs no names, but keeps those that there are. Returns 0, -ENOMEM, or -EFBIG for more than
 * SWI_FRAMEMAP_MAX_SAMPLES; write errors stay in `out`. */
int swi_write_framemap(struct swi_writer *out, const struct swi_profile *profile,
                       const struct swi_filter *filter);

/* Whether the bytes hold a frame map, alone or among the lines of a log. */
bool swi_is_framemap(const void *bytes, size_t size);

/* Adds the map to `profile`, with only the names that it holds. An error gives the line and column.
 */
int swi_read_framemap(struct swi_profile *profile, const void *bytes, size_t size,
                      struct swi_error *error);

#endif
