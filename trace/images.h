/* The ELF files that traced processes have mapped, shared between them and opened on first use.
 * They outlast the process, so its calls can be unwound after it has gone. Only for a thread with
 * detached descriptors. */
#ifndef SWI_TRACE_IMAGES_H
#define SWI_TRACE_IMAGES_H

#include "process/maps.h"
#include "symbolize/elf.h"

struct swi_traced_image {
    struct swi_traced_image *next;
    size_t users;
    uint64_t device;
    uint64_t inode;
    bool tried;
    bool usable; /* the next three are set */
    struct swi_elf elf;
    struct swi_code_region code; /* by address in the ELF file */
    char build_id[SWI_BUILD_ID_HEX_BYTES];
    char path[SWI_PATH_BYTES]; /* "[jit]" for anonymous code */
};

/* Finds or adds the mapping's image in the list, and counts a user. NULL without memory. */
struct swi_traced_image *swi_images_take(struct swi_traced_image **list,
                                         const struct swi_mapping *mapping);
void swi_images_drop(struct swi_traced_image **list, struct swi_traced_image *image);

/* Opens the image unless that has been tried; thread `tid` has it at [start, end).
 * Returns image->usable. */
bool swi_images_open(struct swi_traced_image *image, int tid, uint64_t start, uint64_t end);

#endif
