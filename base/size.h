/* Sizes as people write them. It is inline because the preload library uses it too. */
#ifndef SWI_BASE_SIZE_H
#define SWI_BASE_SIZE_H

#include "base/util.h"

#include <string.h>

/* Reads "4096", "128K", "64M" or "2G", in powers of 1024; "none" gives 0. False for anything else,
 * and for a size below `least`. */
static inline bool swi_parse_size(const char *text, uint64_t least, uint64_t *bytes)
{
    static const char units[] = "KkMmGg";
    const uint64_t most = UINT64_C(1) << 50;
    *bytes = 0;
    if (strcmp(text, "none") == 0)
        return true;
    uint64_t value = 0;
    for (; *text >= '0' && *text <= '9' && value <= most; text++)
        value = 10 * value + (uint64_t)(*text - '0');
    const char *unit = *text ? strchr(units, *text) : NULL;
    unsigned shift = unit ? 10 + 10 * (unsigned)((unit - units) / 2) : 0;
    if (text[unit != NULL] || value > most >> shift || value << shift < least)
        return false;
    *bytes = value << shift;
    return true;
}

#endif
