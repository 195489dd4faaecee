/* Reads the tables that simpleperf and hiperf put in their feature sections. */
#include "tools/perfdata/embedded.h"

#include "tools/perfdata/symtab.h"

/* simpleperf's kinds of file. hiperf shares the first two; its others change between versions. */
enum { FILE_KERNEL, FILE_KERNEL_MODULE, FILE_ELF, FILE_DEX };

#define UNKNOWN UINT64_MAX

struct file {
    uint32_t path;
    uint64_t kind;
    uint64_t code_address; /* where its code starts in the table's addresses */
    uint64_t code_offset;  /* and in the file or, for a kernel module, the mapping */
};

static void add_file(struct swi_recording *recording, const struct file *file)
{
    struct swi_symbol_table table = {SWI_LAYOUT_ABSOLUTE, 0};
    if (file->kind == FILE_DEX) {
        table.layout = SWI_LAYOUT_BY_OFFSET;
    } else if (file->kind == FILE_ELF || file->kind == FILE_KERNEL_MODULE) {
        bool by_offset = file->kind == FILE_ELF && file->code_offset != UNKNOWN;
        table.layout = by_offset ? SWI_LAYOUT_BY_OFFSET : SWI_LAYOUT_BY_START;
        table.shift = file->code_address - (file->code_offset == UNKNOWN ? 0 : file->code_offset);
    }
    swi_add_table(recording, file->path, table);
}

static struct swi_cursor take_c_string(struct swi_cursor *bytes)
{
    const char *text = swi_take_string(bytes);
    return swi_cursor(text, strlen(text));
}

void swi_read_simpleperf_files(struct swi_recording *recording, struct swi_cursor *bytes)
{
    while (swi_cursor_left(bytes)) {
        struct swi_cursor entry = swi_take_sized(bytes);
        struct file file = {.path = swi_recording_add_text(recording, take_c_string(&entry))};
        file.kind = swi_take_u32(&entry);
        file.code_address = swi_take_u64(&entry);
        for (uint32_t count = swi_take_u32(&entry); count && !entry.failed; count--) {
            uint64_t start = swi_take_u64(&entry);
            uint32_t size = swi_take_u32(&entry);
            swi_add_symbol(recording, file.path, start, size, take_c_string(&entry));
        }
        file.code_offset = swi_cursor_left(&entry) >= 8 ? swi_take_u64(&entry) : UNKNOWN;
        add_file(recording, &file);
        bytes->failed |= entry.failed;
    }
}

/* A protobuf field. The two messages here are too small to be worth a library. */
struct field {
    uint64_t number;
    uint64_t value;
    struct swi_cursor bytes;
};

static bool take_field(struct swi_cursor *message, struct field *field)
{
    enum { VARINT = 0, FIXED64 = 1, SIZED = 2, FIXED32 = 5 };
    if (!swi_cursor_left(message))
        return false;
    uint64_t tag = swi_take_uleb(message);
    *field = (struct field){.number = tag >> 3};
    unsigned form = tag & 7;
    if (form == VARINT || form == SIZED)
        field->value = swi_take_uleb(message);
    else if (form == FIXED64 || form == FIXED32)
        field->value = swi_take_uint(message, form == FIXED64 ? 8 : 4);
    else
        message->failed = true;
    if (form == SIZED)
        field->bytes = swi_take_cursor(message, field->value);
    return !message->failed;
}

/* A field that is absent has the value 0, as in protobuf. */
static struct field find_field(struct swi_cursor message, uint64_t number)
{
    for (struct field field; take_field(&message, &field);)
        if (field.number == number)
            return field;
    return (struct field){0};
}

void swi_read_simpleperf_files2(struct swi_recording *recording, struct swi_cursor *bytes)
{
    enum { PATH = 1, KIND = 2, CODE_ADDRESS = 3, SYMBOL = 4, ELF = 6, KERNEL_MODULE = 7 };
    enum { START = 1, SIZE = 2, NAME = 3, CODE_OFFSET = 1 };
    while (swi_cursor_left(bytes)) {
        struct swi_cursor entry = swi_take_sized(bytes);
        struct file file = {swi_recording_add_text(recording, find_field(entry, PATH).bytes),
                            find_field(entry, KIND).value, find_field(entry, CODE_ADDRESS).value,
                            0};
        for (struct field field; take_field(&entry, &field);) {
            if (field.number == SYMBOL)
                swi_add_symbol(recording, file.path, find_field(field.bytes, START).value,
                               find_field(field.bytes, SIZE).value,
                               find_field(field.bytes, NAME).bytes);
            else if (field.number == ELF || field.number == KERNEL_MODULE)
                file.code_offset = find_field(field.bytes, CODE_OFFSET).value;
        }
        add_file(recording, &file);
        bytes->failed |= entry.failed;
    }
}

static void read_hiperf_build_id(struct swi_recording *recording, uint32_t path,
                                 struct swi_cursor text)
{
    uint32_t id = swi_recording_add_text(recording, text);
    const char *hex = swi_recording_text(recording, id);
    if (!hex[strspn(hex, "0123456789abcdef")])
        swi_recording_put(recording, &recording->build_ids, swi_idmap_pair(UINT32_MAX, path), id);
}

static void read_hiperf_file(struct swi_recording *recording, struct swi_cursor *bytes)
{
    struct file file = {.path = swi_recording_add_text(recording, swi_take_sized(bytes))};
    file.kind = swi_take_u32(bytes);
    file.code_address = swi_take_u64(bytes);
    file.code_offset = swi_take_u64(bytes);
    if (file.kind == FILE_KERNEL_MODULE)
        file.code_address = file.code_offset = 0;
    else if (file.kind != FILE_KERNEL)
        file.kind = file.code_address == UNKNOWN ? UNKNOWN : FILE_ELF;
    add_file(recording, &file);
    read_hiperf_build_id(recording, file.path, swi_take_sized(bytes));

    /* On ARM the low bit of a function's address says that it is Thumb code. */
    const char *arch = swi_recording_text(recording, recording->arch);
    bool thumb =
        file.kind == FILE_ELF && (swi_starts_with(arch, "arm") || strcmp(arch, "aarch64") == 0);
    for (uint32_t count = swi_take_u32(bytes); count && !bytes->failed; count--) {
        uint64_t start = swi_take_u64(bytes) & ~(uint64_t)thumb;
        uint32_t size = swi_take_u32(bytes);
        swi_add_symbol(recording, file.path, start, size, swi_take_sized(bytes));
    }
}

void swi_read_hiperf_files(struct swi_recording *recording, struct swi_cursor *bytes)
{
    for (uint32_t count = swi_take_u32(bytes); count && !bytes->failed; count--)
        read_hiperf_file(recording, bytes);
}

void swi_read_hiperf_stacks(struct swi_recording *recording, struct swi_cursor *bytes)
{
    for (uint32_t tables = swi_take_u32(bytes); tables && !bytes->failed; tables--) {
        uint32_t pid = swi_take_u32(bytes);
        swi_take_u32(bytes); /* the table's capacity */
        for (uint32_t count = swi_take_u32(bytes); count; count--) {
            uint32_t index = swi_take_u32(bytes);
            uint64_t node = swi_take_u64(bytes);
            if (bytes->failed ||
                !swi_recording_got(recording, swi_vec_add(&recording->stack_nodes, node)))
                return;
            swi_recording_put(recording, &recording->stack_nodes_by_index,
                              swi_idmap_pair(pid, index), (uint32_t)recording->stack_nodes.count);
        }
    }
}

/* A node is a pc's low 40 bits, its caller's index, and a bit that stands for the pc's high bits.
 * A stack id is the leaf's index and then the length. */
size_t swi_hiperf_callchain(const struct swi_recording *recording, int32_t pid, uint64_t stack_id,
                            uint64_t *chain, size_t capacity)
{
    enum { PC_BITS = 40, INDEX_BITS = 23, INDEX_MASK = (1 << INDEX_BITS) - 1 };
    const uint64_t high_bits = UINT64_MAX << PC_BITS;
    size_t count = 0;
    uint32_t index = stack_id & INDEX_MASK;
    while (index && count < SWI_MIN(capacity, stack_id >> INDEX_BITS)) {
        uint32_t id =
            swi_idmap_get(&recording->stack_nodes_by_index, swi_idmap_pair((uint32_t)pid, index));
        if (!id)
            break;
        uint64_t node = recording->stack_nodes.at[id - 1];
        chain[count++] = node >> (PC_BITS + INDEX_BITS) ? node | high_bits : node & ~high_bits;
        index = node >> PC_BITS & INDEX_MASK;
    }
    return count;
}
