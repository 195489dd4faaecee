/* aarch64 register numbers and its system call instruction. Include base/arch/arch.h instead. */
#ifndef SWI_BASE_ARCH_ARCH_AARCH64_H
#define SWI_BASE_ARCH_ARCH_AARCH64_H

#include <stdint.h>

#define SWI_ARCH_NAME "aarch64"
#define SWI_VDSO_HAS_GETCPU 0

enum {
    SWI_ELF_MACHINE = 183,
    SWI_REG_FP = 29,
    SWI_REG_RA = 30, /* the link register */
    SWI_REG_SP = 31,
    SWI_REG_PC = 32,
    SWI_REG_COUNT = 33,
    SWI_RED_ZONE_BYTES = 0,
};

#ifdef __clang__
#define SWI_LACKS_BUILTIN_JUMP 1 /* __builtin_setjmp and __builtin_longjmp */
#endif

#define SWI_PERF_REGS_MASK UINT64_C(0x1ffffffff)

static inline long swi_syscall6(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

/* "hint 7" is XPACLRI, which CPUs without pointer authentication run as a no-op. */
static inline uint64_t swi_strip_pointer_auth(uint64_t pc)
{
    register uint64_t x30 __asm__("x30") = pc;
    __asm__("hint 7" : "+r"(x30));
    return x30;
}

#endif
