/* Small macros that every folder uses. */
#ifndef SWI_BASE_UTIL_H
#define SWI_BASE_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* These evaluate their arguments twice. */
#define SWI_MIN(a, b) ((a) < (b) ? (a) : (b))
#define SWI_MAX(a, b) ((a) > (b) ? (a) : (b))

#define SWI_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define SWI_PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define SWI_EXPORT __attribute__((visibility("default")))

/* Durations in nanoseconds. */
#define SWI_US UINT64_C(1000)
#define SWI_MS UINT64_C(1000000)
#define SWI_SECOND UINT64_C(1000000000)
#define SWI_NEVER UINT64_MAX

/* a - b, or 0 where b is the larger. */
static inline uint64_t swi_sub_saturating(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static inline bool swi_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* What follows the last slash. libc's basename() may write to the path, and musl has no other. */
static inline const char *swi_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* __builtin_popcountll is a call into libgcc on baseline x86-64. */
static inline size_t swi_count_bits(uint64_t bits)
{
    size_t count = 0;
    for (; bits; bits &= bits - 1)
        count++;
    return count;
}

#endif
