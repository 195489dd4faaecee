/* The target for ELF files: headers, notes, symbols, stubs, unwind tables and .gnu_debugdata. */
#include "symbolize/debugdata.h"
#include "symbolize/image.h"
#include "symbolize/lookup.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

enum { SECTIONS = 32, ADDRESSES = 2 * SECTIONS + 32 };

static void take_symbol(void *context, size_t index, const struct swi_symbol *symbol)
{
    bool *answered = context;
    REQUIRE(index < ADDRESSES && !answered[index]);
    answered[index] = true;
    if (symbol->name)
        REQUIRE(strlen(symbol->name) < 16 << 10 && strlen(symbol->mangled) < 16 << 10);
}

static int compare(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Asks for the start and middle of each section, and for addresses spread over the code. */
static void look_up(const struct swi_elf *elf, const struct swi_elf *debug)
{
    uint64_t addresses[ADDRESSES];
    size_t count = 0;
    struct swi_elf_section section;
    for (uint32_t i = 0; i < SECTIONS && swi_elf_section_at(elf, i, &section); i++) {
        addresses[count++] = section.address;
        addresses[count++] = section.address + section.size / 2;
    }
    struct swi_code_region code = swi_elf_code_region(elf);
    for (uint64_t i = 0; i < ADDRESSES - 2 * SECTIONS; i++)
        addresses[count++] = code.start + (code.end - code.start) / (ADDRESSES - 2 * SECTIONS) * i;
    qsort(addresses, count, sizeof *addresses, compare);
    for (int data = 0; data < 2; data++) {
        bool answered[ADDRESSES] = {0};
        swi_lookup(elf, debug, &(struct swi_query){addresses, count, data, take_symbol, answered},
                   NULL);
    }
}

static void read_as_loaded(struct swi_memory memory, size_t size)
{
    struct swi_elf elf;
    if (swi_elf_init_loaded(&elf, memory, 0) == 0)
        look_up(&elf, NULL);
    struct swi_image_candidates candidates = {0};
    struct swi_mapping mapping = {.end = size, .inode = 1, .readable = true, .executable = true};
    struct swi_image image = {0};
    swi_image_note_mapping(&candidates, &mapping);
    if (swi_image_identify(&memory, "", &candidates, &mapping, &image))
        swi_image_in_place(&memory, &image);
}

bool fuzz_elf(struct swi_cursor input)
{
    struct swi_elf elf;
    struct swi_elf inner;
    if (swi_elf_init(&elf, swi_buffer_memory(&input)))
        return false;
    char id[SWI_BUILD_ID_HEX_BYTES];
    uint64_t address;
    swi_elf_build_id(&elf, id);
    REQUIRE(strspn(id, "0123456789abcdef") == strlen(id));
    swi_elf_offset_to_address(&elf, 0x1000, &address);
    struct swi_debugdata_cache cache = {0};
    look_up(&elf, swi_debugdata_open(&cache, 1, &elf, &inner) ? &inner : NULL);
    swi_debugdata_deinit(&cache);
    read_as_loaded(swi_buffer_memory(&input), input.size);
    return true;
}
