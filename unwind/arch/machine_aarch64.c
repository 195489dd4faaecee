/* The aarch64 calling convention, and the start-up and signal code that goes without a table. */
#include "unwind/arch/machine.h"

#include "symbolize/plt.h"

const struct swi_convention swi_convention = {
    .preserved = UINT64_C(0x7ff) << 19, /* x19 to x29 */
    .call_sizes = {4},
};

#define BTI_C 0xd503245fU
#define SVC_0 0xd4000001U
#define MOV_X8(number) (0xd2800008U | (number) << 5)
#define BLR_X1 0xd63f0020U

enum { NR_EXIT = 93, NR_RT_SIGRETURN = 139, NR_CLONE = 220, NR_CLONE3 = 435 };

/* The instruction `index` places after pc; 0, which is none, if it cannot be read. */
static uint32_t word_at(const struct swi_memory *memory, uint64_t pc, int64_t index)
{
    uint32_t word;
    return swi_memory_read(memory, pc + (uint64_t)index * sizeof word, &word, sizeof word) ? word
                                                                                           : 0;
}

uint64_t swi_machine_stub_slot(const struct swi_memory *memory, uint64_t pc)
{
    if (word_at(memory, pc, 0) == BTI_C)
        pc += sizeof(uint32_t);
    uint32_t page = word_at(memory, pc, 0);
    uint32_t load = word_at(memory, pc, 1);
    return swi_aarch64_starts_stub(page, load) ? swi_aarch64_slot(pc, page, load) : 0;
}

/* Moves pc back to the instruction that last set `reg`, and returns that. 0 if a branch comes
 * first, or none is near. */
static uint32_t last_write(const struct swi_memory *memory, uint64_t *pc, uint32_t reg)
{
    enum { MAX_DISTANCE = 12 };
    for (int distance = 0; distance < MAX_DISTANCE; distance++) {
        *pc -= sizeof(uint32_t);
        uint32_t word = word_at(memory, *pc, 0);
        if (!word || (word & 0x1c000000) == 0x14000000)
            break;
        if ((word & 31) == reg)
            return word;
    }
    return 0;
}

uint64_t swi_machine_call_slot(const struct swi_memory *memory, uint64_t pc)
{
    /* adrp xA, page; ldr xB, [xA, offset]; blr xB */
    uint32_t load = last_write(memory, &pc, word_at(memory, pc, 0) >> 5 & 31);
    if ((load & 0xffc00000) != 0xf9400000)
        return 0;
    uint32_t page = last_write(memory, &pc, load >> 5 & 31);
    return (page & 0x9f000000) == 0x90000000 ? swi_aarch64_slot(pc, page, load) : 0;
}

bool swi_machine_probe_loop(const struct swi_memory *memory, uint64_t pc,
                            struct swi_instruction *loop)
{
    (void)memory, (void)pc, (void)loop;
    return false; /* gcc's table for such a frame is based on sp, and needs no frame pointer */
}

static unsigned use_by(uint32_t word, uint64_t pc, uint64_t function)
{
    enum { PAGE_MASK = 0xfff };
    struct swi_instruction instruction;
    uint64_t distance = function - pc;
    if ((word & 0x9f000000) == 0x90000000) /* adrp */
        return swi_aarch64_slot(pc, word, 0) == (function & ~(uint64_t)PAGE_MASK) ? SWI_USE_PAGE
                                                                                  : 0;
    if ((word & 0xffc00000) == 0x91000000 && (word >> 5 & 31) != SWI_REG_SP) /* add */
        return (word >> 10 & PAGE_MASK) == (function & PAGE_MASK) ? SWI_USE_OFFSET : 0;
    if ((word & 0xff000000) == 0x10000000) /* adr, to an instruction */
        return (word >> 5 & 0x7ffff) == (distance >> 2 & 0x7ffff) ? SWI_USE_ADDRESS : 0;
    if ((word & 0x1c000000) != 0x14000000 ||
        !swi_decode(swi_cursor(&word, sizeof word), pc, &instruction) ||
        instruction.target != function)
        return 0;
    return instruction.flow == SWI_FLOW_CALL ? SWI_USE_CALL : SWI_USE_ADDRESS;
}

unsigned swi_machine_uses_of(struct swi_cursor bytes, uint64_t address, uint64_t function)
{
    unsigned uses = 0;
    for (; swi_cursor_left(&bytes) >= sizeof(uint32_t); address += sizeof(uint32_t))
        uses |= use_by(swi_take_u32(&bytes), address, function);
    return uses;
}

int swi_machine_tail_jump(const struct swi_memory *memory, uint64_t pc,
                          const struct swi_instruction *jump)
{
    (void)jump;
    if ((word_at(memory, pc, 0) & ~0x20U) != 0xd61f0200) /* br x16, br x17 */
        return -1;
    /* The PLT's header begins with stp x16, x30, [sp, -16]! */
    return word_at(memory, pc, -4) == 0xa9bf7bf0 ? 2 * SWI_WORD : 0;
}

static bool is_system_call(const struct swi_memory *memory, uint64_t pc, int64_t index,
                           uint32_t number)
{
    return word_at(memory, pc, index) == SVC_0 && word_at(memory, pc, index - 1) == MOV_X8(number);
}

bool swi_machine_signal_rule(const struct swi_memory *memory, uint64_t pc, struct swi_rule *rule)
{
    /* sp points at a siginfo_t and a ucontext_t, which has x0 to x30, sp and pc in DWARF's order.
     */
    enum { REGS_OFFSET = 128 + 176 + SWI_WORD };
    if (!is_system_call(memory, pc, 1, NR_RT_SIGRETURN) &&
        !is_system_call(memory, pc, 0, NR_RT_SIGRETURN))
        return false;
    *rule = (struct swi_rule){.signal_frame = true};
    for (unsigned reg = 0; reg < SWI_REG_COUNT; reg++)
        rule->saved[reg] = swi_place(SWI_PLACE_MEMORY, SWI_REG_SP, REGS_OFFSET + SWI_WORD * reg);
    rule->cfa.place = rule->saved[SWI_REG_SP];
    return true;
}

bool swi_machine_is_root(const struct swi_memory *memory, uint64_t pc)
{
    /* musl's clone: blr x1; exit. glibc's ld.so, after _dl_init: adrp x0; add x0; mov x16, x21 */
    return (word_at(memory, pc, -1) == BLR_X1 && is_system_call(memory, pc, 1, NR_EXIT)) ||
           ((word_at(memory, pc, 0) & 0x9f00001f) == 0x90000000 &&
            word_at(memory, pc, 2) == 0xaa1503f0 && word_at(memory, pc, 3) == 0xd61f0200);
}

bool swi_machine_follows_clone(const struct swi_memory *memory, uint64_t pc)
{
    /* The call itself is followed by cmp x0, 0; b.eq. */
    for (int64_t index = -1; index >= -2; index--)
        if (is_system_call(memory, pc, index, NR_CLONE) ||
            is_system_call(memory, pc, index, NR_CLONE3))
            return true;
    return false;
}
