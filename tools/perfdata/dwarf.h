/* Unwinds the stack copies of DWARF-mode samples, over the binaries that are at hand. */
#ifndef SWI_TOOLS_PERFDATA_DWARF_H
#define SWI_TOOLS_PERFDATA_DWARF_H

#include "tools/perfdata/modules.h"
#include "unwind/unwind.h"

/* An unwinder caches rules by pc, so each serves one version of one process at a time. */
enum { SWI_DWARF_UNWINDERS = 32 };

struct swi_dwarf_slot {
    struct swi_unwinder *unwinder;
    uint64_t version;
    uint64_t last_use;
};

struct swi_dwarf {
    struct swi_machine *machine;
    struct swi_recorded_process *process; /* being unwound */
    uint64_t uses;
    unsigned warnings;
    struct swi_dwarf_slot slots[SWI_DWARF_UNWINDERS];
};

void swi_dwarf_deinit(struct swi_dwarf *dwarf);

/* The user frames of a sample with registers. Where it cannot unwind, it warns and gives the pc
 * alone, or nothing. `capacity` is at least 1. */
struct swi_unwind_result swi_dwarf_unwind(struct swi_dwarf *dwarf,
                                          struct swi_recorded_process *process,
                                          const struct swi_perf_sample *sample, uint64_t regs_mask,
                                          struct swi_raw_frame *frames, size_t capacity);

#endif
