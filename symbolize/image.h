/* Works out which ELF image an executable mapping belongs to, from memory. Signal-safe. */
#ifndef SWI_SYMBOLIZE_IMAGE_H
#define SWI_SYMBOLIZE_IMAGE_H

#include "process/maps.h"
#include "symbolize/modules.h"

enum { SWI_FINGERPRINT_BYTES = 24, SWI_IMAGE_CANDIDATES = 8 };

/* Bytes of memory that change when another module takes this one's place. */
struct swi_fingerprint {
    uint64_t address;
    uint8_t size; /* 0 if there are none */
    uint8_t bytes[SWI_FINGERPRINT_BYTES];
};

struct swi_image {
    struct swi_loaded_module module;
    struct swi_fingerprint fingerprint;
    uint64_t device;
    uint64_t inode;
    bool whole; /* its headers were read, and it was not caught half loaded */
};

/* The latest readable mappings of one file: any of them may start with its ELF header. */
struct swi_image_candidates {
    uint64_t device;
    uint64_t inode;
    uint64_t end; /* of the last one */
    size_t count;
    struct {
        uint64_t start;
        uint64_t offset;
    } at[SWI_IMAGE_CANDIDATES];
};

/* Give it every mapping in turn. */
void swi_image_note_mapping(struct swi_image_candidates *candidates,
                            const struct swi_mapping *mapping);

/* Fills in all but the path and the id. False if the mapping is no part of an ELF image, which
 * is then described as plain bytes of a file. `exe` is the process's link to its executable. */
bool swi_image_identify(const struct swi_memory *memory, const char *exe,
                        const struct swi_image_candidates *candidates,
                        const struct swi_mapping *mapping, struct swi_image *image);

/* The same for an image whose start, at `header`, has been moved to anonymous memory. `rest` is the
 * first mapping that is still of its file. */
bool swi_image_identify_moved(const struct swi_memory *memory, const char *exe, uint64_t header,
                              const struct swi_mapping *rest, struct swi_image *image);

bool swi_image_in_place(const struct swi_memory *memory, const struct swi_image *image);

#endif
