/* zlib's CRC-32, which is too little to make hosts load zlib for. Signal-safe. */
#ifndef SWI_BASE_CRC32_H
#define SWI_BASE_CRC32_H

#include "base/util.h"

/* Carries on from `crc`, which is 0 at the start. */
uint32_t swi_crc32(uint32_t crc, const void *bytes, size_t size);

#endif
