/* Turns the mappings that frames lie in into the profile's modules, and names those frames that
 * the caller could not name, or would name wrongly. */
#ifndef SWI_TOOLS_PERFDATA_MODULES_H
#define SWI_TOOLS_PERFDATA_MODULES_H

#include "tools/perfdata/machine.h"

struct swi_module_origin {
    uint32_t binary;
    bool exact; /* as in its mapping */
};

struct swi_module_maker {
    struct swi_machine *machine;
    SWI_VEC(struct swi_module_origin) origins; /* by module id */
    uint32_t kernel_module;
};

/* Finds the mapping's file, and sets its bias and module. */
void swi_resolve_mapping(struct swi_module_maker *maker, struct swi_recorded_mapping *mapping,
                         int32_t pid);

/* The profile's frame for a pc of a process, or of the kernel if the flags say so. */
uint32_t swi_make_frame(struct swi_module_maker *maker, struct swi_recorded_process *process,
                        uint64_t pc, uint32_t flags);

/* Once all frames are made. */
void swi_name_recorded_frames(struct swi_module_maker *maker);

#endif
