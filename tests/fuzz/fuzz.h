/* The fuzz targets, and what they share. A target aborts when it finds a fault. */
#ifndef SWI_TESTS_FUZZ_FUZZ_H
#define SWI_TESTS_FUZZ_FUZZ_H

#include "base/cursor.h"
#include "base/error.h"
#include "table/profile.h"

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))

_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

/* Returns whether the input was accepted, so that a seed which has gone stale is noticed. */
typedef bool fuzz_target(struct swi_cursor input);

fuzz_target fuzz_capture, fuzz_elf, fuzz_faultlog, fuzz_framemap, fuzz_perfdata, fuzz_reasons,
    fuzz_python, fuzz_records, fuzz_text, fuzz_unwind;

/* Exits if there is none. */
fuzz_target *fuzz_target_named(const char *name);

/* A file in memory that holds these bytes, read from its start. Valid until the next call. */
int fuzz_file(struct swi_cursor bytes);

/* Reads every byte, so that ASan checks them. */
void fuzz_touch(const void *bytes, size_t size);

/* Checks the model's invariants and puts the profile through the writer that `choice` picks,
 * or all of them if fuzz_every_writer is set. */
void fuzz_write(const struct swi_profile *profile, size_t choice);
extern bool fuzz_every_writer;

#endif
