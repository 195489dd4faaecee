/* Reduces the DWARF expressions of unwind tables to formulas, without knowing any register but pc.
 * That covers what compilers, linkers and assembly authors write: PLT stubs, signal trampolines,
 * realigned stacks, SVE frames, and OpenSSL's saved stack pointers. */
#include "unwind/cfi/rule.h"

enum {
    OP_DEREF = 0x06,
    OP_CONST1U = 0x08,
    OP_CONST8S = 0x0f,
    OP_CONSTU = 0x10,
    OP_CONSTS = 0x11,
    OP_DUP = 0x12,
    OP_DROP = 0x13,
    OP_AND = 0x1a,
    OP_MINUS = 0x1c,
    OP_MUL = 0x1e,
    OP_PLUS = 0x22,
    OP_PLUS_UCONST = 0x23,
    OP_SHL = 0x24,
    OP_GE = 0x2a,
    OP_LIT0 = 0x30,
    OP_LIT31 = 0x4f,
    OP_BREG0 = 0x70,
    OP_BREG31 = 0x8f,
    OP_BREGX = 0x92,
    OP_NOP = 0x96,
};

enum { NO_BASE = 0xff, MAX_TERMS = 8 };

/* aarch64's number for VG. The tables of other architectures never read that register. */
enum { REG_VG = 46 };

/* base + scale * index + vg_factor * VG + offset; once `loaded`, what is stored there, plus addend.
 */
struct term {
    uint64_t offset;
    uint64_t vg_factor;
    uint64_t addend;
    uint8_t base;
    uint8_t index;
    uint8_t scale;
    bool loaded;
};

struct machine {
    struct swi_cursor code;
    uint64_t pc;
    struct term terms[MAX_TERMS];
    size_t count;
};

static struct term constant(uint64_t value)
{
    return (struct term){.offset = value, .base = NO_BASE};
}

/* Whether it depends on nothing, or on VG alone. */
static bool is_size(const struct term *term)
{
    return term->base == NO_BASE && !term->scale && !term->loaded;
}

static bool is_constant(const struct term *term)
{
    return is_size(term) && !term->vg_factor;
}

static bool push(struct machine *machine, struct term term)
{
    if (machine->count == MAX_TERMS)
        return false;
    machine->terms[machine->count++] = term;
    return true;
}

static bool push_register(struct machine *machine, uint64_t reg)
{
    uint64_t offset = (uint64_t)swi_take_sleb(&machine->code);
    if (reg == SWI_REG_PC)
        return push(machine, constant(machine->pc + offset));
    if (reg == REG_VG)
        return push(machine, (struct term){.offset = offset, .vg_factor = 1, .base = NO_BASE});
    return reg < SWI_REG_COUNT &&
           push(machine, (struct term){.offset = offset, .base = (uint8_t)reg});
}

/* The opcodes go by size, each unsigned and then signed. */
static uint64_t take_sized(struct swi_cursor *code, unsigned op)
{
    unsigned bytes = 1U << ((op - OP_CONST1U) / 2 % 4);
    uint64_t value = swi_take_uint(code, bytes);
    uint64_t sign = op % 2 && bytes ? UINT64_C(1) << (8 * bytes - 1) : 0;
    return (value ^ sign) - sign;
}

static bool add(struct term *sum, struct term other)
{
    if (is_size(sum)) {
        struct term first = *sum;
        *sum = other;
        other = first;
    }
    sum->vg_factor += other.vg_factor;
    if (is_size(&other)) {
        *(sum->loaded ? &sum->addend : &sum->offset) += other.offset;
        return !sum->loaded || !other.vg_factor;
    }
    if (sum->loaded || sum->scale || other.loaded || other.base != NO_BASE)
        return false;
    sum->offset += other.offset;
    sum->index = other.index;
    sum->scale = other.scale;
    return true;
}

static bool multiply(struct term *term, uint64_t factor)
{
    term->offset *= factor;
    term->vg_factor *= factor;
    if (is_size(term))
        return true;
    if (term->loaded || term->scale || !factor || factor > UINT8_MAX)
        return false;
    term->index = term->base;
    term->scale = (uint8_t)factor;
    term->base = NO_BASE;
    return true;
}

static bool combine(unsigned op, struct term *left, struct term right)
{
    if (op == OP_PLUS)
        return add(left, right);
    if (op == OP_MINUS)
        return is_size(&right) && multiply(&right, UINT64_MAX) && add(left, right);
    if (op == OP_MUL && is_constant(left)) {
        uint64_t factor = left->offset;
        *left = right;
        return multiply(left, factor);
    }
    if (!is_constant(&right))
        return false;
    if (op == OP_MUL)
        return multiply(left, right.offset);
    if (op == OP_SHL)
        return right.offset < 64 && multiply(left, UINT64_C(1) << right.offset);
    if (op == OP_AND)
        left->offset &= right.offset;
    else if (op == OP_GE)
        left->offset = (int64_t)left->offset >= (int64_t)right.offset;
    else
        return false;
    return is_constant(left);
}

static bool run_on_top(struct machine *machine, unsigned op)
{
    struct term *top = &machine->terms[machine->count - 1];
    switch (op) {
    case OP_DEREF:
        if (top->loaded)
            return false;
        top->loaded = true;
        return true;
    case OP_DUP:
        return push(machine, *top);
    case OP_DROP:
        machine->count--;
        return true;
    case OP_PLUS_UCONST:
        return add(top, constant(swi_take_uleb(&machine->code)));
    default:
        return --machine->count > 0 && combine(op, top - 1, *top);
    }
}

static bool run(struct machine *machine, unsigned op)
{
    if (op >= OP_LIT0 && op <= OP_LIT31)
        return push(machine, constant(op - OP_LIT0));
    if (op >= OP_CONST1U && op <= OP_CONST8S)
        return push(machine, constant(take_sized(&machine->code, op)));
    if (op == OP_CONSTU)
        return push(machine, constant(swi_take_uleb(&machine->code)));
    if (op == OP_CONSTS)
        return push(machine, constant((uint64_t)swi_take_sleb(&machine->code)));
    if (op >= OP_BREG0 && op <= OP_BREG31)
        return push_register(machine, op - OP_BREG0);
    if (op == OP_BREGX)
        return push_register(machine, swi_take_uleb(&machine->code));
    return op == OP_NOP || (machine->count && run_on_top(machine, op));
}

bool swi_expression_reduce(struct swi_cursor expression, uint64_t pc, bool push_cfa,
                           struct swi_formula *formula)
{
    struct machine machine = {.code = expression, .pc = pc};
    if (push_cfa)
        push(&machine, (struct term){.base = SWI_BASE_CFA});
    while (swi_cursor_left(&machine.code))
        if (!run(&machine, swi_take_u8(&machine.code)))
            return false;
    if (machine.code.failed || !machine.count)
        return false;
    const struct term *term = &machine.terms[machine.count - 1];
    enum swi_place_kind kind = term->loaded ? SWI_PLACE_MEMORY : SWI_PLACE_VALUE;
    *formula = (struct swi_formula){swi_place(kind, term->base, (int64_t)term->offset),
                                    (int32_t)term->addend, term->index, term->scale};
    formula->place.vg_factor = (int16_t)term->vg_factor;
    return term->base != NO_BASE && formula->place.kind == kind &&
           formula->place.vg_factor == (int64_t)term->vg_factor &&
           formula->addend == (int64_t)term->addend;
}
