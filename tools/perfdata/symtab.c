/* Symbols that come from no binary, in one list that is sorted by table and address. */
#include "tools/perfdata/symtab.h"

#include "base/search.h"
#include "base/sort.h"
#include "symbolize/symbols.h"

enum {
    DEMANGLED_BYTES = 8192,
    /* How far a symbol without a size reaches if no other comes first. The kernel's have none, and
     * fill its text; elsewhere it is a few instructions of assembly. */
    KERNEL_REACH = 1 << 20,
    USER_REACH = 16,
};

void swi_add_table(struct swi_recording *recording, uint32_t path, struct swi_symbol_table table)
{
    if (swi_recording_got(recording, swi_vec_add(&recording->tables, table)))
        swi_recording_put(recording, &recording->tables_by_path, path,
                          (uint32_t)recording->tables.count);
}

const struct swi_symbol_table *swi_find_table(const struct swi_recording *recording, uint32_t path)
{
    uint32_t id = swi_idmap_get(&recording->tables_by_path, path);
    return id ? &recording->tables.at[id - 1] : NULL;
}

void swi_add_symbol(struct swi_recording *recording, uint32_t path, uint64_t start, uint64_t size,
                    struct swi_cursor name)
{
    size_t offset = recording->symbol_names.count;
    size_t length = swi_cursor_left(&name);
    if (!length ||
        !swi_recording_within(recording, recording->symbols.count + 1, SWI_PERFDATA_MAX_SYMBOLS,
                              "symbols") ||
        !swi_recording_within(recording, offset + length, INT32_MAX, "bytes of symbol names") ||
        !swi_recording_got(recording, swi_vec_grow(&recording->symbol_names, length + 1) &&
                                          swi_vec_push(&recording->symbols)))
        return;
    memcpy(recording->symbol_names.at + offset, name.start + name.offset, length);
    recording->symbols.at[recording->symbols.count - 1] =
        (struct swi_table_symbol){start, size, path, (uint32_t)offset};
}

struct kallsyms_line {
    uint64_t address;
    bool is_code;
    bool in_module;
    struct swi_cursor name;
};

static struct kallsyms_line take_kallsyms_line(struct swi_cursor *text)
{
    struct swi_cursor fields = swi_take_until(text, '\n');
    struct kallsyms_line line = {.address = swi_take_number(&fields, 16)};
    swi_take_blanks(&fields);
    uint8_t type = swi_take_u8(&fields);
    swi_take_blanks(&fields);
    line.name = swi_take_until(&fields, '\t');
    line.in_module = swi_cursor_left(&fields);
    /* Names that start with $ only mark where code and data alternate. */
    line.is_code = type && strchr("tTwW", type) && line.name.size && line.name.start[0] != '$';
    return line;
}

static bool add_kallsyms_line(struct swi_recording *recording, struct kallsyms_line line,
                              uint64_t shift)
{
    if (!line.address || !line.is_code)
        return false;
    swi_add_symbol(recording, swi_profile_add_string(&recording->pool, SWI_PERFDATA_KERNEL),
                   line.address + shift, 0, line.name);
    recording->has_kallsyms = true;
    return true;
}

void swi_add_kallsyms(struct swi_recording *recording, struct swi_cursor text)
{
    while (swi_cursor_left(&text) && !recording->status)
        add_kallsyms_line(recording, take_kallsyms_line(&text), 0);
}

/* `text`, at the start of the line that holds this byte. */
static struct swi_cursor line_at(struct swi_cursor text, size_t offset)
{
    const uint8_t *newline = memrchr(text.start, '\n', offset);
    text.offset = newline ? (size_t)(newline - text.start) + 1 : 0;
    return text;
}

/* Where the first line starts that is past `address` or a module's. The kernel's own lines come
 * first, in order, and are far too many to read them all. */
static size_t first_line_past(struct swi_cursor text, uint64_t address)
{
    size_t low = 0;
    for (size_t high = text.size; low < high;) {
        struct swi_cursor middle = line_at(text, low + (high - low) / 2);
        size_t start = middle.offset;
        struct kallsyms_line line = take_kallsyms_line(&middle);
        if (line.in_module || line.address > address)
            high = start;
        else
            low = middle.offset;
    }
    return low;
}

void swi_add_sampled_kallsyms(struct swi_recording *recording, struct swi_cursor text,
                              uint64_t shift, bool with_modules)
{
    enum { MAX_ALIASES = 16 };
    const struct swi_profile *profile = recording->profile;
    for (size_t id = 1; id < profile->frames.count; id++) {
        const struct swi_frame *frame = &profile->frames.at[id];
        if (!(frame->flags & SWI_FRAME_KERNEL))
            continue;
        size_t end = first_line_past(text, frame->pc - swi_frame_step_back(frame) - shift);
        for (int tries = 0; end && tries < MAX_ALIASES; tries++) {
            struct swi_cursor line = line_at(text, end - 1);
            end = line.offset;
            if (add_kallsyms_line(recording, take_kallsyms_line(&line), shift))
                break;
        }
    }
    text.offset = first_line_past(text, UINT64_MAX);
    if (with_modules)
        swi_add_kallsyms(recording, text);
}

uint64_t swi_kallsyms_address(struct swi_cursor text, const char *name)
{
    while (swi_cursor_left(&text)) {
        struct kallsyms_line line = take_kallsyms_line(&text);
        if (swi_take_literal(&line.name, name) && !swi_cursor_left(&line.name))
            return line.address;
    }
    return 0;
}

/* Of several names for one address the last one added sorts last, and is found, as in perf. */
static int compare_symbols(const void *left, const void *right, void *context)
{
    (void)context;
    const struct swi_table_symbol *a = left, *b = right;
    if (a->table != b->table)
        return SWI_ORDER(a->table, b->table);
    return a->start != b->start ? SWI_ORDER(a->start, b->start) : SWI_ORDER(a->name, b->name);
}

void swi_sort_symbols(struct swi_recording *recording)
{
    swi_sort(recording->symbols.at, recording->symbols.count, sizeof *recording->symbols.at,
             compare_symbols, NULL);
}

static bool sorts_up_to(const void *item, const void *key)
{
    return compare_symbols(item, key, NULL) <= 0;
}

bool swi_name_from_table(struct swi_recording *recording, uint32_t path, uint64_t address,
                         struct swi_frame *frame)
{
    const struct swi_table_symbol key = {.table = path, .start = address, .name = UINT32_MAX};
    size_t low = swi_partition_point(recording->symbols.at, recording->symbols.count, sizeof key,
                                     sorts_up_to, &key);
    const struct swi_table_symbol *symbol = low ? &recording->symbols.at[low - 1] : NULL;
    uint64_t reach = frame->flags & SWI_FRAME_KERNEL ? KERNEL_REACH : USER_REACH;
    if (!symbol || symbol->table != path ||
        address - symbol->start >= (symbol->size ? symbol->size : reach))
        return false;
    char buffer[DEMANGLED_BYTES];
    const char *name = recording->symbol_names.at + symbol->name;
    frame->name =
        swi_profile_add_string(recording->profile, swi_demangle(name, buffer, sizeof buffer));
    frame->function = symbol->start;
    return true;
}
