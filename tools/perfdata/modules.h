/* Turns the mappings that frames lie in into the profile's modules, and names those frames that
 * the caller could not name, or would name wrongly. */
#ifndef SWI_TOOLS_PERFDATA_MODULES_H
#define SWI_TOOLS_PERFDATA_MODULES_H

#include "tools/perfdata/machine.h"

/* Finds the mapping's file, and sets its bias and module. */
void swi_resolve_mapping(struct swi_machine *machine, struct swi_recorded_mapping *mapping,
                         int32_t pid);

/* The profile's frame for a pc of a process, or of the kernel if the flags say so. */
uint32_t swi_make_frame(struct swi_machine *machine, struct swi_recorded_process *process,
                        uint64_t pc, uint32_t flags);

/* Once all frames are made. */
void swi_name_recorded_frames(struct swi_machine *machine);

#endif
