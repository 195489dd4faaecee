/* Reads a thrown C++ object by its run-time type information. Pure. */
#ifndef SWI_FAULT_CRASH_THROWN_OBJECT_H
#define SWI_FAULT_CRASH_THROWN_OBJECT_H

#include "fault/crash/exception.h"

/* Fills in the type, and the message if there is a sound one. `type` is the address of a
 * std::type_info; false if it is not. */
bool swi_read_thrown_object(const struct swi_memory *memory, uint64_t type, uint64_t object,
                            struct swi_exception *exception);

#endif
