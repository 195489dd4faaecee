/* The bounded store of module records, which gives them their ids. Signal-safe. */
#ifndef SWI_SYMBOLIZE_RECORDS_H
#define SWI_SYMBOLIZE_RECORDS_H

#include "base/vec.h"
#include "symbolize/image.h"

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
};

void swi_records_deinit(struct swi_module_records *records);

/* NULL for an id that has given way, or for 0. */
struct swi_module_record *swi_records_get(const struct swi_module_records *records, uint32_t id);

/* The record of this image at this address, made if need be. NULL when memory runs out, or when
 * none can give way: all were seen by `scan` or are loaded. Moves the other records. */
struct swi_module_record *swi_records_intern(struct swi_module_records *records,
                                             const struct swi_image *image, const char *path,
                                             uint64_t scan);

#endif
