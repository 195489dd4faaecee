/* The fields of a fault record in the order in which captures store them, so only append. */
#include "table/fault_schema.h"

#include "table/profile.h"

#include <string.h>

/* Each table below defines ROW as its struct. */
#define FIELD(name, type, limit)                                                                   \
    {                                                                                              \
        offsetof(ROW, name), sizeof((ROW *)0)->name, type, limit                                   \
    }
#define NUMBER(name) FIELD(name, SWI_FIELD_NUMBER, 0)
#define SIGNED(name) FIELD(name, SWI_FIELD_SIGNED, 0)
#define STRING(name) FIELD(name, SWI_FIELD_STRING, 0)
#define STACK(name) FIELD(name, SWI_FIELD_STACK, 0)
#define THREAD(name) FIELD(name, SWI_FIELD_THREAD, 0)
#define ENUM(name, limit) FIELD(name, SWI_FIELD_NUMBER, limit)
#define FLAG(name) ENUM(name, 2)

#define FIELDS(list, ...)                                                                          \
    .row_size = sizeof(ROW), .list_offset = offsetof(struct swi_faults, list),                     \
    .field_count = sizeof((const struct swi_field[]){__VA_ARGS__}) / sizeof(struct swi_field),     \
    .fields = (const struct swi_field[])                                                           \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }
#define SPANS(...)                                                                                 \
    .spans = (const struct swi_rows_field[]){__VA_ARGS__},                                         \
    .span_count =                                                                                  \
        sizeof((const struct swi_rows_field[]){__VA_ARGS__}) / sizeof(struct swi_rows_field)

/* gcc 10 takes a compound literal for the end of the designated initializers. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define ROW struct swi_holder
static const struct swi_row_schema holders = {FIELDS(holders, SIGNED(pid), SIGNED(tid),
                                                     FLAG(certain), ENUM(absence, SWI_ABSENCES),
                                                     FLAG(any_thread), STRING(name))};
#undef ROW

#define ROW struct swi_descriptor
static const struct swi_row_schema descriptors = {FIELDS(
    descriptors, SIGNED(fd), STRING(target), STRING(protocol), STRING(local), STRING(remote))};
#undef ROW

#define ROW struct swi_thread_state
static const struct swi_row_schema threads = {
    FIELDS(threads, SIGNED(pid), SIGNED(tid), THREAD(thread), STRING(name),
           ENUM(state, SWI_STATE_COUNT), FLAG(stack_is_sample), STACK(stack), STACK(origin),
           NUMBER(depth), ENUM(wait.kind, SWI_WAIT_KINDS), FLAG(wait.timed), FLAG(wait.shared),
           STRING(wait.syscall), STRING(wait.channel), NUMBER(wait.address), STRING(wait.name),
           NUMBER(wait.readers), NUMBER(wait.descriptors_left_out), FLAG(wait.disk_sleep),
           FLAG(wait.writes), FLAG(wait.unaccepted), ENUM(wait.lock_type, SWI_FILE_LOCK_TYPES),
           ENUM(wait.search, SWI_SEARCHES), NUMBER(wait.unread), NUMBER(wait.unsent),
           ENUM(denial, SWI_DENIALS), FLAG(moved), NUMBER(wakeups)),
    SPANS({offsetof(ROW, wait.descriptors), &descriptors},
          {offsetof(ROW, wait.holders), &holders})};
#undef ROW

#define ROW struct swi_share
static const struct swi_row_schema shares = {FIELDS(shares, STACK(stack), STRING(syscall),
                                                    ENUM(state, SWI_STATE_COUNT), NUMBER(count),
                                                    NUMBER(object), STRING(name))};
#undef ROW

#define ROW struct swi_register
static const struct swi_row_schema registers = {FIELDS(registers, NUMBER(name), NUMBER(value))};
#undef ROW

#define ROW struct swi_fault_call
static const struct swi_row_schema calls = {FIELDS(
    calls, STRING(name), SIGNED(start_ns), NUMBER(duration_ns), SIGNED(result), FLAG(in_flight))};
#undef ROW

#define ROW struct swi_fault_note
static const struct swi_row_schema notes = {FIELDS(notes, STRING(key), STRING(value))};
#undef ROW

#define ROW struct swi_thread_note
static const struct swi_row_schema thread_notes = {
    FIELDS(thread_notes, SIGNED(tid), STRING(key), STRING(value))};
#undef ROW

#define ROW struct swi_breadcrumb
static const struct swi_row_schema breadcrumbs = {
    FIELDS(breadcrumbs, SIGNED(time_ns), SIGNED(tid), STRING(text))};
#undef ROW

#define ROW struct swi_fault_record
const struct swi_row_schema swi_record_schema = {
    FIELDS(records, ENUM(kind, SWI_FAULT_KINDS), ENUM(stage, SWI_STAGES), SIGNED(pid), SIGNED(tid),
           NUMBER(stall_id), NUMBER(at_ns), NUMBER(window_ns), NUMBER(length_ns),
           NUMBER(deadline_ns), NUMBER(logs_held_back), STRING(label), STRING(program),
           STRING(arch), STRING(version), SIGNED(signal.number), SIGNED(signal.code),
           SIGNED(signal.sender), NUMBER(signal.address), STRING(refused_call), NUMBER(pc),
           NUMBER(sp), FLAG(has_calls), FLAG(calls_incomplete), ENUM(reason.kind, SWI_REASON_KINDS),
           STRING(reason.message), STRING(reason.type), STRING(reason.library), NUMBER(late_ns),
           STRING(stated_verdict), STRING(stated_signature), ENUM(signal.access, SWI_ACCESS_KINDS),
           SIGNED(handler_signal)),
    SPANS({offsetof(ROW, threads), &threads}, {offsetof(ROW, shares), &shares},
          {offsetof(ROW, registers), &registers}, {offsetof(ROW, calls), &calls},
          {offsetof(ROW, notes), &notes}, {offsetof(ROW, thread_notes), &thread_notes},
          {offsetof(ROW, breadcrumbs), &breadcrumbs})};
#undef ROW

uint64_t swi_field_get(const struct swi_field *field, const void *row)
{
    uint64_t value = 0;
    unsigned unused_bits = 64 - 8U * field->size;
    memcpy(&value, (const char *)row + field->offset, field->size);
    return field->type == SWI_FIELD_SIGNED
               ? (uint64_t)((int64_t)(value << unused_bits) >> unused_bits)
               : value;
}

void swi_field_set(const struct swi_field *field, void *row, uint64_t value)
{
    if (field->limit && value >= field->limit)
        value = 0;
    memcpy((char *)row + field->offset, &value, field->size);
}

static void *list_of(const struct swi_faults *faults, const struct swi_row_schema *schema)
{
    return (char *)faults + schema->list_offset;
}

/* Every SWI_VEC has the layout of swi_bytes. */
static struct swi_bytes untyped(const void *list)
{
    struct swi_bytes raw;
    memcpy(&raw, list, sizeof raw);
    return raw;
}

void *swi_row_at(const struct swi_faults *faults, const struct swi_row_schema *schema, size_t index)
{
    return untyped(list_of(faults, schema)).at + index * schema->row_size;
}

void *swi_rows_append(void *list, size_t row_size, struct swi_rows *span)
{
    size_t index = untyped(list).count;
    void *row = index < UINT32_MAX ? swi_vec_append(list, row_size, 1) : NULL;
    if (row && !span->count++)
        span->first = (uint32_t)index;
    return row;
}

void *swi_row_push(struct swi_faults *faults, const struct swi_row_schema *schema,
                   struct swi_rows *span)
{
    return swi_rows_append(list_of(faults, schema), schema->row_size, span);
}

static void deinit_lists(struct swi_faults *faults, const struct swi_row_schema *schema)
{
    swi_vec_deinit(list_of(faults, schema));
    for (size_t i = 0; i < schema->span_count; i++)
        deinit_lists(faults, schema->spans[i].rows);
}

void swi_faults_deinit(struct swi_faults *faults)
{
    deinit_lists(faults, &swi_record_schema);
}

struct translation {
    struct swi_faults *to;
    const struct swi_faults *from;
    swi_id_translator *translate;
    void *context;
};

static void translate_row(const struct translation *job, const struct swi_row_schema *schema,
                          void *row)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct swi_field *field = &schema->fields[i];
        uint32_t id = field->type >= SWI_FIELD_STRING ? (uint32_t)swi_field_get(field, row) : 0;
        if (id)
            swi_field_set(field, row, job->translate(job->context, field->type, id));
    }
}

static bool copy_row(const struct translation *job, const struct swi_row_schema *schema,
                     const void *row, struct swi_rows *span)
{
    void *copy = swi_row_push(job->to, schema, span);
    if (!copy)
        return false;
    memcpy(copy, row, schema->row_size);
    translate_row(job, schema, copy);
    bool whole = true;
    for (size_t i = 0; i < schema->span_count; i++) {
        const struct swi_rows_field *field = &schema->spans[i];
        struct swi_rows rows = *swi_rows_of(field, row);
        *swi_rows_of(field, copy) = (struct swi_rows){0};
        for (size_t at = 0; whole && at < rows.count; at++)
            whole = copy_row(job, field->rows, swi_row_at(job->from, field->rows, rows.first + at),
                             swi_rows_of(field, copy));
    }
    return whole;
}

bool swi_fault_copy(struct swi_faults *to, const struct swi_faults *from,
                    const struct swi_fault_record *record, swi_id_translator *translate,
                    void *context)
{
    return copy_row(&(struct translation){to, from, translate, context}, &swi_record_schema, record,
                    &(struct swi_rows){0});
}

static void translate_lists(const struct translation *job, const struct swi_row_schema *schema)
{
    for (size_t i = 0; i < untyped(list_of(job->to, schema)).count; i++)
        translate_row(job, schema, swi_row_at(job->to, schema, i));
    for (size_t i = 0; i < schema->span_count; i++)
        translate_lists(job, schema->spans[i].rows);
}

void swi_faults_translate(struct swi_faults *faults, swi_id_translator *translate, void *context)
{
    translate_lists(&(struct translation){faults, faults, translate, context}, &swi_record_schema);
}
