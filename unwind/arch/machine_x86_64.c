/* The x86-64 calling convention, and the start-up and signal code that goes without a table. */
#include "unwind/arch/machine.h"

enum { RBX = 3, R12 = 12 };

const struct swi_convention swi_convention = {
    .preserved = 1 << RBX | 1 << SWI_REG_FP | 0xf << R12,
    .pushed_bytes = SWI_WORD,
    .call_sizes = {5, 2, 3, 6, 4, 7},
    .record_ends_frame = true,
};

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define SYSCALL "\x0f\x05"
#define HAS(memory, address, bytes) has_bytes(memory, address, bytes, sizeof(bytes) - 1)
#define ENDS_WITH(memory, address, bytes) HAS(memory, (address) - (sizeof(bytes) - 1), bytes)

static bool has_bytes(const struct swi_memory *memory, uint64_t address, const char *bytes,
                      size_t size)
{
    char found[2 * SWI_INSTRUCTION_MAX_BYTES];
    return swi_memory_read(memory, address, found, size) && memcmp(found, bytes, size) == 0;
}

static uint64_t skip_landing_pad(const struct swi_memory *memory, uint64_t pc)
{
    return HAS(memory, pc, ENDBR64) ? pc + sizeof ENDBR64 - 1 : pc;
}

uint64_t swi_machine_stub_slot(const struct swi_memory *memory, uint64_t pc)
{
    uint8_t bytes[SWI_INSTRUCTION_MAX_BYTES];
    struct swi_instruction jump;
    pc = skip_landing_pad(memory, pc);
    if (HAS(memory, pc, "\x41\xbb")) /* mov $index,%r11d, as mold writes its stubs */
        pc += 6;
    size_t size = memory->read(memory->context, pc, bytes, sizeof bytes);
    bool jumps = swi_decode(swi_cursor(bytes, size), pc, &jump) && jump.flow == SWI_FLOW_JUMP;
    return jumps ? jump.slot : 0;
}

uint64_t swi_machine_call_slot(const struct swi_memory *memory, uint64_t pc)
{
    (void)memory, (void)pc;
    return 0; /* here such a call names its slot itself */
}

bool swi_machine_probe_loop(const struct swi_memory *memory, uint64_t pc,
                            struct swi_instruction *loop)
{
    /* Each puts the loop's goal in r11. The loop ends with cmp %r11,%rsp; jne. */
#define GCC_GOAL "\x4c\x8d\x9c\x24"           /* lea -SIZE(%rsp),%r11 */
#define CLANG_GOAL "\x49\x89\xe3\x49\x81\xeb" /* mov %rsp,%r11; sub $SIZE,%r11 */
    bool is_gcc = HAS(memory, pc, GCC_GOAL);
    uint64_t at = pc + (is_gcc ? sizeof GCC_GOAL : sizeof CLANG_GOAL) - 1;
    int32_t size;
    if ((!is_gcc && !HAS(memory, pc, CLANG_GOAL)) ||
        !swi_memory_read(memory, at, &size, sizeof size) ||
        !HAS(memory, at + sizeof size, "\x48\x81\xec")) /* sub $PAGE,%rsp */
        return false;
    for (uint64_t end = at; end - at < 2 * (uint64_t)SWI_INSTRUCTION_MAX_BYTES; end++) {
        if (ENDS_WITH(memory, end, "\x4c\x39\xdc\x75")) {
            *loop = (struct swi_instruction){.size = (uint8_t)(end + 1 - pc),
                                             .effect = SWI_STACK_ADD,
                                             .amount = is_gcc ? size : -(int64_t)size};
            return true;
        }
    }
    return false;
}

unsigned swi_machine_uses_of(struct swi_cursor bytes, uint64_t address, uint64_t function)
{
    unsigned uses = 0;
    int32_t operand;
    for (size_t at = 1; at + sizeof operand <= bytes.size; at++) {
        uint8_t opcode = bytes.start[at - 1];
        memcpy(&operand, bytes.start + at, sizeof operand);
        uint64_t distance = function - (address + at);
        bool is_short_jump = opcode == 0xeb || (opcode & 0xf0) == 0x70;
        if (distance - sizeof operand == (uint64_t)operand)
            uses |= opcode == 0xe8 ? SWI_USE_CALL : SWI_USE_ADDRESS;
        else if (function == (uint32_t)operand ||
                 (distance - 1 == (uint64_t)(int8_t)operand && is_short_jump))
            uses |= SWI_USE_ADDRESS;
    }
    return uses;
}

int swi_machine_tail_jump(const struct swi_memory *memory, uint64_t pc,
                          const struct swi_instruction *jump)
{
    /* The PLT's header pushes one word of the GOT and jumps through the next. */
    int32_t distance;
    if (!jump->slot)
        return -1;
    bool resolves = HAS(memory, pc - 6, "\xff\x35") &&
                    swi_memory_read(memory, pc - 4, &distance, sizeof distance) &&
                    pc + (uint64_t)distance + SWI_WORD == jump->slot;
    return resolves ? 2 * SWI_WORD : 0;
}

#define SIGRETURN_RAX "\x48\xc7\xc0\x0f\0\0\0" /* mov $SYS_rt_sigreturn,%rax */
#define SIGRETURN_EAX "\xb8\x0f\0\0\0"

bool swi_machine_signal_rule(const struct swi_memory *memory, uint64_t pc, struct swi_rule *rule)
{
    /* sp points at a ucontext_t. These are the positions in its gregs, by DWARF number. */
    enum { GREGS_OFFSET = 40 };
    static const uint8_t positions[SWI_REG_COUNT] = {13, 12, 14, 11, 9, 8, 10, 15, 0,
                                                     1,  2,  3,  4,  5, 6, 7,  16};
    if (!HAS(memory, pc, SIGRETURN_RAX SYSCALL) && !HAS(memory, pc, SIGRETURN_EAX SYSCALL) &&
        !ENDS_WITH(memory, pc + 2, SIGRETURN_RAX SYSCALL) &&
        !ENDS_WITH(memory, pc + 2, SIGRETURN_EAX SYSCALL))
        return false;
    *rule = (struct swi_rule){.signal_frame = true};
    for (unsigned reg = 0; reg < SWI_REG_COUNT; reg++)
        rule->saved[reg] =
            swi_place(SWI_PLACE_MEMORY, SWI_REG_SP, GREGS_OFFSET + SWI_WORD * positions[reg]);
    rule->cfa.place = rule->saved[SWI_REG_SP];
    return true;
}

bool swi_machine_is_root(const struct swi_memory *memory, uint64_t pc)
{
    /* glibc's ld.so: mov %rsp,%rdi; call _dl_start; mov %rax,%r12 */
    return (ENDS_WITH(memory, pc - 4, "\x48\x89\xe7\xe8") && HAS(memory, pc, "\x49\x89\xc4")) ||
           /* the same, later: xor %ebp,%ebp; call _dl_init; lea _dl_fini(%rip),%rdx */
           (ENDS_WITH(memory, pc - 4, "\x31\xed\xe8") && HAS(memory, pc, "\x48\x8d\x15")) ||
           /* glibc's makecontext: mov %rbx,%rsp; mov (%rsp),%rdi */
           HAS(memory, skip_landing_pad(memory, pc), "\x48\x89\xdc\x48\x8b\x3c\x24") ||
           /* musl's _start: xor %rbp,%rbp; mov %rsp,%rdi; lea; and $-16,%rsp; call _start_c */
           (ENDS_WITH(memory, pc - 4, "\x48\x83\xe4\xf0\xe8") &&
            ENDS_WITH(memory, pc - 13, "\x48\x31\xed\x48\x89\xe7\x48\x8d\x35")) ||
           /* musl's clone: xor %ebp,%ebp; pop %rdi; call *%r9 */
           ENDS_WITH(memory, pc, "\x31\xed\x5f\x41\xff\xd1");
}

#define CLONE "\xb8\x38\0\0\0" SYSCALL
#define CLONE3 "\xb8\xb3\x01\0\0" SYSCALL

bool swi_machine_follows_clone(const struct swi_memory *memory, uint64_t pc)
{
    /* The call itself is followed by test %rax,%rax; jl; jz. */
    static const uint8_t distances[] = {0, 3, 5};
    for (size_t i = 0; i < SWI_COUNT_OF(distances); i++)
        if (ENDS_WITH(memory, pc - distances[i], CLONE) ||
            ENDS_WITH(memory, pc - distances[i], CLONE3))
            return true;
    return false;
}
