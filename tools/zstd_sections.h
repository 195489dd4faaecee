/* Unpacks the sections of an ELF file that are compressed with zstd. libdw before 0.189, and any
 * that is built without zstd, skips them in silence. */
#ifndef SWI_TOOLS_ZSTD_SECTIONS_H
#define SWI_TOOLS_ZSTD_SECTIONS_H

#include "base/error.h"

/* If the 64-bit file open at *fd has such sections, replaces *fd by a copy in memory that has them
 * unpacked. Returns 0 or a negative errno. Thread-safe. */
int swi_unpack_zstd_sections(int *fd, struct swi_error *error);

#endif
