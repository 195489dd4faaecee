/* The interface to a virtual machine: an interpreter in a process, whose own frames are spliced
 * among the native ones. A language implements struct swi_language and gets a row in vm/tracker.c.
 * All of it is pure, over a view of memory that can fail, so it works in a signal handler and on
 * another process, and never calls into the interpreter or takes its locks. */
#ifndef SWI_UNWIND_VM_VM_H
#define SWI_UNWIND_VM_VM_H

#include "symbolize/elf.h"
#include "table/fault_record.h"
#include "unwind/python/state.h"
#include "unwind/unwind.h"

enum { SWI_SCRIPT_DEPTH_MAX = 1024, SWI_SCRIPT_TEXT_BYTES = 128 << 10 };

struct swi_script_frame {
    /* An address among the locals of the native frame that runs this one. */
    uint64_t anchor;
    uint32_t function; /* these two are offsets in the stack's text */
    uint32_t file;
    uint32_t line; /* 0 if unknown */
};

/* One thread's interpreted frames, and what the reader remembers for the next reading of any thread
 * of that VM. It starts zeroed, and only a few of its pages are ever touched. */
struct swi_script_stack {
    size_t count;
    bool is_cut; /* it has outer frames that did not fit */
    size_t text_used;
    struct swi_script_frame frames[SWI_SCRIPT_DEPTH_MAX]; /* innermost first */
    char text[SWI_SCRIPT_TEXT_BYTES];                     /* UTF-8 strings, each with its NUL */
    union {
        struct swi_python_cache python;
    } cache; /* refers to the text, and is dropped once much of that is used */
};

/* Copies the frames and the text that they use. `to` forgets what it remembered. False if the text
 * does not fit. */
bool swi_script_stack_copy(struct swi_script_stack *to, const struct swi_script_stack *from);

/* Remembers a number for the offsets in a text that were met last. A stack's frames share few. */
struct swi_text_memo {
    struct swi_text_memo_entry {
        uint32_t offset;
        uint32_t value; /* 0 for none */
    } entries[32];
};

static inline uint32_t *swi_text_memo_at(struct swi_text_memo *memo, uint32_t offset)
{
    struct swi_text_memo_entry *entry = &memo->entries[offset * UINT32_C(0x9e3779b1) >> 27];
    if (entry->offset != offset)
        *entry = (struct swi_text_memo_entry){offset, 0};
    return &entry->value;
}

/* A thread that stands still: it is blocked, or the reader runs in its signal handler. */
struct swi_vm_thread {
    const struct swi_memory *memory;
    int tid; /* as gettid() gives it to the thread itself */
    const struct swi_snapshot *snapshot;
    uint64_t now_ns; /* lets the reader reuse names that it has just read; 0 forbids that */
};

struct swi_vm {
    const struct swi_language *language;
    uint64_t code_start; /* of its module */
    uint64_t code_end;
    bool fills_module; /* false if it was linked into a program with code of its own */
    union {
        struct swi_python python;
    } state;
};

/* A thread's wait on a futex. */
struct swi_vm_futex {
    uint64_t address;
    uint64_t sp;
    int tid;
    const char *function; /* these two are of the innermost script frame, or "" */
    const char *file;
};

struct swi_vm_wait {
    enum swi_wait_kind kind; /* SWI_WAIT_OTHER for a futex that is not the interpreter's */
    uint64_t address;        /* 0 if it would say nothing */
    int holder;              /* a tid; 0 unless the interpreter records it */
};

enum swi_vm_match {
    SWI_VM_ABSENT,
    SWI_VM_READABLE,
    SWI_VM_REFUSED, /* a version or build whose layout is not known */
};

struct swi_language {
    const char *name;   /* "Python" */
    const char *module; /* of its frames in a profile */
    /* A smaller module cannot hold the interpreter, and is not looked into. */
    uint64_t least_code_bytes;

    /* Looks for the interpreter in a loaded module, and fills in vm->state and vm->fills_module.
     * `refusal` gets the words that follow "PATH is". */
    enum swi_vm_match (*recognize)(struct swi_vm *vm, const struct swi_elf *elf, const char *path,
                                   struct swi_error *refusal);

    /* Gives no frames where the interpreter's state does not add up. Uses under 1 KiB of stack. */
    void (*read_stack)(const struct swi_vm *vm, const struct swi_vm_thread *thread,
                       struct swi_script_stack *stack);

    struct swi_vm_wait (*explain_wait)(const struct swi_vm *vm, const struct swi_memory *memory,
                                       const struct swi_vm_futex *futex);
};

static inline bool swi_vm_has_pc(const struct swi_vm *vm, uint64_t pc)
{
    return pc - vm->code_start < vm->code_end - vm->code_start;
}

#endif
