/* The bytes of the known table, and the rule that they give. */
#include "unwind/cfi/known_table.h"

#include "unwind/arch/machine.h"

enum { IMAGE = 0x10000, CODE_BYTES = 64, FRAME_BYTES = 48, RETURN_SLOT = 3, FP_SLOT = 5 };
enum { DEF_CFA = 0x0c, DEF_CFA_OFFSET = 0x0e, ADVANCE = 0x40, OFFSET = 0x80, MINUS_8 = 0x78 };

static const struct image {
    uint8_t code[CODE_BYTES];
    struct {
        uint32_t length;
        uint32_t id;
        uint8_t version;
        char augmentation[3];
        uint8_t code_alignment;
        uint8_t data_alignment;
        uint8_t return_column;
        uint8_t augmentation_length;
        uint8_t pointer_encoding;
        uint8_t program[7];
    } cie;
    struct {
        uint32_t length;
        uint32_t cie_distance;
        uint64_t start;
        uint64_t size;
        uint8_t augmentation_length;
        uint8_t program[15];
    } fde;
} image = {
    .cie = {.length = sizeof image.cie - sizeof image.cie.length,
            .version = 1,
            .augmentation = "zR",
            .code_alignment = 1,
            .data_alignment = MINUS_8,
            .return_column = SWI_REG_RA,
            .augmentation_length = 1,
            .program = {DEF_CFA, SWI_REG_SP, 0}},
    .fde = {.length = sizeof image.fde - sizeof image.fde.length,
            .cie_distance = sizeof image.cie + sizeof image.fde.length,
            .start = IMAGE,
            .size = CODE_BYTES,
            /* The second row holds pc. */
            .program = {ADVANCE | 8, DEF_CFA_OFFSET, FRAME_BYTES, OFFSET | SWI_REG_RA, RETURN_SLOT,
                        OFFSET | SWI_REG_FP, FP_SLOT, ADVANCE | 32, DEF_CFA_OFFSET, 0}},
};

static size_t read_image(void *context, uint64_t address, void *buffer, size_t size)
{
    (void)context;
    uint64_t offset = address - IMAGE;
    if (offset >= sizeof image)
        return 0;
    size = SWI_MIN(size, sizeof image - offset);
    memcpy(buffer, (const char *)&image + offset, size);
    return size;
}

const struct swi_known_table swi_known_table = {
    .memory = {read_image, NULL},
    .fde = {.address = IMAGE + offsetof(struct image, fde), .code = {IMAGE, IMAGE + CODE_BYTES}},
    .pc = IMAGE + 24,
};

static bool is_slot(struct swi_place place, int slot)
{
    return swi_place_is(place, SWI_PLACE_MEMORY, SWI_BASE_CFA) && place.offset == -slot * SWI_WORD;
}

bool swi_is_known_rule(const struct swi_rule *rule)
{
    for (unsigned reg = 0; reg < SWI_REG_COUNT; reg++)
        if ((swi_convention.preserved >> reg & 1) && reg != SWI_REG_FP &&
            rule->saved[reg].kind != SWI_PLACE_SAME)
            return false;
    return swi_place_is(rule->cfa.place, SWI_PLACE_VALUE, SWI_REG_SP) &&
           rule->cfa.place.offset == FRAME_BYTES && is_slot(rule->saved[SWI_REG_PC], RETURN_SLOT) &&
           is_slot(rule->saved[SWI_REG_FP], FP_SLOT);
}
