/* The table of output formats, with the library's own writers fitted to it. */
#include "tools/writers/formats.h"

#include "report/framemap/framemap.h"
#include "report/text/folded.h"

#include <string.h>

static int explain(int result, struct swi_error *error)
{
    return result ? swi_fail(error, result, "%s", swi_strerror(result)) : 0;
}

static int write_folded(struct swi_writer *out, const struct swi_profile *profile,
                        const struct swi_filter *filter, struct swi_error *error)
{
    return explain(swi_write_folded(out, profile, filter), error);
}

static int write_framemap(struct swi_writer *out, const struct swi_profile *profile,
                          const struct swi_filter *filter, struct swi_error *error)
{
    return explain(swi_write_framemap(out, profile, filter), error);
}

enum { SOURCE = SWI_FORMAT_NAMES | SWI_FORMAT_LINES };

static const struct swi_output_format formats[] = {
    {"text", ".txt", SOURCE | SWI_FORMAT_EVENTS_APART | SWI_FORMAT_SHARES, swi_write_text},
    {"folded", ".folded", SWI_FORMAT_NAMES | SWI_FORMAT_AS_PERF, write_folded},
    {"trace", ".trace.json", SWI_FORMAT_NAMES, swi_write_trace},
    {"json", ".json", SOURCE | SWI_FORMAT_UNFOLDED | SWI_FORMAT_EVENTS_APART, swi_write_json},
    {"framemap", ".framemap", SWI_FORMAT_UNFOLDED, write_framemap},
    {"html", ".html", SOURCE | SWI_FORMAT_SHARES, swi_write_html},
    {"sentry", ".envelope", SOURCE, swi_write_sentry},
    {"pprof", ".pb.gz", SOURCE | SWI_FORMAT_BINARY, swi_write_pprof},
    {"perf", ".data", SWI_FORMAT_UNFOLDED | SWI_FORMAT_BINARY | SWI_FORMAT_EVENTS_APART,
     swi_write_perfdata},
    {"sqlite", ".db", SOURCE | SWI_FORMAT_UNFOLDED | SWI_FORMAT_BINARY | SWI_FORMAT_EVENTS_APART,
     swi_write_sqlite},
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
