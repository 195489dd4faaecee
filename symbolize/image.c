/* Works out which ELF image an executable mapping belongs to, from memory. */
#include "symbolize/image.h"

#include "base/map.h"

void swi_image_note_mapping(struct swi_image_candidates *candidates,
                            const struct swi_mapping *mapping)
{
    if (!mapping->inode || !mapping->readable)
        return;
    if (mapping->inode != candidates->inode || mapping->device != candidates->device)
        candidates->count = 0;
    if (candidates->count == SWI_IMAGE_CANDIDATES) {
        /* The first is the likeliest, so the second gives way. */
        candidates->count--;
        memmove(&candidates->at[1], &candidates->at[2],
                (candidates->count - 1) * sizeof *candidates->at);
    }
    candidates->device = mapping->device;
    candidates->inode = mapping->inode;
    candidates->end = mapping->end;
    candidates->at[candidates->count].start = mapping->start;
    candidates->at[candidates->count++].offset = mapping->offset;
}

/* The executable segment that the mapping starts in. lld maps the first page of a small file
 * several times over, so an ELF header alone proves nothing: address and offset must both fit. */
static const struct swi_elf_segment *segment_of(const struct swi_elf *elf, uint64_t header_offset,
                                                const struct swi_mapping *mapping)
{
    uint64_t address = mapping->start - elf->bias;
    for (uint32_t i = 0; i < elf->segment_count; i++) {
        const struct swi_elf_segment *segment = &elf->segments[i];
        uint64_t offset = header_offset + segment->offset + address - segment->address;
        if (segment->type == PT_LOAD && (segment->flags & PF_X) &&
            address >= (segment->address & ~(swi_page_size() - 1)) &&
            address < segment->address + segment->memory_size &&
            (!mapping->inode || mapping->offset == offset))
            return segment;
    }
    return NULL;
}

/* gcc links a static executable without PT_GNU_EH_FRAME, and section headers are not loaded. */
static void find_static_eh_frame(const struct swi_elf *loaded, const char *exe,
                                 struct swi_code_region *code)
{
    struct swi_elf file;
    if (swi_elf_open(&file, exe, NULL) < 0)
        return;
    if (swi_elf_same_layout(loaded, &file))
        *code = swi_elf_code_region(&file);
    swi_elf_close(&file);
}

static void describe_code(const struct swi_elf *elf, const char *exe, uint64_t header_offset,
                          struct swi_loaded_module *module)
{
    const uint64_t page_mask = swi_page_size() - 1;
    struct swi_code_region code = swi_elf_code_region(elf);
    if (!code.eh_frame_hdr)
        find_static_eh_frame(elf, exe, &code);
    for (uint32_t i = 0; i < elf->segment_count; i++) {
        const struct swi_elf_segment *segment = &elf->segments[i];
        if (segment->type != PT_LOAD)
            continue;
        if (segment->address == code.start)
            module->file_offset = header_offset + (segment->offset & ~page_mask);
        code.image_end = SWI_MAX(code.image_end, segment->address + segment->file_size);
    }
    module->bias = elf->bias;
    module->header = elf->header;
    module->code = (struct swi_code_region){
        .start = (code.start + elf->bias) & ~page_mask,
        .end = (code.end + elf->bias + page_mask) & ~page_mask,
        .eh_frame_hdr = code.eh_frame_hdr ? code.eh_frame_hdr + elf->bias : 0,
        .eh_frame = code.eh_frame ? code.eh_frame + elf->bias : 0,
        .eh_frame_size = code.eh_frame_size,
        .image_start = elf->header,
        .image_end = code.image_end + elf->bias,
    };
}

/* The build id; without one, the part of the ELF header that depends on the file's size. */
static bool take_fingerprint(const struct swi_elf *elf, struct swi_image *image)
{
    struct swi_fingerprint *print = &image->fingerprint;
    print->address = swi_elf_build_id(elf, image->module.build_id);
    print->size = (uint8_t)SWI_MIN(strlen(image->module.build_id) / 2, sizeof print->bytes);
    if (!print->address) {
        print->address = elf->header + offsetof(Elf64_Ehdr, e_entry);
        print->size = sizeof print->bytes;
    }
    return swi_memory_read(&elf->source, print->address, print->bytes, print->size);
}

static bool identify_at(const struct swi_memory *memory, const char *exe, uint64_t header,
                        uint64_t header_offset, const struct swi_mapping *mapping,
                        struct swi_image *image)
{
    struct swi_elf elf;
    if (swi_elf_init_loaded(&elf, *memory, header) < 0 || !segment_of(&elf, header_offset, mapping))
        return false;
    describe_code(&elf, exe, header_offset, &image->module);
    /* A loader first maps the whole span with the access of the first segment. */
    image->whole = take_fingerprint(&elf, image) && mapping->end <= image->module.code.end;
    return true;
}

bool swi_image_identify(const struct swi_memory *memory, const char *exe,
                        const struct swi_image_candidates *candidates,
                        const struct swi_mapping *mapping, struct swi_image *image)
{
    *image = (struct swi_image){
        .module = {.code = {.start = mapping->start, .end = mapping->end},
                   .bias = mapping->start - mapping->offset,
                   .file_offset = mapping->offset},
        .device = mapping->device,
        .inode = mapping->inode,
    };
    struct swi_cursor name = mapping->name;
    if (swi_take_literal(&name, "[vdso]"))
        return identify_at(memory, exe, mapping->start, 0, mapping, image);
    /* Some programs move their text to anonymous huge pages, in place, and align it to those. */
    const uint64_t huge_page = 2 << 20;
    bool related = mapping->inode ? mapping->inode == candidates->inode &&
                                        mapping->device == candidates->device
                                  : mapping->start - candidates->end <= huge_page;
    for (size_t i = related ? candidates->count : 0; i-- > 0;) {
        if (identify_at(memory, exe, candidates->at[i].start, candidates->at[i].offset, mapping,
                        image)) {
            image->device = candidates->device;
            image->inode = candidates->inode;
            return true;
        }
    }
    return false;
}

static bool is_part_of(const struct swi_elf *elf, const struct swi_mapping *mapping)
{
    uint64_t address = mapping->start - elf->bias;
    for (uint32_t i = 0; i < elf->segment_count; i++) {
        const struct swi_elf_segment *segment = &elf->segments[i];
        if (segment->type == PT_LOAD && address >= (segment->address & ~(swi_page_size() - 1)) &&
            address < segment->address + segment->file_size &&
            mapping->offset == segment->offset + address - segment->address)
            return true;
    }
    return false;
}

bool swi_image_identify_moved(const struct swi_memory *memory, const char *exe, uint64_t header,
                              const struct swi_mapping *rest, struct swi_image *image)
{
    struct swi_elf elf;
    if (swi_elf_init_loaded(&elf, *memory, header) < 0 || !is_part_of(&elf, rest))
        return false;
    *image = (struct swi_image){.device = rest->device, .inode = rest->inode};
    describe_code(&elf, exe, 0, &image->module);
    image->whole = take_fingerprint(&elf, image);
    return true;
}

bool swi_image_in_place(const struct swi_memory *memory, const struct swi_image *image)
{
    const struct swi_fingerprint *print = &image->fingerprint;
    uint8_t bytes[SWI_FINGERPRINT_BYTES];
    return !print->size || (swi_memory_read(memory, print->address, bytes, print->size) &&
                            memcmp(bytes, print->bytes, print->size) == 0);
}
