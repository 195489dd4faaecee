/* Parses lines of /proc/PID/maps. Pure. */
#ifndef SWI_PROCESS_MAPS_H
#define SWI_PROCESS_MAPS_H

#include "base/cursor.h"

enum { SWI_PATH_BYTES = 4096 };

struct swi_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t device;
    uint64_t inode; /* 0 for anonymous memory */
    bool readable;
    bool executable;
    bool shared;
    bool deleted;
    struct swi_cursor name; /* inside the line, still escaped, without " (deleted)" */
};

bool swi_maps_parse_line(struct swi_cursor line, struct swi_mapping *mapping);

/* The name with its newlines restored, cut to fit. size is not 0. */
void swi_maps_path(const struct swi_mapping *mapping, char *path, size_t size);

/* Whether code there that is not ELF was made at run time: no file on disk lies behind it. */
bool swi_maps_is_anonymous(const char *path);

#endif
