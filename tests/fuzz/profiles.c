/* The targets whose readers fill a profile. */
#include "base/index.h"
#include "report/capture/capture.h"
#include "report/capture/chunk.h"
#include "report/framemap/framemap.h"
#include "tests/fuzz/fuzz.h"
#include "tools/conclusions.h"
#include "tools/logs/log_reader.h"
#include "tools/logs/splitter.h"
#include "tools/merge.h"
#include "tools/perfdata/perfdata.h"

typedef int reader(struct swi_profile *profile, const void *bytes, size_t size,
                   struct swi_error *error);

/* As the command does it. One input in four is merged with itself. */
static bool read_and_write(reader *read, struct swi_cursor input)
{
    struct swi_input copies[2] = {0};
    struct swi_profile merged = {0};
    struct swi_error error = {0};
    uint64_t choice = swi_hash_bytes(input.start, input.size);
    size_t count = choice % 4 ? 1 : 2;
    int result = 0;
    for (size_t i = 0; i < count; i++) {
        REQUIRE(swi_profile_init(&copies[i].profile) == 0);
        result = read(&copies[i].profile, input.start, input.size, &error);
        REQUIRE(result == 0 || (result < 0 && error.text[0]));
    }
    if (result == 0) {
        REQUIRE(swi_merge_inputs(&merged, copies, count) == 0);
        REQUIRE(swi_renew_conclusions(&merged) == 0);
        fuzz_write(&merged, choice / 4);
    }
    swi_profile_deinit(&merged);
    for (size_t i = 0; i < count; i++)
        swi_profile_deinit(&copies[i].profile);
    return result == 0;
}

/* Sets the checksum of each chunk, or no mutation would get past it. */
static void mend_checksums(struct swi_bytes *file)
{
    struct swi_cursor in = swi_cursor(file->at, file->count);
    for (;;) {
        while (swi_take_literal(&in, SWI_CAPTURE_MAGIC))
            swi_take_u32(&in);
        struct swi_chunk_header header;
        size_t offset = in.offset;
        if (!swi_take(&in, sizeof header))
            return;
        memcpy(&header, file->at + offset, sizeof header);
        const void *stored = swi_take(&in, header.stored_size);
        if (in.failed)
            return;
        header.crc = swi_chunk_crc(&header, stored);
        memcpy(file->at + offset, &header, sizeof header);
    }
}

/* A whole capture; or the sections of one chunk, which are given a file around them. */
bool fuzz_capture(struct swi_cursor input)
{
    struct swi_bytes file = {0};
    struct swi_writer out = swi_writer_to_bytes(&file);
    if (!swi_take_literal(&input, SWI_CAPTURE_MAGIC)) {
        uint32_t size = (uint32_t)input.size;
        const uint32_t headers[] = {SWI_CAPTURE_VERSION, SWI_CHUNK_END, size, size, 0};
        swi_put_string(&out, SWI_CAPTURE_MAGIC);
        swi_put(&out, headers, sizeof headers);
    }
    swi_put(&out, input.start, input.size);
    mend_checksums(&file);
    bool accepted = read_and_write(swi_read_capture, swi_cursor(file.at, file.count));
    swi_vec_deinit(&file);
    return accepted;
}

static int read_log(struct swi_profile *profile, const void *bytes, size_t size,
                    struct swi_error *error)
{
    return swi_read_log(profile, swi_cursor(bytes, size), error);
}

static void take_text(void *accepted, struct swi_cursor text, bool is_log)
{
    if (is_log || swi_is_capture(text.start, text.size))
        *(bool *)accepted |= read_and_write(is_log ? read_log : swi_read_capture, text);
}

bool fuzz_faultlog(struct swi_cursor input)
{
    bool accepted = false;
    struct swi_log_splitter splitter = {.sink = take_text, .context = &accepted};
    REQUIRE(swi_split_logs(&splitter, input.start, input.size, true) == 0);
    swi_log_splitter_deinit(&splitter);
    return accepted;
}

bool fuzz_framemap(struct swi_cursor input)
{
    return swi_is_framemap(input.start, input.size) && read_and_write(swi_read_framemap, input);
}

static int read_perfdata(struct swi_profile *profile, const void *bytes, size_t size,
                         struct swi_error *error)
{
    struct swi_perfdata_input input = {.fd = fuzz_file(swi_cursor(bytes, size))};
    REQUIRE(swi_symbolizer_create(NULL, &input.symbolizer) == 0);
    int result = swi_read_perfdata(profile, &input, error);
    swi_symbolizer_destroy(input.symbolizer);
    return result;
}

bool fuzz_perfdata(struct swi_cursor input)
{
    return read_and_write(read_perfdata, input);
}
