/* Turns a perf register dump into DWARF order. */
#include "base/arch/arch.h"

#include <string.h>

void swi_regs_from_perf(struct swi_regs *regs, uint64_t mask, const void *values)
{
    uint8_t position[64];
    uint8_t count = 0;
    for (uint64_t rest = mask; rest; rest &= rest - 1)
        position[__builtin_ctzll(rest)] = count++;

    *regs = (struct swi_regs){0};
    for (unsigned reg = 0; reg < SWI_REG_COUNT; reg++) {
        unsigned bit = swi_perf_reg_numbers[reg];
        if (!((mask >> bit) & 1))
            continue;
        uint64_t value;
        memcpy(&value, (const char *)values + sizeof value * position[bit], sizeof value);
        swi_regs_set(regs, reg, value);
    }
}
