/* Finds captures among the lines of a log. Signal-safe. */
#ifndef SWI_REPORT_CAPTURE_EMBEDDED_H
#define SWI_REPORT_CAPTURE_EMBEDDED_H

#include "base/cursor.h"
#include "base/writer.h"

#define SWI_EMBEDDED_BEGIN "-----BEGIN STACKWATCH CAPTURE-----"
#define SWI_EMBEDDED_END "-----END STACKWATCH CAPTURE-----"

/* Decodes the next embedded capture to `out`. False if there is no more. */
bool swi_take_embedded(struct swi_cursor *text, struct swi_writer *out);

#endif
