/* x86-64 register numbers and its system call instruction. Include base/arch/arch.h instead. */
#ifndef SWI_BASE_ARCH_ARCH_X86_64_H
#define SWI_BASE_ARCH_ARCH_X86_64_H

#include <stdint.h>

#define SWI_ARCH_NAME "x86_64"
#define SWI_VDSO_HAS_GETCPU 1

enum {
    SWI_ELF_MACHINE = 62,
    SWI_REG_FP = 6,
    SWI_REG_SP = 7,
    SWI_REG_PC = 16,
    SWI_REG_RA = 16, /* the return-address column of unwind tables */
    SWI_REG_COUNT = 17,
    SWI_RED_ZONE_BYTES = 128,
};

/* Every general register, since a frame's CFA may be based on any; no flags or segments. */
#define SWI_PERF_REGS_MASK UINT64_C(0xff01ff)

static inline long swi_syscall6(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    long result;
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"(number), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return result;
}

/* Return addresses carry no signature here. */
static inline uint64_t swi_strip_pointer_auth(uint64_t pc)
{
    return pc;
}

#endif
