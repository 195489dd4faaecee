/* The latest things that the program has said it did, in fixed memory. Signal-safe. */
#ifndef SWI_FAULT_BREADCRUMBS_H
#define SWI_FAULT_BREADCRUMBS_H

#include "table/profile.h"

enum { SWI_BREADCRUMBS_KEPT = 64, SWI_BREADCRUMB_MAX = 235 };

/* A longer text is cut. */
void swi_breadcrumb_add(const char *text);

void swi_breadcrumbs_export(struct swi_profile *profile, struct swi_fault_record *record);

/* A forked child keeps them. */
void swi_breadcrumbs_reset_after_fork(void);

#endif
