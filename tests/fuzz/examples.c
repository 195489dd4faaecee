/* fuzz_examples SEED KIND: writes a small profile of the report tests to stdout, as a "capture", a
 * "faultlog" or a "framemap". Seed 0 is the stored example; the others are random, and have faults.
 */
#include "base/index.h"
#include "report/capture/capture.h"
#include "report/framemap/framemap.h"
#include "report/text/text.h"
#include "table/fault_schema.h"
#include "tests/report/profiles.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static uint64_t below(uint64_t *seed, uint64_t limit)
{
    *seed = swi_hash_mix(*seed, 1);
    return (*seed >> 32) % limit;
}

/* Numbers are small, so that pids and tids meet and make chains. */
static void add_random_row(struct swi_profile *profile, const struct swi_row_schema *schema,
                           struct swi_rows *span, uint64_t *seed)
{
    const uint64_t limits[] = {[SWI_FIELD_NUMBER] = 4,
                               [SWI_FIELD_SIGNED] = 2,
                               [SWI_FIELD_STRING] = profile->strings.count,
                               [SWI_FIELD_STACK] = profile->stacks.count,
                               [SWI_FIELD_THREAD] = profile->threads.count};
    void *row = swi_row_push(&profile->faults, schema, span);
    for (const struct swi_field *field = schema->fields;
         field < schema->fields + schema->field_count; field++)
        swi_field_set(field, row, below(seed, field->limit ? field->limit : limits[field->type]));
    for (size_t i = 0; i < schema->span_count; i++)
        for (uint64_t rows = 1 + below(seed, 3); rows; rows--)
            add_random_row(profile, schema->spans[i].rows, swi_rows_of(&schema->spans[i], row),
                           seed);
}

static void add_random_faults(struct swi_profile *profile, uint64_t *seed)
{
    for (size_t i = 0; i < 2; i++) {
        add_random_row(profile, &swi_record_schema, &(struct swi_rows){0}, seed);
        profile->faults.records.at[i].stated_verdict = 0;
        profile->faults.records.at[i].stated_signature = 0;
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    struct swi_profile profile;
    uint64_t seed = strtoull(argv[1], NULL, 10);
    new_profile(&profile);
    if (seed) {
        add_random(&profile, &seed, 6);
        add_random_faults(&profile, &seed);
    } else {
        add_stored_example(&profile);
    }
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
