/* What differs between CPU architectures: registers and the raw system call. */
#ifndef SWI_BASE_ARCH_ARCH_H
#define SWI_BASE_ARCH_ARCH_H

#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)
#include "base/arch/arch_x86_64.h"
#elif defined(__aarch64__)
#include "base/arch/arch_aarch64.h"
#else
#error "stackwatch supports x86-64 and aarch64; docs/architecture.md has a porting checklist"
#endif

/* Registers by DWARF number. Bit n of `known` says that value[n] is real. */
struct swi_regs {
    uint64_t value[SWI_REG_COUNT];
    uint64_t known;
};

static inline void swi_regs_set(struct swi_regs *regs, unsigned reg, uint64_t value)
{
    regs->value[reg] = value;
    regs->known |= UINT64_C(1) << reg;
}

static inline bool swi_regs_has(const struct swi_regs *regs, unsigned reg)
{
    return (regs->known >> reg) & 1;
}

/* Reads the third argument of an SA_SIGINFO handler. */
void swi_regs_from_ucontext(struct swi_regs *regs, const void *ucontext);

/* Reads a perf register dump: one u64, perhaps unaligned, for each bit of mask. */
void swi_regs_from_perf(struct swi_regs *regs, uint64_t mask, const void *values);

const char *swi_reg_name(unsigned reg);

/* perf's number for each DWARF register. */
extern const uint8_t swi_perf_reg_numbers[SWI_REG_COUNT];

#endif
