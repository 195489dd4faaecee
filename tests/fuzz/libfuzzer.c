/* libFuzzer's way in to the target that FUZZ_TARGET names. */
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static fuzz_target *target;
    if (!target)
        target = fuzz_target_named(getenv("FUZZ_TARGET"));
    target(swi_cursor(data, size));
    return 0;
}
