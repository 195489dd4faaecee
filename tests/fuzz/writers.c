/* What must hold for any profile that a reader accepts. */
#include "report/capture/capture.h"
#include "report/framemap/framemap.h"
#include "tests/fuzz/fuzz.h"
#include "tools/writers/formats.h"

/* Some formats write a record for each count, and a few bytes can hold billions. */
enum { MAX_COUNTS_TO_WRITE = 5000 };

bool fuzz_every_writer;

static void check_tables(const struct swi_profile *profile)
{
    size_t strings = profile->strings.count;
    for (size_t id = 1; id < profile->frames.count; id++) {
        const struct swi_frame *frame = &profile->frames.at[id];
        REQUIRE(frame->module < profile->modules.count);
        REQUIRE(frame->name < strings && frame->file < strings);
    }
    for (size_t id = 1; id < profile->stacks.count; id++) {
        const struct swi_stack *stack = &profile->stacks.at[id];
        REQUIRE(stack->caller < id && stack->frame < profile->frames.count);
        REQUIRE(stack->depth == profile->stacks.at[stack->caller].depth + 1);
    }
}

static uint64_t checked_count(const struct swi_profile *profile)
{
    uint64_t count = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct swi_sample *sample = &profile->samples.at[i];
        REQUIRE(sample->stack && sample->stack < profile->stacks.count);
        REQUIRE(sample->thread < profile->threads.count && sample->event < profile->events.count);
        REQUIRE(sample->syscall < profile->strings.count && sample->state < SWI_STATE_COUNT);
        count += sample->count;
    }
    return count;
}

typedef int reader(struct swi_profile *profile, const void *bytes, size_t size,
                   struct swi_error *error);

static void read_back(reader *read, const struct swi_bytes *bytes, uint64_t count)
{
    struct swi_profile copy;
    struct swi_error error;
    REQUIRE(swi_profile_init(&copy) == 0);
    if (read(&copy, bytes->at, bytes->count, &error))
        fuzz_fail(error.text, __FILE__, __LINE__);
    REQUIRE(checked_count(&copy) == count);
    swi_profile_deinit(&copy);
}

static void check_is_text(const struct swi_bytes *bytes)
{
    REQUIRE(!bytes->count || !memchr(bytes->at, '\033', bytes->count));
    REQUIRE(!bytes->count || !memchr(bytes->at, '\0', bytes->count));
}

static void write_format(const char *name, const struct swi_profile *profile, uint64_t count)
{
    const struct swi_output_format *format = swi_format_named(name);
    struct swi_bytes bytes = {0};
    struct swi_writer out = swi_writer_to_bytes(&bytes);
    struct swi_error error;
    bool has_content = strcmp(name, "sentry") == 0 ? profile->faults.records.count : count;
    if (swi_write_format(format, &out, profile, &(struct swi_filter){0}, &error) && has_content)
        fuzz_fail(error.text, name, 0);
    if (!(format->traits & SWI_FORMAT_BINARY))
        check_is_text(&bytes);
    if (strcmp(name, "framemap") == 0 && count)
        read_back(swi_read_framemap, &bytes, count);
    swi_vec_deinit(&bytes);
}

static void write_capture(const struct swi_profile *profile, uint64_t count)
{
    struct swi_bytes bytes = {0};
    struct swi_writer out = swi_writer_to_bytes(&bytes);
    REQUIRE(swi_write_capture(&out, profile) == 0);
    read_back(swi_read_capture, &bytes, count);
    swi_vec_deinit(&bytes);
}

void fuzz_write(const struct swi_profile *profile, size_t choice)
{
    static const struct {
        const char *name;
        bool by_count;
    } formats[] = {{"text", false},  {"folded", false}, {"framemap", true}, {"json", false},
                   {"html", false},  {"pprof", false},  {"trace", false},   {"perf", true},
                   {"sqlite", true}, {"sentry", false}};
    check_tables(profile);
    uint64_t count = checked_count(profile);
    choice %= SWI_COUNT_OF(formats) + 1;
    if (fuzz_every_writer || choice == SWI_COUNT_OF(formats))
        write_capture(profile, count);
    for (size_t i = 0; i < SWI_COUNT_OF(formats); i++)
        if ((fuzz_every_writer || choice == i) &&
            (!formats[i].by_count || count <= MAX_COUNTS_TO_WRITE))
            write_format(formats[i].name, profile, count);
}
