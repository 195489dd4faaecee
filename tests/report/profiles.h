/* Profiles for the tests of this folder, and ways to compare them. */
#ifndef SWI_TESTS_REPORT_PROFILES_H
#define SWI_TESTS_REPORT_PROFILES_H

#include "report/text/folded.h"
#include "tests/unit.h"

#define PERIOD (10 * SWI_MS)

/* A made-up function's address comes from its name's id, as in the stored samples, or else, if this
 * is set, from its name alone. */
extern bool addresses_follow_names;

void new_profile(struct swi_profile *profile);

uint32_t add_thread(struct swi_profile *profile, int tid, const char *name);

/* `count` samples at 100 Hz, in a stack such as "main;parse;read". Names that start with ~ are
 * inlined. With a syscall they are blocked. Returns the stack. */
uint32_t add_samples(struct swi_profile *profile, uint32_t thread, const char *stack,
                     uint64_t time_ns, uint32_t count, const char *syscall);

/* Adds random entries with hostile names, and samples that refer to them and to older ones. */
void add_random(struct swi_profile *profile, uint64_t *seed, size_t samples);

/* The profile that the files in samples/ hold. */
void add_stored_example(struct swi_profile *profile);

/* Equal in all that a capture keeps, or with `all` false in all that a frame map keeps. */
void assert_same_profile(const struct swi_profile *a, const struct swi_profile *b, bool all);

typedef int profile_writer(struct swi_writer *out, const struct swi_profile *profile,
                           const struct swi_filter *filter);

/* These return bytes with a NUL after them, which last until free_texts(). */
struct swi_bytes written(profile_writer *write, const struct swi_profile *profile,
                         const struct swi_filter *filter);
struct swi_bytes kept(struct swi_bytes bytes);
struct swi_bytes stored_sample(const char *name);
struct swi_bytes with_lines(const char *text, const char *prefix, const char *ending);
struct swi_bytes as_utf16(const char *ascii);
int free_texts(void **state);

uint64_t total_count(const struct swi_profile *profile);
size_t occurrences(const char *text, const char *part);
void assert_contains(const char *text, const char *part);

#endif
