/* The short timeline of a fault log. Signal-safe. */
#ifndef SWI_WATCH_LEAD_UP_H
#define SWI_WATCH_LEAD_UP_H

#include "base/writer.h"
#include "watch/evidence.h"

/* What the fault's thread mostly did in each slice of the last seconds, a line for each change. */
void swi_write_lead_up(struct swi_writer *out, const struct swi_evidence *evidence);

#endif
