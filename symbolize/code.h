/* Where code and its unwind tables lie in an address space. */
#ifndef SWI_SYMBOLIZE_CODE_H
#define SWI_SYMBOLIZE_CODE_H

#include "base/util.h"
#include "process/memory.h"

/* Executable addresses of one module. All addresses are run-time ones. */
struct swi_code_region {
    uint64_t start;
    uint64_t end;
    uint64_t eh_frame_hdr; /* 0 if there is none */
    uint64_t eh_frame;     /* given only where there is no header to search; else 0 */
    uint64_t eh_frame_size;
    uint32_t module; /* the provider's id: from 1, below 2^28, one for each load of a module */
    /* All that is loaded from the module's file, code or not; both 0 if unknown. */
    uint64_t image_start;
    uint64_t image_end;
};

struct swi_code_view {
    /* False if pc is not in executable memory. */
    bool (*find)(void *context, uint64_t pc, struct swi_code_region *region);
    void *context;
    struct swi_memory memory; /* reads instructions and unwind tables */
};

#endif
