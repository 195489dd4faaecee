/* Decodes aarch64 instructions as far as unwinding needs: where they send control, and what they do
 * to the registers. */
#include "unwind/arch/machine.h"

#include "symbolize/plt.h"

enum { FP = 29, LR = 30, SP = 31, INSTRUCTION_BYTES = 4 };

static unsigned field(uint32_t word, unsigned low, unsigned width)
{
    return (word >> low) & ((1U << width) - 1);
}

static int64_t signed_field(uint32_t word, unsigned low, unsigned width)
{
    int64_t sign = INT64_C(1) << (width - 1);
    return ((int64_t)field(word, low, width) ^ sign) - sign;
}

static void describe_flow(uint32_t word, uint64_t pc, struct swi_instruction *out)
{
    int64_t distance;
    if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
        out->flow = word >> 31 ? SWI_FLOW_CALL : SWI_FLOW_JUMP;
        distance = signed_field(word, 0, 26);
    } else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) {
        out->flow = SWI_FLOW_BRANCH; /* b.cond, cbz, cbnz */
        distance = signed_field(word, 5, 19);
    } else if ((word & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
        out->flow = SWI_FLOW_BRANCH;
        distance = signed_field(word, 5, 14);
    } else {
        static const enum swi_flow by_register[] = {SWI_FLOW_JUMP, SWI_FLOW_CALL, SWI_FLOW_RETURN,
                                                    SWI_FLOW_TRAP};
        if ((word & 0xfe9f0000) == 0xd61f0000) /* br, blr, ret, and their authenticating forms */
            out->flow = by_register[field(word, 21, 2)];
        else if ((word & 0xffe0001f) == 0xd4200000 || word >> 16 == 0) /* brk, udf */
            out->flow = SWI_FLOW_TRAP;
        return;
    }
    out->target = pc + (uint64_t)(distance * INSTRUCTION_BYTES);
}

static void describe_add_immediate(uint32_t word, struct swi_instruction *out)
{
    unsigned to = field(word, 0, 5);
    unsigned from = field(word, 5, 5);
    int64_t amount = (int64_t)field(word, 10, 12) << (field(word, 22, 1) ? 12 : 0);
    out->amount = field(word, 30, 1) ? -amount : amount;
    if (to == FP)
        out->effect = from == SP ? SWI_STACK_FP_FROM_SP : SWI_STACK_FP_UNKNOWN;
    else if (to == SP && from == SP)
        out->effect = SWI_STACK_ADD;
    else if (to == SP)
        out->effect = from == FP ? SWI_STACK_SP_FROM_FP : SWI_STACK_UNKNOWN;
}

static void transfer(unsigned reg, bool loads, int64_t offset, struct swi_instruction *out)
{
    struct swi_transfer how = {loads ? SWI_TRANSFER_RESTORE : SWI_TRANSFER_SAVE, (int32_t)offset};
    if (reg == FP)
        out->fp = how;
    else if (reg == LR)
        out->link = how;
}

/* `indexing` is 1 to move sp after the access and 3 to move it before. Returns the offset of the
 * access from the sp that results. */
static int64_t index_sp(unsigned indexing, int64_t offset, struct swi_instruction *out)
{
    if (!(indexing & 1))
        return offset;
    out->effect = SWI_STACK_ADD;
    out->amount = offset;
    return indexing == 1 ? -offset : 0;
}

static void describe_stack_access(uint32_t word, struct swi_instruction *out)
{
    bool is_vector = field(word, 26, 1);
    bool loads = field(word, 22, 1);
    unsigned size = field(word, 30, 2);
    if ((word & 0x3a000000) == 0x28000000) { /* ldp, stp */
        int64_t scale = 4 << (is_vector ? size : size / 2);
        int64_t offset = index_sp(field(word, 23, 2), signed_field(word, 15, 7) * scale, out);
        if (!is_vector && size == 2) {
            transfer(field(word, 0, 5), loads, offset, out);
            transfer(field(word, 10, 5), loads, offset + SWI_WORD, out);
        }
    } else if ((word & 0x3b200000) == 0x38000000) { /* ldr, str with nine signed bits */
        int64_t offset = index_sp(field(word, 10, 2), signed_field(word, 12, 9), out);
        if (!is_vector && size == 3)
            transfer(field(word, 0, 5), loads, offset, out);
    } else if ((word & 0xff800000) == 0xf9000000) { /* ldr, str with twelve scaled bits */
        transfer(field(word, 0, 5), loads, (int64_t)field(word, 10, 12) * SWI_WORD, out);
    }
}

/* Whether it computes or loads an integer. */
static bool writes_first_register(uint32_t word)
{
    return (word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000 ||
           (word & 0x0e400000) == 0x08400000;
}

static void describe_stack(uint32_t word, struct swi_instruction *out)
{
    unsigned to = field(word, 0, 5);
    bool may_write_sp = (word & 0xbfe00000) == 0x8b200000 || /* add, sub with a register */
                        (word & 0xff800000) == 0x92000000 || /* and */
                        (word & 0xffa0f800) == 0x04205000;   /* addvl, addpl */
    if ((word & 0xbf800000) == 0x91000000)
        describe_add_immediate(word, out);
    else if ((word & 0x0a000000) == 0x08000000 && field(word, 5, 5) == SP)
        describe_stack_access(word, out);
    else if (to == SP && may_write_sp)
        out->effect = SWI_STACK_UNKNOWN;
    else if (to == FP && writes_first_register(word))
        out->effect = SWI_STACK_FP_UNKNOWN;
}

static void add_move(struct swi_instruction *out, unsigned to, unsigned from, bool loads,
                     int64_t offset)
{
    out->moves[out->move_count++] = (struct swi_move){(uint8_t)to, (uint8_t)from, loads, offset};
}

static void describe_moves(uint32_t word, uint64_t pc, struct swi_instruction *out)
{
    unsigned to = field(word, 0, 5);
    unsigned from = field(word, 5, 5);
    if (out->flow == SWI_FLOW_CALL && !out->target) {
        add_move(out, SWI_REG_PC, from, false, 0);
    } else if ((word & 0xffc00000) == 0xf9400000) { /* ldr with twelve scaled bits */
        add_move(out, to, from, true, (int64_t)field(word, 10, 12) * SWI_WORD);
    } else if ((word & 0xffe00c00) == 0xf8400000) { /* ldur */
        add_move(out, to, from, true, signed_field(word, 12, 9));
    } else if ((word & 0xffc00000) == 0xf9000000 && from == FP && to != SP) { /* str */
        add_move(out, SWI_MOVE_LOCAL, to, false, (int64_t)field(word, 10, 12) * SWI_WORD);
    } else if ((word & 0xffe00c00) == 0xf8000000 && from == FP && to != SP) { /* stur */
        add_move(out, SWI_MOVE_LOCAL, to, false, signed_field(word, 12, 9));
    } else if ((word & 0xffc00000) == 0xa9400000) { /* ldp */
        int64_t offset = signed_field(word, 15, 7) * SWI_WORD;
        add_move(out, to, from, true, offset);
        add_move(out, field(word, 10, 5), from, true, offset + SWI_WORD);
    } else if ((word & 0xffe0ffe0) == 0xaa0003e0 && field(word, 16, 5) != SP) { /* mov */
        add_move(out, to, field(word, 16, 5), false, 0);
    } else if ((word & 0xbf800000) == 0x91000000) { /* add, sub */
        add_move(out, to, from, false, out->amount);
    } else if ((word & 0x9f000000) == 0x90000000) { /* adrp */
        add_move(out, to, SWI_MOVE_CONSTANT, false, (int64_t)swi_aarch64_slot(pc, word, 0));
    } else if (writes_first_register(word) && to != SP) { /* 31 is mostly the zero register */
        add_move(out, to, SWI_MOVE_UNKNOWN, false, 0);
    }
}

bool swi_decode(struct swi_cursor code, uint64_t pc, struct swi_instruction *instruction)
{
    uint32_t word = swi_take_u32(&code);
    if (code.failed || pc % INSTRUCTION_BYTES)
        return false;
    *instruction = (struct swi_instruction){.size = INSTRUCTION_BYTES};
    describe_flow(word, pc, instruction);
    if (instruction->flow == SWI_FLOW_NEXT)
        describe_stack(word, instruction);
    describe_moves(word, pc, instruction);
    return true;
}
