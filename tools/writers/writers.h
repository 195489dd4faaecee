/* The output formats that only the command has. */
#ifndef SWI_TOOLS_WRITERS_WRITERS_H
#define SWI_TOOLS_WRITERS_WRITERS_H

#include "base/error.h"
#include "base/writer.h"
#include "report/filter.h"

/* Each kind writes the chosen samples, front to back, and returns 0 or a negative errno; write
 * errors stay in `out`. The second kind explains any failure but -ENOMEM in selection->error. */
struct swi_selection;
typedef int swi_format_writer(struct swi_writer *out, const struct swi_profile *profile,
                              const struct swi_filter *filter);
typedef int swi_selection_writer(struct swi_writer *out, struct swi_selection *selection);

swi_format_writer swi_write_text;
swi_format_writer swi_write_short_text; /* with frames in their short style */
swi_format_writer swi_write_sentry;
swi_selection_writer swi_write_json;
swi_selection_writer swi_write_html;
swi_selection_writer swi_write_pprof;
swi_selection_writer swi_write_trace;
swi_selection_writer swi_write_perfdata;
swi_selection_writer swi_write_sqlite;

#endif
