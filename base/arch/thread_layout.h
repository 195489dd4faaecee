/* Where the kernel puts a signal's facts on a thread's stack, and libc a thread's own data. */
#ifndef SWI_BASE_ARCH_THREAD_LAYOUT_H
#define SWI_BASE_ARCH_THREAD_LAYOUT_H

#include <stdint.h>

/* The signal's offsets are from the sp with which its handler returns. SWI_DTV_OFFSET is from the
 * thread pointer, to the pointer to the thread's "dynamic thread vector". */
#if defined(__x86_64__)
enum { SWI_SIGNAL_CONTEXT_OFFSET = 0, SWI_SIGNAL_INFO_OFFSET = 304, SWI_DTV_OFFSET = 8 };

static inline uint64_t swi_thread_pointer(void)
{
    uint64_t pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}
#else
enum { SWI_SIGNAL_INFO_OFFSET = 0, SWI_SIGNAL_CONTEXT_OFFSET = 128 };
#ifdef __GLIBC__
enum { SWI_DTV_OFFSET = 0 };
#else
enum { SWI_DTV_OFFSET = -8 };
#endif

static inline uint64_t swi_thread_pointer(void)
{
    return (uintptr_t)__builtin_thread_pointer();
}
#endif

#endif
