/* Fault records as the entries of a capture's section. Signal-safe. */
#ifndef SWI_REPORT_CAPTURE_FAULTS_H
#define SWI_REPORT_CAPTURE_FAULTS_H

#include "base/writer.h"
#include "report/capture/sections.h"

void swi_put_fault(struct swi_writer *out, const struct swi_faults *faults,
                   const struct swi_fault_record *record);

/* Adds one record to the decoder's profile, whole or not at all. */
void swi_take_fault(struct swi_decoder *decoder, struct swi_cursor *in);

#endif
