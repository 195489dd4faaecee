/* The kernel copies a stack for a perf sample without taking page faults, so the copy ends at the
 * first page that is not in memory, such as one inside a local buffer that was never written. A
 * read by us maps the kernel's shared page of zeros there, which uses no memory, and later copies
 * go past it. */
#ifndef SWI_SAMPLER_STACK_PAGES_H
#define SWI_SAMPLER_STACK_PAGES_H

#include "unwind/unwind.h"

/* For a perf sample whose walk ran off its copy, which was to be `copy_bytes` long. If the kernel
 * stopped early at a page that can be read, brings in the pages from there on, and returns true. */
bool swi_fill_absent_pages(const struct swi_memory *memory, const struct swi_snapshot *snapshot,
                           size_t copy_bytes);

/* Brings in the outermost part of the stack of one of our threads, ahead of its first sample. */
void swi_fill_stack_top(int tid);

#endif
