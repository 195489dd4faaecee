/* fuzz_replay TARGET FILE...: runs files through a target and every writer, without libFuzzer.
 * It prints each file's name, then "accepted" or "refused". */
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool replay(fuzz_target *target, const char *path)
{
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    REQUIRE(fd >= 0 && fstat(fd, &status) == 0);
    size_t size = (size_t)status.st_size;
    void *bytes = malloc(size);
    REQUIRE(bytes && read(fd, bytes, size) == status.st_size);
    close(fd);
    bool accepted = target(swi_cursor(bytes, size));
    free(bytes);
    return accepted;
}

int main(int argc, char **argv)
{
    fuzz_target *target = fuzz_target_named(argv[1]);
    fuzz_every_writer = true;
    setvbuf(stdout, NULL, _IONBF, 0);
    for (int i = 2; i < argc; i++) {
        printf("%s ", argv[i]);
        puts(replay(target, argv[i]) ? "accepted" : "refused");
    }
    return 0;
}
