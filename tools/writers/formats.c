/* The table of output formats. */
#include "tools/writers/formats.h"

#include "report/framemap/framemap.h"
#include "report/text/folded.h"
#include "tools/writers/selection.h"

#include <string.h>

enum { SOURCE = SWI_FORMAT_NAMES | SWI_FORMAT_LINES };

static const struct swi_output_format formats[] = {
    {"text", ".txt", SOURCE | SWI_FORMAT_EVENTS_APART | SWI_FORMAT_SHARES, swi_write_text, NULL},
    {"folded", ".folded", SWI_FORMAT_NAMES | SWI_FORMAT_AS_PERF, swi_write_folded, NULL},
    {"trace", ".trace.json", SWI_FORMAT_NAMES, NULL, swi_write_trace},
    {"json", ".json", SOURCE | SWI_FORMAT_UNFOLDED | SWI_FORMAT_EVENTS_APART, NULL, swi_write_json},
    {"framemap", ".framemap", SWI_FORMAT_UNFOLDED, swi_write_framemap, NULL},
    {"html", ".html", SOURCE | SWI_FORMAT_SHARES, NULL, swi_write_html},
    {"sentry", ".envelope", SOURCE | SWI_FORMAT_FAULT, swi_write_sentry, NULL},
    {"pprof", ".pb.gz", SOURCE | SWI_FORMAT_BINARY, NULL, swi_write_pprof},
    {"perf", ".data", SWI_FORMAT_UNFOLDED | SWI_FORMAT_BINARY | SWI_FORMAT_EVENTS_APART, NULL,
     swi_write_perfdata},
    {"sqlite", ".db", SOURCE | SWI_FORMAT_UNFOLDED | SWI_FORMAT_BINARY | SWI_FORMAT_EVENTS_APART,
     NULL, swi_write_sqlite},
};

const struct swi_output_format *swi_format_named(const char *name)
{
    for (size_t i = 0; i < SWI_COUNT_OF(formats); i++)
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
    return NULL;
}

const struct swi_output_format *swi_format_for_path(const char *path)
{
    for (size_t i = 0; path && i < SWI_COUNT_OF(formats); i++) {
        size_t stem = swi_sub_saturating(strlen(path), strlen(formats[i].suffix));
        if (strcmp(path + stem, formats[i].suffix) == 0)
            return &formats[i];
    }
    return &formats[0];
}

int swi_write_format(const struct swi_output_format *format, struct swi_writer *out,
                     const struct swi_profile *profile, const struct swi_filter *filter,
                     struct swi_error *error)
{
    if (format->traits & SWI_FORMAT_FAULT && !profile->faults.records.count)
        return swi_fail(error, -EINVAL, "the input holds no fault; give a fault log");
    if (format->write_selection)
        return swi_write_selection(format->write_selection, out, profile, filter, error);
    int result = format->write(out, profile, filter);
    return result ? swi_fail(error, result, "%s", swi_strerror(result)) : 0;
}
