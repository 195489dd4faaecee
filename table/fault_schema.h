/* Describes the rows of a fault record, so that one piece of code can store, read or copy them all.
 * Signal-safe. */
#ifndef SWI_TABLE_FAULT_SCHEMA_H
#define SWI_TABLE_FAULT_SCHEMA_H

#include "table/fault_record.h"

enum swi_field_type {
    SWI_FIELD_NUMBER,
    SWI_FIELD_SIGNED,
    SWI_FIELD_STRING, /* these three are ids in the profile */
    SWI_FIELD_STACK,
    SWI_FIELD_THREAD,
};

struct swi_field {
    uint16_t offset;
    uint8_t size;
    uint8_t type;  /* swi_field_type */
    uint8_t limit; /* an enum's or a bool's values lie below this; else 0 */
};

/* A field that is a swi_rows. */
struct swi_rows_field {
    size_t offset;
    const struct swi_row_schema *rows;
};

struct swi_row_schema {
    size_t row_size;
    size_t list_offset; /* in struct swi_faults */
    const struct swi_field *fields;
    size_t field_count;
    const struct swi_rows_field *spans;
    size_t span_count;
};

extern const struct swi_row_schema swi_record_schema;

/* A signed field is extended to 64 bits. */
uint64_t swi_field_get(const struct swi_field *field, const void *row);
void swi_field_set(const struct swi_field *field, void *row, uint64_t value);

static inline struct swi_rows *swi_rows_of(const struct swi_rows_field *field, const void *row)
{
    return (struct swi_rows *)((const char *)row + field->offset);
}

void *swi_row_at(const struct swi_faults *faults, const struct swi_row_schema *schema,
                 size_t index);

/* swi_rows_push() for the schema's list. */
void *swi_row_push(struct swi_faults *faults, const struct swi_row_schema *schema,
                   struct swi_rows *span);

/* Gives the id that takes the place of `id`, which is not 0. */
typedef uint32_t swi_id_translator(void *context, enum swi_field_type type, uint32_t id);

/* Appends a copy of one of `from`'s records, with all its rows. False when memory runs out. */
bool swi_fault_copy(struct swi_faults *to, const struct swi_faults *from,
                    const struct swi_fault_record *record, swi_id_translator *translate,
                    void *context);

/* Replaces every id of every record. */
void swi_faults_translate(struct swi_faults *faults, swi_id_translator *translate, void *context);

#endif
