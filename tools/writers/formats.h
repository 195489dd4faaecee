/* The formats that stackwatch report writes. */
#ifndef SWI_TOOLS_WRITERS_FORMATS_H
#define SWI_TOOLS_WRITERS_FORMATS_H

#include "tools/writers/writers.h"

enum swi_format_trait {
    SWI_FORMAT_BINARY = 1,
    SWI_FORMAT_NAMES = 2,        /* it shows functions, and so can show inlined ones */
    SWI_FORMAT_LINES = 4,        /* and their files and lines */
    SWI_FORMAT_EVENTS_APART = 8, /* it never sums unlike events in one graph */
    SWI_FORMAT_AS_PERF = 16,     /* from perf.data it has inlined frames only on request */
    SWI_FORMAT_UNFOLDED = 32,    /* it is data, and keeps an interpreter's own frames */
    SWI_FORMAT_SHARES = 64, /* it shows people shares, which follow perf.data periods by default */
    SWI_FORMAT_FAULT = 128, /* it holds a fault, and cannot do without one */
};

struct swi_output_format {
    const char *name;
    const char *suffix; /* an output file that ends so implies this format */
    unsigned traits;
    swi_format_writer *write; /* one of these two is NULL */
    swi_selection_writer *write_selection;
};

/* NULL if there is none. */
const struct swi_output_format *swi_format_named(const char *name);

/* Text, unless the name of the output (or NULL) says otherwise. */
const struct swi_output_format *swi_format_for_path(const char *path);

/* Returns 0 or a negative errno; write errors stay in `out`. */
int swi_write_format(const struct swi_output_format *format, struct swi_writer *out,
                     const struct swi_profile *profile, const struct swi_filter *filter,
                     struct swi_error *error);

#endif
