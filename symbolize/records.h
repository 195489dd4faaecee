/* The bounded store of module records, which gives them their ids. Signal-safe. */
#ifndef SWI_SYMBOLIZE_RECORDS_H
#define SWI_SYMBOLIZE_RECORDS_H

#include "base/vec.h"
#include "symbolize/image.h"

enum {
    SWI_MODULES_REMEMBERED = 4096, /* past this many, records of unloaded modules give way */
    SWI_MAX_MODULES = 1 << 16,     /* more than the kernel's default limit on mappings */
};

struct swi_module_record {
    struct swi_image image;
    uint64_t seen; /* the last scan that found it */
    size_t path_at;
    bool watched; /* find() has handed it out since it was loaded */
};

/* A zeroed one is empty. */
struct swi_module_records {
    SWI_VEC(struct swi_module_record) all;
    struct swi_bytes paths;
    /* These two keep a first scan of very many modules linear. */
    uint64_t highest_start;
    uint64_t full_in_scan; /* the last scan in which no record could give way */
};

void swi_records_deinit(struct swi_module_records *records);

/* NULL for an id that has given way, or for 0. */
struct swi_module_record *swi_records_get(const struct swi_module_records *records, uint32_t id);

/* The record of this image at this address, made if need be. NULL when memory runs out, or
 * at SWI_MAX_MODULES. Records that are loaded, or that `scan` has seen, do not give way. Moves the
 * other records. */
struct swi_module_record *swi_records_intern(struct swi_module_records *records,
                                             const struct swi_image *image, const char *path,
                                             uint64_t scan);

#endif
