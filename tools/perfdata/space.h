/* The mappings of one address space at one time. A zeroed one is empty. */
#ifndef SWI_TOOLS_PERFDATA_SPACE_H
#define SWI_TOOLS_PERFDATA_SPACE_H

#include "base/util.h"

struct swi_recorded_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    uint32_t binary; /* 0 for a hole, which only takes the place of what was there */
    bool absolute;   /* generated code, whose symbols have run-time addresses */
    /* Set when a frame first lies in it: */
    bool exact; /* `bias` gives addresses in the ELF file, not just offsets */
    uint32_t module;
    uint64_t bias;
};

struct swi_space {
    struct swi_recorded_mapping *at; /* sorted and apart */
    uint32_t count;
    uint32_t capacity;
    uint32_t last_found;
};

/* The index of the first mapping that ends after the address; `count` if none does. */
uint32_t swi_space_next(const struct swi_space *space, uint64_t address);

/* NULL if nothing is mapped there. Valid until the space changes. */
struct swi_recorded_mapping *swi_space_find(struct swi_space *space, uint64_t address);

/* Cuts away what the mapping covers, as mmap does. Returns 1 if there was any, 0, or -ENOMEM. */
int swi_space_map(struct swi_space *space, const struct swi_recorded_mapping *mapping);

/* Fills an empty space, as fork does. False when memory runs out. */
bool swi_space_copy(struct swi_space *to, const struct swi_space *from);

void swi_space_deinit(struct swi_space *space);

#endif
