/* The list of targets, and their helpers. */
#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void fuzz_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

fuzz_target *fuzz_target_named(const char *name)
{
    static const struct {
        const char *name;
        fuzz_target *run;
    } targets[] = {
        {"capture", fuzz_capture},   {"elf", fuzz_elf},           {"faultlog", fuzz_faultlog},
        {"framemap", fuzz_framemap}, {"perfdata", fuzz_perfdata}, {"python", fuzz_python},
        {"records", fuzz_records},   {"reasons", fuzz_reasons},   {"text", fuzz_text},
        {"unwind", fuzz_unwind},
    };
    for (size_t i = 0; name && i < SWI_COUNT_OF(targets); i++)
        if (strcmp(targets[i].name, name) == 0)
            return targets[i].run;
    fprintf(stderr, "there is no fuzz target '%s'\n", name ? name : "");
    exit(2);
}

int fuzz_file(struct swi_cursor bytes)
{
    static int fd = -1;
    if (fd < 0)
        fd = memfd_create("input", MFD_CLOEXEC);
    REQUIRE(fd >= 0 && ftruncate(fd, (off_t)bytes.size) == 0 && lseek(fd, 0, SEEK_SET) == 0);
    REQUIRE(!bytes.size || pwrite(fd, bytes.start, bytes.size, 0) == (ssize_t)bytes.size);
    return fd;
}

void fuzz_touch(const void *bytes, size_t size)
{
    static char copy[4096];
    for (size_t at = 0; at < size; at += sizeof copy) {
        memcpy(copy, (const char *)bytes + at, SWI_MIN(size - at, sizeof copy));
        __asm__ volatile("" : : "r"(copy) : "memory");
    }
}
