/* What the unwinder must know of a CPU: its calling convention, and what an instruction does to the
 * flow of control and to the stack. machine_ARCH.c and decode_ARCH.c implement it. */
#ifndef SWI_UNWIND_ARCH_MACHINE_H
#define SWI_UNWIND_ARCH_MACHINE_H

#include "unwind/cfi/rule.h"

enum { SWI_WORD = 8, SWI_STACK_ALIGNMENT = 16, SWI_INSTRUCTION_MAX_BYTES = 16 };

struct swi_convention {
    uint64_t preserved;    /* a bit for each register that a call leaves as it was */
    uint8_t pushed_bytes;  /* by a call: a word, or none where there is a link register */
    uint8_t call_sizes[8]; /* of call instructions, the direct one first; 0 ends the list */
    /* The saved frame pointer and return address always lie just below the CFA. */
    bool record_ends_frame;
};

extern const struct swi_convention swi_convention;

enum swi_flow {
    SWI_FLOW_NEXT,
    SWI_FLOW_CALL,
    SWI_FLOW_JUMP,
    SWI_FLOW_BRANCH, /* a jump, or the next instruction */
    SWI_FLOW_RETURN,
    SWI_FLOW_TRAP,
};

enum swi_stack_effect {
    SWI_STACK_NONE,
    SWI_STACK_ADD,        /* sp += amount */
    SWI_STACK_UNKNOWN,    /* sp gets a value that the instruction does not tell */
    SWI_STACK_SP_FROM_FP, /* sp = fp + amount */
    SWI_STACK_FP_FROM_SP, /* fp = sp + amount */
    SWI_STACK_FP_UNKNOWN, /* fp is used as an ordinary register */
};

/* A store of a register to the stack, or a load from it. */
struct swi_transfer {
    enum { SWI_TRANSFER_NONE, SWI_TRANSFER_SAVE, SWI_TRANSFER_RESTORE } kind;
    int32_t offset; /* from sp, as the instruction leaves it */
};

enum { SWI_MOVE_CONSTANT = SWI_REG_COUNT, SWI_MOVE_UNKNOWN, SWI_MOVE_LOCAL };
enum { SWI_MAX_MOVES = 2 };

/* A register gets from + offset, or the word at that address. Registers have DWARF's numbers, and
 * an indirect call moves its target to SWI_REG_PC. Rare ways to write a register are not told. */
struct swi_move {
    uint8_t to;   /* a register; with SWI_MOVE_LOCAL, `from` is stored at fp + offset */
    uint8_t from; /* a register, SWI_MOVE_CONSTANT or SWI_MOVE_UNKNOWN */
    bool loads;
    int64_t offset;
};

struct swi_instruction {
    uint8_t size;
    enum swi_flow flow;
    uint64_t target; /* of a direct call, jump or branch; else 0 */
    uint64_t slot;   /* where an indirect one loads its target from, if that is fixed; else 0 */
    enum swi_stack_effect effect;
    int64_t amount;
    uint32_t alignment; /* with SWI_STACK_UNKNOWN: sp is only rounded down to this; else 0 */
    struct swi_transfer fp;
    struct swi_transfer link; /* the link register, where there is one */
    uint8_t move_count;
    struct swi_move moves[SWI_MAX_MOVES];
};

/* Decodes the instruction at the start of `code`, which lies at pc. False if it is none. */
bool swi_decode(struct swi_cursor code, uint64_t pc, struct swi_instruction *instruction);

/* Whether pc starts the loop in which stack-clash protection makes a large frame of fixed size, a
 * page at a time. Gives the loop as one instruction. */
bool swi_machine_probe_loop(const struct swi_memory *memory, uint64_t pc,
                            struct swi_instruction *loop);

enum swi_use {
    SWI_USE_CALL = 1,
    /* Some CPUs form an address in two instructions. A jump to it counts as both. */
    SWI_USE_PAGE = 2,
    SWI_USE_OFFSET = 4,
    SWI_USE_ADDRESS = SWI_USE_PAGE | SWI_USE_OFFSET,
};

/* The swi_use bits for all in `bytes`, which lie at `address`, that may be an instruction which
 * refers to `function`. It errs towards finding a use. */
unsigned swi_machine_uses_of(struct swi_cursor bytes, uint64_t address, uint64_t function);

/* If pc is the start of a PLT stub, the address of the pointer that it jumps through; else 0. */
uint64_t swi_machine_stub_slot(const struct swi_memory *memory, uint64_t pc);

/* For a call through a register at pc: the fixed address that the instructions before it load the
 * register from, as under -fno-plt; else 0. */
uint64_t swi_machine_call_slot(const struct swi_memory *memory, uint64_t pc);

/* For the indirect jump at pc: -1 unless it is known to leave its function. Else the bytes that
 * lie on the stack beyond those at a function's entry, as on the way to the loader's resolver. */
int swi_machine_tail_jump(const struct swi_memory *memory, uint64_t pc,
                          const struct swi_instruction *jump);

/* True, with the rule, if pc is in the code through which a signal handler returns. The kernel's
 * frame is fixed, and the table for this code is often missing. */
bool swi_machine_signal_rule(const struct swi_memory *memory, uint64_t pc, struct swi_rule *rule);

/* True if pc is a return address in code that starts a process, a thread or a context, and that
 * has no table to say so. */
bool swi_machine_is_root(const struct swi_memory *memory, uint64_t pc);

/* True if pc comes just after a clone system call, before parent and child have parted. */
bool swi_machine_follows_clone(const struct swi_memory *memory, uint64_t pc);

/* The register that holds the result of a system call. */
enum { SWI_REG_RESULT = 0 };

#endif
