/* The built-in interpreter of DWARF call frame instructions.
 *
 * libunwind cannot serve everywhere. It takes locks that a crash or a fork can strand, so signal
 * handlers and forked children must do without it; a static program cannot load it privately; and
 * distributions build it for glibc only. The tests hold the two interpreters to the same answers.
 */
#include "unwind/cfi/rule.h"

enum {
    CFA_NOP = 0x00,
    CFA_SET_LOC = 0x01,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_DEF_CFA_SF = 0x12,
    CFA_DEF_CFA_OFFSET_SF = 0x13,
    CFA_VAL_OFFSET = 0x14,
    CFA_VAL_OFFSET_SF = 0x15,
    CFA_VAL_EXPRESSION = 0x16,
    CFA_NEGATE_RA_STATE_WITH_PC = 0x2c,
    CFA_NEGATE_RA_STATE = 0x2d,
    CFA_GNU_ARGS_SIZE = 0x2e,
    CFA_GNU_NEGATIVE_OFFSET_EXTENDED = 0x2f,
    /* These three hold an operand in their low six bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
    CFA_OPERAND_MASK = 0x3f,
};

enum { MAX_REMEMBERED = 8 };

struct row {
    struct swi_rule rule;
    /* An expression hides these two, but a later instruction may change one and mean both. */
    uint64_t cfa_register;
    int64_t cfa_offset;
};

struct interpreter {
    const struct swi_cie *cie;
    uint64_t pc;
    uint64_t location;
    bool has_expression; /* which may depend on pc */
    struct swi_cursor code;
    uint64_t code_address;
    struct row row;
    struct swi_rule initial;
    struct row remembered[MAX_REMEMBERED];
    size_t remembered_count;
};

static const struct swi_place unknown = {.kind = SWI_PLACE_UNKNOWN};

static int64_t take_factored(struct interpreter *in, bool is_signed)
{
    uint64_t value = is_signed ? (uint64_t)swi_take_sleb(&in->code) : swi_take_uleb(&in->code);
    return (int64_t)(value * (uint64_t)in->cie->data_alignment);
}

static bool take_expression(struct interpreter *in, bool push_cfa, struct swi_formula *formula)
{
    in->has_expression = true;
    struct swi_cursor expression = swi_take_cursor(&in->code, swi_take_uleb(&in->code));
    return swi_expression_reduce(expression, in->pc, push_cfa, formula);
}

static struct swi_place take_expression_place(struct interpreter *in, bool gives_address)
{
    struct swi_formula formula;
    if (!take_expression(in, true, &formula) || formula.scale || formula.addend)
        return unknown;
    if (!gives_address)
        return formula.place;
    if (formula.place.kind == SWI_PLACE_MEMORY)
        return unknown;
    formula.place.kind = SWI_PLACE_MEMORY;
    return formula.place;
}

static struct swi_place register_plus(uint64_t reg, int64_t offset)
{
    return reg < SWI_REG_COUNT ? swi_place(SWI_PLACE_VALUE, (unsigned)reg, offset) : unknown;
}

static struct swi_place take_place(struct interpreter *in, unsigned op, uint64_t reg)
{
    switch (op) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        return swi_place(SWI_PLACE_MEMORY, SWI_BASE_CFA,
                         take_factored(in, op == CFA_OFFSET_EXTENDED_SF));
    case CFA_GNU_NEGATIVE_OFFSET_EXTENDED:
        return swi_place(SWI_PLACE_MEMORY, SWI_BASE_CFA,
                         (int64_t)(0 - (uint64_t)take_factored(in, false)));
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
        return swi_place(SWI_PLACE_VALUE, SWI_BASE_CFA, take_factored(in, op == CFA_VAL_OFFSET_SF));
    case CFA_RESTORE_EXTENDED:
        return reg < SWI_REG_COUNT ? in->initial.saved[reg] : unknown;
    case CFA_UNDEFINED:
        return (struct swi_place){.kind = SWI_PLACE_UNDEFINED};
    case CFA_SAME_VALUE:
        return (struct swi_place){.kind = SWI_PLACE_SAME};
    case CFA_REGISTER:
        return register_plus(swi_take_uleb(&in->code), 0);
    case CFA_EXPRESSION:
    case CFA_VAL_EXPRESSION:
        return take_expression_place(in, op == CFA_EXPRESSION);
    default:
        in->code.failed = true;
        return unknown;
    }
}

/* Vector registers are read past. */
static void define_register(struct interpreter *in, unsigned op, uint64_t reg)
{
    struct swi_place place = take_place(in, op, reg);
    if (reg < SWI_REG_COUNT)
        in->row.rule.saved[reg] = place;
}

static void define_cfa(struct interpreter *in, unsigned op)
{
    struct row *row = &in->row;
    if (op == CFA_DEF_CFA_EXPRESSION) {
        if (!take_expression(in, false, &row->rule.cfa))
            row->rule.cfa.place = unknown;
        return;
    }
    if (op == CFA_DEF_CFA || op == CFA_DEF_CFA_SF || op == CFA_DEF_CFA_REGISTER)
        row->cfa_register = swi_take_uleb(&in->code);
    if (op == CFA_DEF_CFA || op == CFA_DEF_CFA_OFFSET)
        row->cfa_offset = (int64_t)swi_take_uleb(&in->code);
    else if (op != CFA_DEF_CFA_REGISTER)
        row->cfa_offset = take_factored(in, true);
    row->rule.cfa =
        (struct swi_formula){.place = register_plus(row->cfa_register, row->cfa_offset)};
}

static void remember_or_restore(struct interpreter *in, unsigned op)
{
    if (op == CFA_REMEMBER_STATE && in->remembered_count < MAX_REMEMBERED)
        in->remembered[in->remembered_count++] = in->row;
    else if (op == CFA_RESTORE_STATE && in->remembered_count > 0)
        in->row = in->remembered[--in->remembered_count];
    else
        in->code.failed = true;
}

static void run_extended(struct interpreter *in, unsigned op)
{
    switch (op) {
    case CFA_NOP:
    case CFA_NEGATE_RA_STATE:
    case CFA_NEGATE_RA_STATE_WITH_PC:
        break;
    case CFA_GNU_ARGS_SIZE:
        swi_take_uleb(&in->code);
        break;
    case CFA_SET_LOC:
        in->location =
            swi_ehframe_take_pointer(&in->code, in->cie->pointer_encoding, in->code_address);
        break;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        in->location +=
            swi_take_uint(&in->code, 1U << (op - CFA_ADVANCE_LOC1)) * in->cie->code_alignment;
        break;
    case CFA_REMEMBER_STATE:
    case CFA_RESTORE_STATE:
        remember_or_restore(in, op);
        break;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_SF:
    case CFA_DEF_CFA_REGISTER:
    case CFA_DEF_CFA_OFFSET:
    case CFA_DEF_CFA_OFFSET_SF:
    case CFA_DEF_CFA_EXPRESSION:
        define_cfa(in, op);
        break;
    default:
        define_register(in, op, swi_take_uleb(&in->code));
    }
}

/* In an SVE frame gcc gives a register's slot from sp, and leaves that standing when sp moves on.
 * The slot does not move, so at the end of its first row it is restated from the CFA. */
static void anchor_slots(struct swi_rule *rule)
{
    struct swi_place cfa = rule->cfa.place;
    if (!cfa.vg_factor || cfa.kind != SWI_PLACE_VALUE || cfa.base != SWI_REG_SP || rule->cfa.scale)
        return;
    for (unsigned reg = 0; reg < SWI_REG_COUNT; reg++) {
        struct swi_place *slot = &rule->saved[reg];
        if (slot->kind != SWI_PLACE_MEMORY || slot->base != SWI_REG_SP)
            continue;
        int vg_factor = slot->vg_factor - cfa.vg_factor;
        *slot = swi_place(SWI_PLACE_MEMORY, SWI_BASE_CFA, (int64_t)slot->offset - cfa.offset);
        slot->vg_factor = (int16_t)vg_factor;
        if (slot->vg_factor != vg_factor)
            *slot = unknown;
    }
}

static bool run(struct interpreter *in, struct swi_ehframe_window *window, struct swi_span *program)
{
    while (program->start < program->end && in->location <= in->pc) {
        in->code = swi_ehframe_look(window, *program);
        in->code_address = program->start;
        uint64_t location = in->location;
        unsigned op = swi_take_u8(&in->code);
        unsigned operand = op & CFA_OPERAND_MASK;
        if (op >= CFA_RESTORE)
            define_register(in, CFA_RESTORE_EXTENDED, operand);
        else if (op >= CFA_OFFSET)
            define_register(in, CFA_OFFSET_EXTENDED, operand);
        else if (op >= CFA_ADVANCE_LOC)
            in->location += operand * in->cie->code_alignment;
        else
            run_extended(in, op);
        if (in->code.failed)
            return false;
        if (in->location != location)
            anchor_slots(&in->row.rule);
        program->start += in->code.offset;
    }
    return true;
}

static bool begin(struct interpreter *in, struct swi_ehframe_window *window,
                  const struct swi_fde *fde, uint64_t pc)
{
    struct swi_span program = fde->cie.program;
    *in = (struct interpreter){.cie = &fde->cie, .pc = pc, .location = fde->code.start};
    if (fde->cie.return_column >= SWI_REG_COUNT || !run(in, window, &program))
        return false;
    in->initial = in->row.rule;
    return true;
}

static bool present_rule(const struct interpreter *in, struct swi_rule *rule)
{
    uint64_t column = in->cie->return_column;
    *rule = in->row.rule;
    rule->signal_frame = in->cie->signal_frame;
    rule->saved[SWI_REG_PC] = rule->saved[column];
    if (rule->saved[column].kind == SWI_PLACE_SAME)
        rule->saved[SWI_REG_PC] = column == SWI_REG_PC ? unknown : register_plus(column, 0);
    enum swi_place_kind return_kind = rule->saved[SWI_REG_PC].kind;
    return return_kind == SWI_PLACE_UNDEFINED ||
           (return_kind != SWI_PLACE_UNKNOWN && rule->cfa.place.kind >= SWI_PLACE_VALUE);
}

bool swi_cfi_rule(const struct swi_memory *memory, const struct swi_fde *fde, uint64_t pc,
                  struct swi_rule *rule)
{
    struct interpreter in;
    struct swi_ehframe_window window = {.memory = memory};
    struct swi_span program = fde->program;
    return begin(&in, &window, fde, pc) && run(&in, &window, &program) && present_rule(&in, rule);
}

void swi_cfi_each_row(const struct swi_memory *memory, const struct swi_fde *fde,
                      swi_row_visitor *visit, void *context)
{
    struct interpreter in;
    struct swi_ehframe_window window = {.memory = memory};
    struct swi_span program = fde->program;
    if (!begin(&in, &window, fde, fde->code.start) || in.location != fde->code.start)
        return;
    while (in.pc < fde->code.end && run(&in, &window, &program) && !in.has_expression) {
        uint64_t end = in.location > in.pc ? SWI_MIN(in.location, fde->code.end) : fde->code.end;
        struct swi_rule rule;
        if (present_rule(&in, &rule) && !visit(context, (struct swi_span){in.pc, end}, &rule))
            return;
        in.pc = end;
    }
}
