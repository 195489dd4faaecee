/* A bounded capture file under random writes, truncations and execs: it keeps to its bound, and
 * reads back as the newest samples in order, without a gap. */
#include "base/clock.h"
#include "report/capture/capture.h"
#include "runtime/capture_file.h"
#include "tests/report/profiles.h"

#include <sys/mman.h>
#include <unistd.h>

enum { BOUND = 8 << 10, WRITES = 1500, SAMPLES_MAX = 60 };

struct recording {
    struct swi_capture_file file;
    struct swi_capture_stream stream;
    struct swi_profile profile;
    uint64_t periods;
    uint64_t seed;
};

static uint64_t below(struct recording *recording, uint64_t limit)
{
    return test_random(&recording->seed) % limit;
}

static size_t size_of(const struct recording *recording)
{
    return (size_t)lseek(recording->file.fd, 0, SEEK_END);
}

static int try_write(struct recording *recording)
{
    bool starts_capture = !recording->stream.state;
    struct swi_bytes chunks = {0};
    struct swi_writer out = swi_writer_to_bytes(&chunks);
    assert_int_equal(swi_capture_append(&recording->stream, &out, &recording->profile), 0);
    int result = swi_capture_file_write(&recording->file, &chunks, starts_capture);
    swi_vec_deinit(&chunks);
    return result;
}

static void write_some(struct recording *recording)
{
    uint32_t thread = add_thread(&recording->profile, 100, "app");
    for (uint64_t left = 1 + below(recording, SAMPLES_MAX); left--;)
        add_samples(&recording->profile, thread, below(recording, 2) ? "main;a" : "main;b",
                    recording->periods++ * PERIOD, 1, NULL);
    int result = try_write(recording);
    if (result == SWI_NEEDS_NEW_CAPTURE) {
        swi_capture_stream_deinit(&recording->stream);
        result = try_write(recording);
    }
    assert_int_equal(result, 0);
    swi_capture_drop_news(&recording->profile);
    if (!below(recording, 5))
        swi_capture_stream_deinit(&recording->stream);
}

static size_t warnings(const struct swi_profile *profile, const char *part)
{
    size_t count = 0;
    for (size_t i = 0; i < profile->notes.count; i++)
        count += strcmp(swi_profile_string(profile, profile->notes.at[i].key), "warning") == 0 &&
                 strstr(swi_profile_string(profile, profile->notes.at[i].value), part);
    return count;
}

/* Returns how many samples the file holds. */
static uint64_t check(struct recording *recording)
{
    char bytes[BOUND];
    struct swi_profile read;
    new_profile(&read);
    assert_in_range(size_of(recording), 1, BOUND);
    size_t size = (size_t)pread(recording->file.fd, bytes, sizeof bytes, 0);
    assert_int_equal(swi_read_capture(&read, bytes, size, NULL), 0);
    uint64_t count = total_count(&read);
    uint64_t next = recording->periods - count;
    for (size_t i = 0; i < read.samples.count; next += read.samples.at[i++].count)
        assert_int_equal(read.samples.at[i].time_ns, next * PERIOD);
    bool is_finished = recording->file.status.flags & SWI_STATUS_FINISHED;
    size_t losses = warnings(&read, "oldest history has gone") + warnings(&read, "was truncated");
    assert_int_equal(losses > 0, count < recording->periods);
    assert_int_equal(warnings(&read, "") - losses, !is_finished);
    swi_profile_deinit(&read);
    return count;
}

static void disturb(struct recording *recording)
{
    struct swi_capture_file *file = &recording->file;
    uint64_t choice = below(recording, 300);
    if (choice == 0)
        assert_int_equal(ftruncate(file->fd, 0), 0);
    if (choice == 1)
        assert_int_equal(ftruncate(file->fd, (off_t)below(recording, size_of(recording))), 0);
    if (choice > 290) {
        *file = (struct swi_capture_file){.fd = file->fd, .is_regular = true};
        swi_capture_file_attach(file, size_of(recording), BOUND);
    }
}

static void the_newest_samples_stay(void **state)
{
    (void)state;
    struct recording recording = {.file = {.fd = memfd_create("capture", 0), .is_regular = true},
                                  .seed = 1};
    uint64_t most = 0;
    new_profile(&recording.profile);
    swi_capture_file_attach(&recording.file, 0, BOUND);
    for (int i = 0; i < WRITES; i++) {
        write_some(&recording);
        recording.file.status.flags ^= below(&recording, 2) * SWI_STATUS_FINISHED;
        assert_int_equal(swi_capture_file_save_status(&recording.file), 0);
        uint64_t count = check(&recording);
        most = SWI_MAX(most, count);
        if (recording.file.status.flags & SWI_STATUS_WRAPPED)
            assert_true(count > most / 4);
        disturb(&recording);
    }
    assert_true(most < recording.periods / 10);
    swi_capture_stream_deinit(&recording.stream);
    swi_profile_deinit(&recording.profile);
    close(recording.file.fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_newest_samples_stay)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
