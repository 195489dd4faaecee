/* What one reading of the maps found: where code lies, whose it is, and where data lies.
 * Signal-safe. */
#ifndef SWI_SYMBOLIZE_LAYOUT_H
#define SWI_SYMBOLIZE_LAYOUT_H

#include "process/process.h"
#include "symbolize/records.h"

struct swi_range {
    uint64_t start;
    uint64_t end;
    uint32_t module;         /* 0 for data */
    uint64_t disputed_until; /* the batch from which samples here are surely this module's */
};

/* In rising order, without overlaps. */
typedef SWI_VEC(struct swi_range) swi_ranges;

struct swi_layout {
    swi_ranges code;
    swi_ranges data; /* readable, not executable */
};

/* The index of the first range that ends after `address`; the count if there is none. */
size_t swi_ranges_search(const swi_ranges *ranges, uint64_t address);

/* The range that holds `address`, or NULL. */
struct swi_range *swi_ranges_find(const swi_ranges *ranges, uint64_t address);

struct swi_layout_reader {
    struct swi_memory memory;
    char exe[SWI_PROC_PATH_BYTES];
    struct swi_module_records records;
    uint64_t scan; /* counts the readings */
    uint32_t jit;  /* the id of all anonymous code, or 0 */
    /* The rest is scratch. */
    struct swi_image_candidates candidates;
    char path[SWI_PATH_BYTES];
    char candidate_path[SWI_PATH_BYTES];
    char line[SWI_PATH_BYTES + 256];
};

/* Replaces *layout with what fd, a maps file, says. Modules that are still where `before` has
 * them are not parsed again. Returns 0 or a negative errno. */
int swi_layout_read(struct swi_layout_reader *reader, int fd, const struct swi_layout *before,
                    struct swi_layout *layout);

#endif
