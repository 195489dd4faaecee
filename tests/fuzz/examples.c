/* fuzz_examples SEED KIND: writes a small profile of the report tests to stdout, as a "capture", a
 * "faultlog" or a "framemap". Seed 0 is the stored example; the others are random. */
#include "report/capture/capture.h"
#include "report/framemap/framemap.h"
#include "report/text/text.h"
#include "tests/report/profiles.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    struct swi_profile profile;
    uint64_t seed = strtoull(argv[1], NULL, 10);
    new_profile(&profile);
    if (seed)
        add_random(&profile, &seed, 6);
    else
        add_stored_example(&profile);
    char buffer[4096];
    struct swi_writer out = swi_writer_to_fd(STDOUT_FILENO, buffer, sizeof buffer);
    int result;
    if (strcmp(argv[2], "capture") == 0)
        result = swi_write_capture(&out, &profile);
    else if (strcmp(argv[2], "framemap") == 0)
        result = swi_write_framemap(&out, &profile, NULL);
    else
        result = swi_write_health(&out, &profile) || swi_write_embedded_capture(&out, &profile);
    swi_profile_deinit(&profile);
    return result || swi_writer_flush(&out);
}
