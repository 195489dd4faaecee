/* Stores and reads fault records by their schema. Each row says how many fields and lists it has,
 * so a reader steps over those that a later version has added. */
#include "report/capture/faults.h"

#include "table/fault_schema.h"

enum { NESTING_MAX = 8 };

static void put_row(struct swi_writer *out, const struct swi_faults *faults,
                    const struct swi_row_schema *schema, const void *row)
{
    swi_put_uleb(out, schema->field_count);
    for (size_t i = 0; i < schema->field_count; i++) {
        uint64_t value = swi_field_get(&schema->fields[i], row);
        swi_put_uleb(out, schema->fields[i].type == SWI_FIELD_SIGNED ? swi_zigzag(value) : value);
    }
    swi_put_uleb(out, schema->span_count);
    for (size_t i = 0; i < schema->span_count; i++) {
        const struct swi_row_schema *rows = schema->spans[i].rows;
        struct swi_rows span = *swi_rows_of(&schema->spans[i], row);
        swi_put_uleb(out, span.count);
        for (size_t at = 0; at < span.count; at++)
            put_row(out, faults, rows, swi_row_at(faults, rows, span.first + at));
    }
}

void swi_put_fault(struct swi_writer *out, const struct swi_faults *faults,
                   const struct swi_fault_record *record)
{
    put_row(out, faults, &swi_record_schema, record);
}

static uint64_t decode(const struct swi_decoder *decoder, struct swi_cursor *in,
                       enum swi_field_type type, uint64_t stored)
{
    switch (type) {
    case SWI_FIELD_SIGNED:
        return swi_unzigzag(stored);
    case SWI_FIELD_STRING:
        return swi_look_up_id(in, &decoder->strings, stored);
    case SWI_FIELD_STACK:
        return swi_look_up_id(in, &decoder->stacks, stored);
    case SWI_FIELD_THREAD:
        return swi_look_up_id(in, &decoder->threads, stored);
    default:
        return stored;
    }
}

static bool can_go_on(const struct swi_decoder *decoder, const struct swi_cursor *in)
{
    return !in->failed && decoder->entries_left && !decoder->profile->out_of_memory;
}

/* With no schema, it steps over the row. */
static void take_row(struct swi_decoder *decoder, struct swi_cursor *in,
                     const struct swi_row_schema *schema, struct swi_rows *span, unsigned depth)
{
    void *row = schema ? swi_row_push(&decoder->profile->faults, schema, span) : NULL;
    decoder->profile->out_of_memory |= schema && !row;
    decoder->entries_left = swi_sub_saturating(decoder->entries_left, 1);
    in->failed |= depth > NESTING_MAX;
    for (uint64_t i = 0, count = swi_take_uleb(in); i < count && !in->failed; i++) {
        uint64_t stored = swi_take_uleb(in);
        const struct swi_field *field = row && i < schema->field_count ? &schema->fields[i] : NULL;
        if (field)
            swi_field_set(field, row, decode(decoder, in, field->type, stored));
    }
    for (uint64_t i = 0, count = swi_take_uleb(in); i < count && !in->failed; i++) {
        const struct swi_rows_field *list =
            row && i < schema->span_count ? &schema->spans[i] : NULL;
        for (uint64_t rows = swi_take_uleb(in); rows && can_go_on(decoder, in); rows--)
            take_row(decoder, in, list ? list->rows : NULL, list ? swi_rows_of(list, row) : NULL,
                     depth + 1);
    }
}

void swi_take_fault(struct swi_decoder *decoder, struct swi_cursor *in)
{
    struct swi_faults *faults = &decoder->profile->faults;
    struct swi_rows taken = {0};
    take_row(decoder, in, &swi_record_schema, &taken, 0);
    if (can_go_on(decoder, in))
        faults->records.at[taken.first].at_ns += decoder->time_shift;
    else
        faults->records.count -= taken.count;
}
