/* Reads the headers, sections and notes of an ELF file. */
#include "symbolize/elf.h"

#include "base/sys.h"
#include "symbolize/file.h"

enum {
    MAX_NOTES = 256,
    NAMES_HEAD_BYTES = 1024,
    SECTIONS_A_READ = 16,
    SECTION_NAME_BYTES = 32,
    LARGEST_PAGE = 64 << 10
};

/* What could be read of `size` bytes at a place in the source. */
static struct swi_cursor fetch(const struct swi_elf *elf, uint64_t at, void *buffer, size_t size)
{
    return swi_cursor(buffer, elf->source.read(elf->source.context, at, buffer, size));
}

static size_t segment_bytes(const struct swi_elf *elf)
{
    return elf->is_64 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
}

static size_t section_bytes(const struct swi_elf *elf)
{
    return elf->is_64 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
}

static bool read_segments(struct swi_elf *elf, uint64_t offset)
{
    uint8_t buffer[SWI_ELF_MAX_SEGMENTS * sizeof(Elf64_Phdr)];
    struct swi_cursor in =
        fetch(elf, elf->header + offset, buffer, elf->segment_count * segment_bytes(elf));
    for (uint32_t i = 0; i < elf->segment_count; i++) {
        struct swi_elf_segment *segment = &elf->segments[i];
        segment->type = swi_take_u32(&in);
        if (elf->is_64)
            segment->flags = swi_take_u32(&in);
        segment->offset = swi_elf_take_word(elf, &in);
        segment->address = swi_elf_take_word(elf, &in);
        swi_elf_take_word(elf, &in); /* p_paddr */
        segment->file_size = swi_elf_take_word(elf, &in);
        segment->memory_size = swi_elf_take_word(elf, &in);
        if (!elf->is_64)
            segment->flags = swi_take_u32(&in);
        segment->align = swi_elf_take_word(elf, &in);
    }
    return !in.failed;
}

/* Returns NULL, or what is wrong. */
static const char *read_headers(struct swi_elf *elf)
{
    uint8_t buffer[sizeof(Elf64_Ehdr)];
    struct swi_cursor in = fetch(elf, elf->header, buffer, sizeof buffer);
    const uint8_t *ident = swi_take(&in, EI_NIDENT);
    if (!ident || memcmp(ident, ELFMAG, SELFMAG) != 0)
        return "not an ELF file";
    elf->is_64 = ident[EI_CLASS] == ELFCLASS64;
    if (ident[EI_DATA] != ELFDATA2LSB || (!elf->is_64 && ident[EI_CLASS] != ELFCLASS32))
        return "not a little-endian ELF32 or ELF64 file";
    swi_take_u16(&in); /* e_type */
    elf->machine = swi_take_u16(&in);
    swi_take_u32(&in);           /* e_version */
    swi_elf_take_word(elf, &in); /* e_entry */
    uint64_t segments_offset = swi_elf_take_word(elf, &in);
    elf->sections_offset = swi_elf_take_word(elf, &in);
    swi_take(&in, sizeof(uint32_t) + sizeof(uint16_t)); /* e_flags, e_ehsize */
    size_t segment_size = swi_take_u16(&in);
    elf->segment_count = swi_take_u16(&in);
    size_t section_size = swi_take_u16(&in);
    elf->section_count = swi_take_u16(&in);
    elf->section_names = swi_take_u16(&in);
    if (section_size != section_bytes(elf))
        elf->sections_offset = 0;
    if (in.failed || (elf->segment_count && segment_size != segment_bytes(elf)))
        return "its ELF header is cut or damaged";
    if (elf->segment_count > SWI_ELF_MAX_SEGMENTS)
        return "it has more than 64 program headers";
    return read_segments(elf, segments_offset) ? NULL : "its program headers are cut";
}

/* Counts too large for the ELF header stand in section 0. */
static void count_sections(struct swi_elf *elf)
{
    uint64_t count = elf->section_count;
    struct swi_elf_section first;
    elf->section_count = elf->sections_offset != 0;
    if (!swi_elf_section_at(elf, 0, &first)) {
        elf->section_count = 0;
        return;
    }
    count = count ? count : first.size;
    elf->section_count = (uint32_t)SWI_MIN(count, (uint64_t)SWI_ELF_MAX_SECTIONS);
    if (elf->section_names == SHN_XINDEX)
        elf->section_names = first.link;
}

static const char *init_file(struct swi_elf *elf, struct swi_memory file)
{
    *elf = (struct swi_elf){.source = file, .fd = -1};
    const char *fault = read_headers(elf);
    if (!fault)
        count_sections(elf);
    return fault;
}

int swi_elf_init(struct swi_elf *elf, struct swi_memory file)
{
    return init_file(elf, file) ? -ENOEXEC : 0;
}

int swi_elf_init_loaded(struct swi_elf *elf, struct swi_memory memory, uint64_t header)
{
    *elf = (struct swi_elf){.source = memory, .header = header, .fd = -1, .loaded = true};
    const struct swi_elf_segment *first = read_headers(elf) ? NULL : swi_elf_segment(elf, PT_LOAD);
    elf->section_count = 0;
    if (!first)
        return -ENOEXEC;
    elf->bias = header - (first->address - first->offset);
    return 0;
}

int swi_elf_open(struct swi_elf *elf, const char *path, struct swi_error *error)
{
    struct stat status;
    elf->fd = -1;
    int fd = swi_open_regular(path, true, &status);
    if (fd < 0)
        return swi_fail(error, fd, "%s: %s", path, swi_open_strerror(fd));
    const char *fault = init_file(elf, swi_file_memory(fd));
    if (fault) {
        swi_close(&fd);
        return swi_fail(error, -ENOEXEC, "%s: %s", path, fault);
    }
    elf->fd = fd;
    elf->size = (uint64_t)status.st_size;
    return 0;
}

void swi_elf_close(struct swi_elf *elf)
{
    swi_close(&elf->fd);
}

static size_t read_buffer(void *context, uint64_t offset, void *buffer, size_t size)
{
    const struct swi_cursor *bytes = context;
    size = SWI_MIN(size, swi_sub_saturating(bytes->size, offset));
    if (size)
        memcpy(buffer, bytes->start + offset, size);
    return size;
}

struct swi_memory swi_buffer_memory(const struct swi_cursor *bytes)
{
    return (struct swi_memory){read_buffer, (void *)bytes};
}

uint64_t swi_elf_place(const struct swi_elf *elf, uint64_t address, uint64_t *place)
{
    for (uint32_t i = 0; i < elf->segment_count; i++) {
        const struct swi_elf_segment *segment = &elf->segments[i];
        uint64_t into = address - segment->address;
        if (segment->type == PT_LOAD && into < segment->file_size) {
            *place = elf->loaded ? address + elf->bias : segment->offset + into;
            return segment->file_size - into;
        }
    }
    return 0;
}

static size_t read_by_address(void *elf, uint64_t address, void *buffer, size_t size)
{
    uint64_t place;
    uint64_t left = swi_elf_place(elf, address, &place);
    return left ? fetch(elf, place, buffer, SWI_MIN(size, left)).size : 0;
}

struct swi_memory swi_elf_memory(const struct swi_elf *elf)
{
    return (struct swi_memory){read_by_address, (void *)elf};
}

const struct swi_elf_segment *swi_elf_segment(const struct swi_elf *elf, uint32_t type)
{
    for (uint32_t i = 0; i < elf->segment_count; i++)
        if (elf->segments[i].type == type)
            return &elf->segments[i];
    return NULL;
}

static bool is_code(const struct swi_elf_segment *segment)
{
    return segment->type == PT_LOAD && (segment->flags & PF_X);
}

struct swi_code_region swi_elf_code_region(const struct swi_elf *elf)
{
    struct swi_code_region region = {0};
    for (uint32_t i = 0; i < elf->segment_count; i++) {
        const struct swi_elf_segment *segment = &elf->segments[i];
        if (!is_code(segment))
            continue;
        region.start = region.end ? SWI_MIN(region.start, segment->address) : segment->address;
        region.end = SWI_MAX(region.end, segment->address + segment->memory_size);
    }
    const struct swi_elf_segment *header = swi_elf_segment(elf, PT_GNU_EH_FRAME);
    struct swi_elf_section section;
    if (header && header->memory_size) {
        region.eh_frame_hdr = header->address;
    } else if (swi_elf_find_section(elf, SHT_NULL, ".eh_frame", &section)) {
        region.eh_frame = section.address;
        region.eh_frame_size = section.size;
    }
    return region;
}

bool swi_elf_offset_to_address(const struct swi_elf *elf, uint64_t offset, uint64_t *address)
{
    for (uint32_t i = 0; i < elf->segment_count; i++) {
        const struct swi_elf_segment *segment = &elf->segments[i];
        if (is_code(segment) && offset < segment->offset + segment->file_size &&
            swi_sub_saturating(segment->offset, offset) < LARGEST_PAGE) {
            *address = segment->address + offset - segment->offset;
            return true;
        }
    }
    return false;
}

bool swi_elf_same_layout(const struct swi_elf *a, const struct swi_elf *b)
{
    return a->sections_offset == b->sections_offset && a->segment_count == b->segment_count &&
           memcmp(a->segments, b->segments, a->segment_count * sizeof *a->segments) == 0;
}

static bool take_section(const struct swi_elf *elf, struct swi_cursor *table,
                         struct swi_elf_section *section)
{
    struct swi_cursor in = swi_take_cursor(table, section_bytes(elf));
    section->name = swi_take_u32(&in);
    section->type = swi_take_u32(&in);
    swi_elf_take_word(elf, &in); /* sh_flags */
    section->address = swi_elf_take_word(elf, &in);
    section->offset = swi_elf_take_word(elf, &in);
    section->size = swi_elf_take_word(elf, &in);
    section->link = swi_take_u32(&in);
    swi_take_u32(&in);           /* sh_info */
    swi_elf_take_word(elf, &in); /* sh_addralign */
    section->entry_size = swi_elf_take_word(elf, &in);
    return !in.failed;
}

bool swi_elf_section_at(const struct swi_elf *elf, uint32_t index, struct swi_elf_section *section)
{
    uint8_t buffer[sizeof(Elf64_Shdr)];
    if (index >= elf->section_count)
        return false;
    struct swi_cursor in =
        fetch(elf, elf->sections_offset + index * section_bytes(elf), buffer, section_bytes(elf));
    return take_section(elf, &in, section);
}

/* `head` holds the first of the names, which in most files is all of them. */
static bool name_is(const struct swi_elf *elf, const struct swi_elf_section *names,
                    struct swi_cursor head, uint64_t name, const char *expected)
{
    char text[SECTION_NAME_BYTES];
    size_t size = strlen(expected) + 1;
    swi_take(&head, name);
    const void *held = swi_take(&head, size);
    if (held)
        return memcmp(held, expected, size) == 0;
    return size <= sizeof text && swi_memory_read(&elf->source, names->offset + name, text, size) &&
           memcmp(text, expected, size) == 0;
}

bool swi_elf_find_section(const struct swi_elf *elf, uint32_t type, const char *name,
                          struct swi_elf_section *section)
{
    struct swi_elf_section names = {0};
    if (name && !swi_elf_section_at(elf, elf->section_names, &names))
        return false;
    uint8_t text[NAMES_HEAD_BYTES];
    struct swi_cursor head = {0};
    if (names.size)
        head = fetch(elf, names.offset, text, SWI_MIN(sizeof text, names.size));
    uint8_t buffer[SECTIONS_A_READ * sizeof(Elf64_Shdr)];
    struct swi_cursor in = {0};
    for (uint32_t i = 0; i < elf->section_count; i++) {
        if (i % SECTIONS_A_READ == 0)
            in = fetch(elf, elf->sections_offset + i * section_bytes(elf), buffer, sizeof buffer);
        if (!take_section(elf, &in, section))
            return false;
        bool fits = type == SHT_NULL ? section->type != SHT_NOBITS : section->type == type;
        if (fits && (!name || name_is(elf, &names, head, section->name, name)))
            return true;
    }
    return false;
}

static uint64_t round_up(uint64_t value, uint64_t align)
{
    return (value + align - 1) & ~(align - 1);
}

static void write_hex(struct swi_cursor bytes, char *hex)
{
    static const char digits[] = "0123456789abcdef";
    while (swi_cursor_left(&bytes)) {
        uint8_t byte = swi_take_u8(&bytes);
        *hex++ = digits[byte >> 4];
        *hex++ = digits[byte & 15];
    }
    *hex = '\0';
}

static uint64_t find_build_id(const struct swi_elf *elf, uint64_t start, uint64_t size,
                              uint64_t align, char *hex)
{
    uint8_t buffer[sizeof(Elf64_Nhdr) + sizeof ELF_NOTE_GNU + SWI_BUILD_ID_BYTES];
    uint64_t at = 0;
    for (int note = 0; note < MAX_NOTES && at < size; note++) {
        struct swi_cursor in = fetch(elf, start + at, buffer, SWI_MIN(sizeof buffer, size - at));
        uint64_t name_size = swi_take_u32(&in);
        uint64_t id_size = swi_take_u32(&in);
        uint32_t type = swi_take_u32(&in);
        const void *name = swi_take(&in, sizeof ELF_NOTE_GNU);
        if (!name)
            return 0;
        at = round_up(at + sizeof(Elf64_Nhdr) + name_size, align);
        if (type == NT_GNU_BUILD_ID && name_size == sizeof ELF_NOTE_GNU &&
            memcmp(name, ELF_NOTE_GNU, name_size) == 0) {
            write_hex(swi_take_cursor(&in, SWI_MIN(id_size, (uint64_t)SWI_BUILD_ID_BYTES)), hex);
            return *hex ? start + at : 0;
        }
        at = round_up(at + id_size, align);
    }
    return 0;
}

uint64_t swi_elf_build_id(const struct swi_elf *elf, char hex[SWI_BUILD_ID_HEX_BYTES])
{
    uint64_t found = 0;
    *hex = '\0';
    for (uint32_t i = 0; i < elf->segment_count && !found; i++) {
        const struct swi_elf_segment *notes = &elf->segments[i];
        if (notes->type == PT_NOTE)
            found = find_build_id(elf, elf->loaded ? notes->address + elf->bias : notes->offset,
                                  notes->file_size, notes->align == 8 ? 8 : 4, hex);
    }
    /* A debug file may keep program headers that no longer describe it. */
    struct swi_elf_section notes;
    if (!found && swi_elf_find_section(elf, SHT_NOTE, ".note.gnu.build-id", &notes))
        found = find_build_id(elf, notes.offset, notes.size, 4, hex);
    return found;
}
