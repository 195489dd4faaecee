/* The target for the readers of a crash's reason. The input is the memory at BASE. It starts with
 * the addresses that the readers start from. */
#include "fault/crash/abort_message.h"
#include "fault/crash/exception.h"
#include "fault/crash/rust_panic.h"
#include "tests/fuzz/fuzz.h"

enum { BASE = 1 << 16 };

struct start {
    uint64_t message; /* as __abort_msg and __glib_assert_msg */
    struct swi_thread_storage thread;
    uint64_t sps[4];
};

static size_t read_input(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct swi_cursor *input = context;
    if (address - BASE >= input->size)
        return 0;
    size = SWI_MIN(size, input->size - (address - BASE));
    memcpy(buffer, input->start + (address - BASE), size);
    return size;
}

static bool is_bounded(const char *text, size_t size)
{
    return strnlen(text, size) < size;
}

static bool check_message(bool found, const char *message)
{
    REQUIRE(is_bounded(message, SWI_MESSAGE_BYTES) && found == (*message != '\0'));
    return found;
}

bool fuzz_reasons(struct swi_cursor input)
{
    const struct swi_memory memory = {read_input, &input};
    struct start start;
    struct swi_exception exception;
    char message[SWI_MESSAGE_BYTES] = "";
    if (!swi_memory_read(&memory, BASE, &start, sizeof start))
        return false;
    bool found = check_message(
        swi_read_rust_panic(&memory, start.sps, SWI_COUNT_OF(start.sps), message), message);
    found |= check_message(swi_read_libc_message(&memory, BASE, message), message);
    REQUIRE(swi_is_plain_text(message) && swi_kind_of_libc_message(message) < SWI_REASON_KINDS);
    found |= check_message(swi_read_glib_message(&memory, BASE, message), message);
    if (!swi_read_exception(&memory, start.thread, &exception))
        return found;
    REQUIRE(*exception.type && is_bounded(exception.type, sizeof exception.type));
    REQUIRE(is_bounded(exception.message, sizeof exception.message));
    return true;
}
