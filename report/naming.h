/* Gives a profile's frames their names. Signal-safe on the terms of symbolize/symbols.h. */
#ifndef SWI_REPORT_NAMING_H
#define SWI_REPORT_NAMING_H

#include "symbolize/symbols.h"
#include "table/profile.h"

/* Its strings are the profile's, and move when one is added. */
struct swi_symbols_module swi_symbols_module_of(const struct swi_profile *profile,
                                                const struct swi_module *module);

/* Names the frames that have no name yet, and notes on each module why it
 * has none. `memory` is the process that the profile came from if it still runs, else NULL.
 * Returns 0 or -ENOMEM. */
int swi_name_frames(struct swi_profile *profile, struct swi_symbolizer *symbolizer,
                    const struct swi_memory *memory);

/* What a frame has no room for. All is 0 where unknown. */
struct swi_frame_detail {
    uint32_t mangled;    /* string: the name as the file has it */
    uint32_t size;       /* of the function */
    uint32_t first_line; /* where the function is declared; from DWARF alone */
};

/* As swi_name_frames(), and fills in details[frame]. */
int swi_name_frames_in_detail(struct swi_profile *profile, struct swi_symbolizer *symbolizer,
                              struct swi_frame_detail *details);

/* The functions that were last found for one profile. Zeroed at first. */
struct swi_known_functions {
    size_t added;
    struct swi_known_function {
        uint64_t start;
        uint32_t size;
        uint32_t module;
        uint32_t name;
    } latest[512];
};

/* The same from id `first_frame` on, for a profile that grows. Most new frames lie in known
 * functions, and need no file. */
int swi_name_new_frames(struct swi_profile *profile, uint32_t first_frame,
                        struct swi_symbolizer *symbolizer, const struct swi_memory *memory,
                        struct swi_known_functions *known);

#endif
