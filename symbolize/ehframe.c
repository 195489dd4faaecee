/* Parses the entries of .eh_frame and searches them, through a view of memory. */
#include "symbolize/ehframe.h"

#include "base/search.h"
#include "base/sort.h"

enum {
    PE_ABSPTR = 0x00,
    PE_ULEB128 = 0x01,
    PE_UDATA2 = 0x02,
    PE_UDATA4 = 0x03,
    PE_UDATA8 = 0x04,
    PE_SLEB128 = 0x09,
    PE_SDATA2 = 0x0a,
    PE_SDATA4 = 0x0b,
    PE_SDATA8 = 0x0c,
    PE_FORMAT_MASK = 0x0f,
    PE_PCREL = 0x10,
    PE_DATAREL = 0x30,
    PE_BASE_MASK = 0x70,
    PE_OMIT = 0xff,
};

enum { LOOK_BYTES = 256, ROWS_AT_ONCE = 128 };

struct swi_cursor swi_ehframe_look(struct swi_ehframe_window *window, struct swi_span span)
{
    uint64_t size = swi_sub_saturating(span.end, span.start);
    uint64_t offset = span.start - window->address;
    if (offset >= window->size || window->size - offset < SWI_MIN(size, LOOK_BYTES)) {
        const struct swi_memory *memory = window->memory;
        window->address = span.start;
        window->size = memory->read(memory->context, span.start, window->bytes,
                                    SWI_MIN(size, sizeof window->bytes));
        offset = 0;
    }
    return swi_cursor(window->bytes + offset, SWI_MIN(size, window->size - offset));
}

static uint64_t take_encoded(struct swi_cursor *cursor, uint8_t encoding)
{
    switch (encoding & PE_FORMAT_MASK) {
    case PE_ABSPTR:
    case PE_UDATA8:
    case PE_SDATA8:
        return swi_take_u64(cursor);
    case PE_ULEB128:
        return swi_take_uleb(cursor);
    case PE_SLEB128:
        return (uint64_t)swi_take_sleb(cursor);
    case PE_UDATA2:
        return swi_take_u16(cursor);
    case PE_SDATA2:
        return (uint64_t)(int16_t)swi_take_u16(cursor);
    case PE_UDATA4:
        return swi_take_u32(cursor);
    case PE_SDATA4:
        return (uint64_t)(int32_t)swi_take_u32(cursor);
    default:
        cursor->failed = true;
        return 0;
    }
}

uint64_t swi_ehframe_take_pointer(struct swi_cursor *cursor, uint8_t encoding, uint64_t origin)
{
    uint64_t here = origin + cursor->offset;
    uint64_t value = take_encoded(cursor, encoding);
    if ((encoding & PE_BASE_MASK) == PE_PCREL)
        return here + value;
    cursor->failed |= (encoding & PE_BASE_MASK) != 0;
    return value;
}

struct entry {
    uint64_t address;
    uint64_t end;
    uint64_t cie;           /* its address; 0 if this entry is one */
    struct swi_cursor body; /* from `address`, and past the two fields that every entry has */
};

static bool read_entry(struct swi_ehframe_window *window, uint64_t address, struct entry *entry)
{
    struct swi_cursor body =
        swi_ehframe_look(window, (struct swi_span){address, address + sizeof window->bytes});
    uint64_t length = swi_take_u32(&body);
    if (length == UINT32_MAX)
        length = swi_take_u64(&body);
    size_t id_at = body.offset;
    uint32_t id = swi_take_u32(&body);
    if (body.failed || length < sizeof id || length > SWI_EHFRAME_MAX_ENTRY_BYTES)
        return false;
    body.size = SWI_MIN(body.size, id_at + length);
    *entry = (struct entry){address, address + id_at + length, id ? address + id_at - id : 0, body};
    return true;
}

static bool parse_augmentation(const char *letters, struct swi_cursor data, struct swi_cie *cie)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            cie->pointer_encoding = swi_take_u8(&data);
        else if (*letters == 'P')
            take_encoded(&data, swi_take_u8(&data));
        else if (*letters == 'L')
            swi_take_u8(&data);
        else if (*letters == 'S')
            cie->signal_frame = true;
        else if (*letters != 'B' && *letters != 'G') /* aarch64: signing key B, tagged stack */
            return false;
    }
    return !data.failed;
}

static bool read_cie(const struct swi_memory *memory, uint64_t address, struct swi_cie *out)
{
    struct swi_ehframe_window window = {.memory = memory};
    struct entry entry;
    if (!read_entry(&window, address, &entry) || entry.cie)
        return false;
    struct swi_cursor *body = &entry.body;
    uint8_t version = swi_take_u8(body);
    const char *letters = swi_take_string(body);
    struct swi_cie cie = {.address = address, .has_augmentation = *letters == 'z'};
    if ((version != 1 && version != 3) || (*letters && !cie.has_augmentation))
        return false;
    cie.code_alignment = swi_take_uleb(body);
    cie.data_alignment = swi_take_sleb(body);
    cie.return_column = version == 1 ? swi_take_u8(body) : swi_take_uleb(body);
    if (cie.has_augmentation &&
        !parse_augmentation(letters + 1, swi_take_cursor(body, swi_take_uleb(body)), &cie))
        return false;
    cie.program = (struct swi_span){address + body->offset, entry.end};
    if (!body->failed)
        *out = cie;
    return !body->failed;
}

/* Reuses fde->cie if it is the right one already. */
static bool parse_fde(const struct swi_memory *memory, struct entry *entry, struct swi_fde *fde)
{
    if (!entry->cie || (entry->cie != fde->cie.address && !read_cie(memory, entry->cie, &fde->cie)))
        return false;
    struct swi_cursor *body = &entry->body;
    fde->address = entry->address;
    fde->code.start = swi_ehframe_take_pointer(body, fde->cie.pointer_encoding, entry->address);
    fde->code.end = fde->code.start + take_encoded(body, fde->cie.pointer_encoding);
    if (fde->cie.has_augmentation)
        swi_take(body, swi_take_uleb(body));
    fde->program = (struct swi_span){entry->address + body->offset, entry->end};
    return !body->failed;
}

/* Reads the next FDE of `rest`, and takes it off. */
static bool next_fde(struct swi_ehframe_window *window, struct swi_span *rest, struct swi_fde *fde)
{
    struct entry entry;
    while (rest->start < rest->end && read_entry(window, rest->start, &entry)) {
        rest->start = entry.end;
        if (parse_fde(window->memory, &entry, fde))
            return true;
    }
    return false;
}

/* Entries have no link backwards, but each begins with its length and the distance to its CIE. */
bool swi_ehframe_previous(const struct swi_memory *memory, struct swi_fde *fde)
{
    enum { MAX_BYTES = 4096 };
    struct swi_ehframe_window window = {.memory = memory};
    struct entry entry;
    uint32_t head[2];
    /* An assembler may give a function's cold part a CIE of its own, just before its entry. */
    bool follows_cie = swi_memory_read(memory, fde->cie.address, head, sizeof head) &&
                       fde->cie.address + sizeof *head + head[0] == fde->address;
    for (uint64_t size = sizeof head; size <= MAX_BYTES; size += sizeof *head) {
        uint64_t address = (follows_cie ? fde->cie.address : fde->address) - size;
        if (!swi_memory_read(memory, address, head, sizeof head))
            return false;
        if (head[0] == size - sizeof *head &&
            (follows_cie ? head[1] != 0 : address + sizeof *head - head[1] == fde->cie.address))
            return read_entry(&window, address, &entry) && parse_fde(memory, &entry, fde);
    }
    return false;
}

static int compare_rows(const void *a, const void *b, void *context)
{
    (void)context;
    const struct swi_ehframe_row *left = a;
    const struct swi_ehframe_row *right = b;
    return SWI_ORDER(left->start, right->start);
}

void swi_ehframe_index_deinit(struct swi_ehframe_index *index)
{
    swi_vec_deinit(&index->rows);
    index->eh_frame = 0;
}

static void fill_index(struct swi_ehframe_window *window, struct swi_span rest,
                       struct swi_ehframe_index *index)
{
    index->eh_frame = rest.start;
    for (struct swi_fde fde = {0}; next_fde(window, &rest, &fde);) {
        int64_t start = (int64_t)(fde.code.start - index->eh_frame);
        if (start != (int32_t)start || fde.code.start == fde.code.end)
            continue;
        struct swi_ehframe_row row = {(int32_t)start, (int32_t)(fde.address - index->eh_frame)};
        if (!swi_vec_add(&index->rows, row)) {
            swi_ehframe_index_deinit(index);
            return;
        }
    }
    swi_sort(index->rows.at, index->rows.count, sizeof *index->rows.at, compare_rows, NULL);
}

static bool starts_by(const void *item, const void *key)
{
    return ((const struct swi_ehframe_row *)item)->start <= *(const int64_t *)key;
}

/* The address of the last FDE that starts at or before pc, or 0. */
static uint64_t search_rows(const struct swi_ehframe_row *rows, size_t count, uint64_t base,
                            uint64_t pc)
{
    size_t low =
        swi_partition_point(rows, count, sizeof *rows, starts_by, &(int64_t){(int64_t)(pc - base)});
    return low ? base + (uint64_t)rows[low - 1].fde : 0;
}

/* The same for rows that must be fetched: single ones, until the rest fits one read. */
static uint64_t search_table(const struct swi_memory *memory, uint64_t table, uint64_t count,
                             uint64_t base, uint64_t pc)
{
    struct swi_ehframe_row rows[ROWS_AT_ONCE];
    while (count > ROWS_AT_ONCE) {
        uint64_t half = count / 2;
        if (!swi_memory_read(memory, table + half * sizeof *rows, rows, sizeof *rows))
            return 0;
        bool above = rows[0].start <= (int64_t)(pc - base);
        table += above ? half * sizeof *rows : 0;
        count = above ? count - half : half;
    }
    if (!swi_memory_read(memory, table, rows, count * sizeof *rows))
        return 0;
    return search_rows(rows, count, base, pc);
}

static bool read_fde(struct swi_ehframe_window *window, uint64_t address, uint64_t pc,
                     struct swi_fde *fde)
{
    struct entry entry;
    return address && read_entry(window, address, &entry) &&
           parse_fde(window->memory, &entry, fde) && swi_span_has(fde->code, pc);
}

static bool find_without_table(struct swi_ehframe_window *window, uint64_t eh_frame, uint64_t size,
                               struct swi_ehframe_index *index, uint64_t pc, struct swi_fde *fde)
{
    struct swi_span rest = {eh_frame, eh_frame + size};
    if (!eh_frame || size > SWI_EHFRAME_MAX_BYTES)
        return false;
    if (index && !index->eh_frame)
        fill_index(window, rest, index);
    if (index && index->eh_frame == eh_frame)
        return read_fde(window, search_rows(index->rows.at, index->rows.count, eh_frame, pc), pc,
                        fde);
    while (next_fde(window, &rest, fde))
        if (swi_span_has(fde->code, pc))
            return true;
    return false;
}

bool swi_ehframe_find(const struct swi_memory *memory, const struct swi_code_region *region,
                      struct swi_ehframe_index *index, uint64_t pc, struct swi_fde *fde)
{
    struct swi_ehframe_window window = {.memory = memory};
    uint64_t base = region->eh_frame_hdr;
    *fde = (struct swi_fde){0};
    if (!base)
        return find_without_table(&window, region->eh_frame, region->eh_frame_size, index, pc, fde);

    struct swi_cursor header = swi_ehframe_look(&window, (struct swi_span){base, base + 32});
    uint8_t version = swi_take_u8(&header);
    uint8_t pointer_encoding = swi_take_u8(&header);
    uint8_t count_encoding = swi_take_u8(&header);
    uint8_t table_encoding = swi_take_u8(&header);
    uint64_t eh_frame = swi_ehframe_take_pointer(&header, pointer_encoding, base);
    if (header.failed || version != 1)
        return false;
    /* A linker leaves the table out when it cannot parse some entry. */
    if (count_encoding == PE_OMIT || table_encoding != (PE_DATAREL | PE_SDATA4))
        return find_without_table(&window, eh_frame, SWI_EHFRAME_MAX_BYTES, index, pc, fde);
    uint64_t count = take_encoded(&header, count_encoding);
    return !header.failed && count <= SWI_EHFRAME_MAX_BYTES / sizeof(struct swi_ehframe_row) &&
           read_fde(&window, search_table(memory, base + header.offset, count, base, pc), pc, fde);
}
