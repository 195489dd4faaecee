/* Decodes x86-64 instructions as far as unwinding needs: their size, where they send control, and
 * what they do to the registers. A disassembler library would allocate, and is many times our size.
 */
#include "unwind/arch/machine.h"

/* The operands of each opcode. Capitals have a ModRM byte.
 *   . none      b, B one byte   w two bytes   e three bytes   d four bytes
 *   z, Z two or four bytes, by operand size   v the same, or eight with REX.W   a an address
 *   M ModRM alone   T one or four bytes only if it is TEST   p a prefix   x invalid */
static const char one_byte_operands[] = "MMMMbzxxMMMMbzxx"
                                        "MMMMbzxxMMMMbzxx"
                                        "MMMMbzpxMMMMbzpx"
                                        "MMMMbzpxMMMMbzpx"
                                        "pppppppppppppppp"
                                        "................"
                                        "xxxMppppzZbB...."
                                        "bbbbbbbbbbbbbbbb"
                                        "BZxBMMMMMMMMMMMM"
                                        "..........x....."
                                        "aaaa....bz......"
                                        "bbbbbbbbvvvvvvvv"
                                        "BBw.xxBZe.w..bx."
                                        "MMMMxxx.MMMMMMMM"
                                        "bbbbbbbbddxb...."
                                        "p.pp..TT......MM";

static const char two_byte_operands[] = "MMMMx.....x.xM.B"
                                        "MMMMMMMMMMMMMMMM"
                                        "MMMMxxxxMMMMMMMM"
                                        "......x.xxxxxxxx"
                                        "MMMMMMMMMMMMMMMM"
                                        "MMMMMMMMMMMMMMMM"
                                        "MMMMMMMMMMMMMMMM"
                                        "BBBBMMM.MMMMMMMM"
                                        "dddddddddddddddd"
                                        "MMMMMMMMMMMMMMMM"
                                        "...MBMMM...MBMMM"
                                        "MMMMMMMMMMBMMMMM"
                                        "MMBMBBBM........"
                                        "MMMMMMMMMMMMMMMM"
                                        "MMMMMMMMMMMMMMMM"
                                        "MMMMMMMMMMMMMMMM";

/* Registers as instructions number them. */
enum { RSP = 4, RBP = 5, RIP = 16, NO_REGISTER = 17 };
enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };
enum { MAP_ONE_BYTE, MAP_0F, MAP_0F38, MAP_0F3A };

struct fields {
    unsigned rex;
    bool short_operand;
    bool short_address;
    bool vector; /* VEX or EVEX */
    unsigned map;
    unsigned opcode;
    unsigned reg;    /* ModRM's register, or its extension of the opcode */
    unsigned direct; /* ModRM's other operand, if that is a register */
    unsigned base;   /* or its base, if it is memory without an index */
    int64_t displacement;
    int64_t immediate;
};

static int64_t take_signed(struct swi_cursor *code, unsigned bytes)
{
    uint64_t sign = bytes ? UINT64_C(1) << (8 * bytes - 1) : 0;
    return (int64_t)((swi_take_uint(code, bytes) ^ sign) - sign);
}

static void take_opcode(struct swi_cursor *code, struct fields *f)
{
    unsigned byte = swi_take_u8(code);
    for (; one_byte_operands[byte] == 'p'; byte = swi_take_u8(code)) {
        f->rex = (byte & 0xf0) == 0x40 ? byte : 0;
        f->short_operand |= byte == 0x66;
        f->short_address |= byte == 0x67;
    }
    f->vector = byte == 0xc4 || byte == 0xc5 || byte == 0x62;
    if (f->vector) {
        unsigned first = swi_take_u8(code);
        f->map = byte == 0xc5 ? MAP_0F : first & 7;
        swi_take(code, byte == 0x62 ? 2 : byte == 0xc4);
        byte = swi_take_u8(code);
    } else if (byte == 0x0f) {
        f->map = MAP_0F;
        byte = swi_take_u8(code);
        if (byte == 0x38 || byte == 0x3a) {
            f->map = byte == 0x38 ? MAP_0F38 : MAP_0F3A;
            byte = swi_take_u8(code);
        }
    }
    f->opcode = byte;
}

static unsigned extend(const struct fields *f, unsigned bits, unsigned rex_bit)
{
    return (bits & 7) | (f->rex & rex_bit ? 8 : 0);
}

static void take_modrm(struct swi_cursor *code, struct fields *f)
{
    unsigned modrm = swi_take_u8(code);
    unsigned mode = modrm >> 6;
    f->reg = extend(f, modrm >> 3, REX_R);
    if (mode == 3) {
        f->direct = extend(f, modrm, REX_B);
        return;
    }
    bool has_sib = (modrm & 7) == RSP;
    unsigned base = has_sib ? swi_take_u8(code) : modrm;
    bool indexed = has_sib && extend(f, base >> 3, REX_X) != RSP;
    bool absolute = mode == 0 && (base & 7) == RBP;
    if (absolute)
        f->base = has_sib ? NO_REGISTER : RIP;
    else if (!indexed)
        f->base = extend(f, base, REX_B);
    f->displacement = take_signed(code, absolute || mode == 2 ? 4 : mode);
}

static char operands_of(const struct fields *f)
{
    if (f->map == MAP_ONE_BYTE)
        return one_byte_operands[f->opcode];
    if (f->map == MAP_0F)
        return two_byte_operands[f->opcode];
    return f->map == MAP_0F3A ? 'B' : 'M';
}

static unsigned immediate_bytes(const struct fields *f, char operands)
{
    unsigned by_size = f->short_operand && !(f->rex & REX_W) ? 2 : 4;
    switch (operands) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'd':
        return 4;
    case 'z':
    case 'Z':
        return by_size;
    case 'v':
        return f->rex & REX_W ? 8 : by_size;
    case 'a':
        return f->short_address ? 4 : 8;
    case 'T':
        if ((f->reg & 7) > 1)
            return 0;
        return f->opcode == 0xf6 ? 1 : by_size;
    default:
        return 0;
    }
}

static enum swi_flow flow_of(const struct fields *f)
{
    unsigned op = f->opcode;
    if (f->map == MAP_0F && (op == 0x0b || op == 0xb9))
        return SWI_FLOW_TRAP;
    if (f->map != MAP_ONE_BYTE)
        return f->map == MAP_0F && (op & 0xf0) == 0x80 ? SWI_FLOW_BRANCH : SWI_FLOW_NEXT;
    if ((op & 0xf0) == 0x70 || (op & 0xfc) == 0xe0)
        return SWI_FLOW_BRANCH;
    if (op == 0xe8 || (op == 0xff && (f->reg & 7) == 2))
        return SWI_FLOW_CALL;
    if (op == 0xe9 || op == 0xeb || (op == 0xff && (f->reg & 7) == 4))
        return SWI_FLOW_JUMP;
    if (op == 0xc2 || op == 0xc3)
        return SWI_FLOW_RETURN;
    return op == 0xcc || op == 0xf4 ? SWI_FLOW_TRAP : SWI_FLOW_NEXT;
}

/* The whole register that a common integer instruction writes. */
static unsigned written_register(const struct fields *f)
{
    unsigned op = f->opcode;
    if (f->map == MAP_0F)
        return (op & 0xf0) == 0x40 || (op & 0xf6) == 0xb6 || op == 0xaf ? f->reg : NO_REGISTER;
    if (f->map != MAP_ONE_BYTE)
        return NO_REGISTER;
    if ((op < 0x38 && (op & 7) == 3) || op == 0x63 || op == 0x69 || op == 0x6b || op == 0x8b ||
        op == 0x8d)
        return f->reg;
    if ((op < 0x38 && (op & 7) == 1) || op == 0x87 || op == 0x89 || op == 0xc1 || op == 0xc7 ||
        ((op == 0x81 || op == 0x83) && (f->reg & 7) != 7))
        return f->direct;
    return (op & 0xf8) == 0xb8 ? extend(f, op, REX_B) : NO_REGISTER;
}

static void set_effect(struct swi_instruction *out, enum swi_stack_effect effect, int64_t amount)
{
    out->effect = effect;
    out->amount = amount;
}

static bool describe_push_or_pop(const struct fields *f, struct swi_instruction *out)
{
    unsigned op = f->opcode;
    unsigned reg = (op & 0xf0) == 0x50 ? extend(f, op, REX_B) : NO_REGISTER;
    if ((op & 0xf8) == 0x50 || op == 0x68 || op == 0x6a || op == 0x9c ||
        (op == 0xff && (f->reg & 7) == 6)) {
        set_effect(out, SWI_STACK_ADD, -SWI_WORD);
        if (reg == RBP)
            out->fp = (struct swi_transfer){SWI_TRANSFER_SAVE, 0};
    } else if ((op & 0xf8) == 0x58 || op == 0x8f || op == 0x9d || op == 0xc9) {
        set_effect(out, op == 0xc9 ? SWI_STACK_SP_FROM_FP : SWI_STACK_ADD, SWI_WORD);
        if (reg == RSP)
            out->effect = SWI_STACK_UNKNOWN;
        if (reg == RBP || op == 0xc9)
            out->fp = (struct swi_transfer){SWI_TRANSFER_RESTORE, -SWI_WORD};
    }
    return out->effect != SWI_STACK_NONE;
}

/* For a move or an address calculation, the register that the result is an offset from. */
static unsigned source_register(const struct fields *f)
{
    if (f->map != MAP_ONE_BYTE || !(f->rex & REX_W))
        return NO_REGISTER;
    if (f->opcode == 0x8d)
        return f->base;
    if (f->opcode == 0x89)
        return f->reg;
    return f->opcode == 0x8b ? f->direct : NO_REGISTER;
}

static void describe_write_to_sp(const struct fields *f, struct swi_instruction *out)
{
    bool with_immediate = f->map == MAP_ONE_BYTE && (f->opcode == 0x81 || f->opcode == 0x83);
    if (with_immediate && (f->reg == 0 || f->reg == 5))
        set_effect(out, SWI_STACK_ADD, f->reg == 0 ? f->immediate : -f->immediate);
    else if (source_register(f) == RSP)
        set_effect(out, SWI_STACK_ADD, f->displacement);
    else if (source_register(f) == RBP)
        set_effect(out, SWI_STACK_SP_FROM_FP, f->displacement);
    else
        out->effect = SWI_STACK_UNKNOWN;
    if (with_immediate && f->reg == 4 && f->immediate < 0) /* and */
        out->alignment = (uint32_t)-f->immediate;
}

static void describe_stack(const struct fields *f, struct swi_instruction *out)
{
    if (f->map == MAP_ONE_BYTE && describe_push_or_pop(f, out))
        return;
    unsigned written = written_register(f);
    bool moves_fp = f->map == MAP_ONE_BYTE && (f->opcode == 0x89 || f->opcode == 0x8b) &&
                    (f->rex & REX_W) && f->reg == RBP && f->base == RSP;
    if (moves_fp)
        out->fp = (struct swi_transfer){written == RBP ? SWI_TRANSFER_RESTORE : SWI_TRANSFER_SAVE,
                                        (int32_t)f->displacement};
    else if (written == RSP)
        describe_write_to_sp(f, out);
    else if (written == RBP && source_register(f) == RSP)
        set_effect(out, SWI_STACK_FP_FROM_SP, f->displacement);
    else if (written == RBP)
        out->effect = SWI_STACK_FP_UNKNOWN;
}

static uint8_t dwarf_number(unsigned reg)
{
    static const uint8_t first_eight[] = {0, 2, 1, 3, 7, 6, 4, 5};
    if (reg >= RIP)
        return reg == RIP ? SWI_MOVE_CONSTANT : SWI_MOVE_UNKNOWN;
    return reg < SWI_COUNT_OF(first_eight) ? first_eight[reg] : (uint8_t)reg;
}

static void describe_move(const struct fields *f, uint64_t next, struct swi_instruction *out)
{
    bool is_plain = f->map == MAP_ONE_BYTE;
    bool calls = out->flow == SWI_FLOW_CALL && f->opcode == 0xff;
    bool pops = is_plain && (f->opcode & 0xf8) == 0x58;
    unsigned to = pops ? extend(f, f->opcode, REX_B) : written_register(f);
    if (is_plain && f->opcode == 0x89 && f->rex & REX_W && f->base == RBP)
        out->moves[out->move_count++] =
            (struct swi_move){SWI_MOVE_LOCAL, dwarf_number(f->reg), false, f->displacement};
    if (!calls && to == NO_REGISTER)
        return;
    bool loads =
        f->direct == NO_REGISTER && (calls || (is_plain && f->opcode == 0x8b && f->rex & REX_W));
    unsigned from = loads ? f->base : calls ? f->direct : source_register(f);
    out->moves[out->move_count++] =
        (struct swi_move){calls ? SWI_REG_PC : dwarf_number(to), dwarf_number(from), loads,
                          (int64_t)(from == RIP ? next : 0) + f->displacement};
}

bool swi_decode(struct swi_cursor code, uint64_t pc, struct swi_instruction *instruction)
{
    struct fields f = {.reg = NO_REGISTER, .direct = NO_REGISTER, .base = NO_REGISTER};
    take_opcode(&code, &f);
    char operands = operands_of(&f);
    if (operands >= 'A' && operands <= 'Z')
        take_modrm(&code, &f);
    f.immediate = take_signed(&code, immediate_bytes(&f, operands));
    if (code.failed || operands == 'x' || code.offset >= SWI_INSTRUCTION_MAX_BYTES)
        return false;

    *instruction = (struct swi_instruction){.size = (uint8_t)code.offset};
    if (f.vector)
        return true;
    uint64_t next = pc + code.offset;
    instruction->flow = flow_of(&f);
    describe_move(&f, next, instruction);
    if (instruction->flow == SWI_FLOW_NEXT)
        describe_stack(&f, instruction);
    else if (f.opcode == 0xff)
        instruction->slot = f.base == RIP ? next + (uint64_t)f.displacement : 0;
    else if (instruction->flow < SWI_FLOW_RETURN)
        instruction->target = next + (uint64_t)f.immediate;
    return true;
}
