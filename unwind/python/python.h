/* CPython 3.11 to 3.15 as a language of unwind/vm/vm.h, and what the files of this folder share.
 * docs/python.md describes the method. */
#ifndef SWI_UNWIND_PYTHON_PYTHON_H
#define SWI_UNWIND_PYTHON_PYTHON_H

#include "unwind/vm/vm.h"

extern const struct swi_language swi_python_language;

/* These lie at one place in every build that is accepted. */
enum {
    SWI_PY_OBJECT_TYPE = 8,
    SWI_PY_OBJECT_SIZE = 16, /* also a string's length */
    SWI_PY_TYPE_NAME = 24,
    SWI_PY_BYTES_DATA = 32,
    SWI_PY_STRING_STATE = 32,
};

/* Every field of a struct that is read in one piece ends within this many bytes. */
enum { SWI_PY_FRAME_BYTES = 128, SWI_PY_STRUCT_BYTES = 256 };

/* Fills in `python` for the value of Py_Version, given its `runtime` and `runtime_size`. */
bool swi_py_choose_layout(struct swi_python *python, const struct swi_memory *memory,
                          uint64_t version, struct swi_error *refusal);

/* The number of `size` bytes at an offset, or 0 if it does not lie in what was read. */
static inline uint64_t swi_py_number(struct swi_cursor bytes, uint64_t offset, size_t size)
{
    swi_take(&bytes, offset);
    return swi_take_uint(&bytes, size);
}

static inline uint64_t swi_py_pointer(const struct swi_python *python, struct swi_cursor bytes,
                                      enum swi_py_field field)
{
    return swi_py_number(bytes, python->offset[field], sizeof(uint64_t));
}

/* As many of `size` bytes as can be read. */
static inline struct swi_cursor swi_py_read(const struct swi_memory *memory, uint64_t address,
                                            void *buffer, size_t size)
{
    return swi_cursor(buffer, address ? memory->read(memory->context, address, buffer, size) : 0);
}

/* The word at an offset in a struct; 0 if it cannot be read, or the struct's address is 0. */
static inline uint64_t swi_py_load(const struct swi_memory *memory, uint64_t object,
                                   uint64_t offset)
{
    uint64_t word;
    return object && swi_memory_read(memory, object + offset, &word, sizeof word) ? word : 0;
}

/* Whether a type object has this name, of at most 31 bytes. */
bool swi_py_type_is(const struct swi_memory *memory, uint64_t type, const char *name);

struct swi_py_thread_state {
    uint64_t address;
    uint64_t next;
    uint64_t interp;
    uint64_t frame; /* SWI_PY_THREAD_FRAME */
    uint64_t pthread;
    int tid;
};

bool swi_py_read_thread_state(const struct swi_python *python, const struct swi_memory *memory,
                              uint64_t address, struct swi_py_thread_state *state);

/* Steps through the thread states of all interpreters. *state starts zeroed. */
struct swi_py_thread_list {
    struct swi_py_thread_state state;
    size_t steps;
};
bool swi_py_next_thread(const struct swi_python *python, const struct swi_memory *memory,
                        struct swi_py_thread_list *list);

/* One reading of one thread. */
struct swi_py_reader {
    const struct swi_python *python;
    const struct swi_vm_thread *thread;
    struct swi_script_stack *stack;
    struct swi_python_cache *cache;
    unsigned own_frames; /* seen so far, outside the standard library and installed packages */
};

/* Appends a str object to the stack's text as UTF-8, unless it equals the text at *offset, and sets
 * *offset. The text must have room for SWI_PY_STRING_BYTES. False if it is no str object. */
enum { SWI_PY_STRING_CHARACTERS = 1000, SWI_PY_STRING_BYTES = 4 * SWI_PY_STRING_CHARACTERS + 8 };
bool swi_py_read_string(struct swi_py_reader *reader, uint64_t address, uint32_t *offset);

/* The line of the instruction with this index, from a code object's co_linetable; 0 for none. */
uint32_t swi_py_find_line(struct swi_py_reader *reader, uint64_t table, uint32_t first_line,
                          int64_t index);

/* Drops what may have gone stale, and makes room for names. */
void swi_py_begin_reading(struct swi_py_reader *reader);

/* The function, file and line of a frame, or NULL if it does not hold valid code. The text must
 * have room for two strings. */
const struct swi_py_place *swi_py_find_place(struct swi_py_reader *reader, struct swi_cursor frame);

void swi_py_read_stack(const struct swi_vm *vm, const struct swi_vm_thread *thread,
                       struct swi_script_stack *stack);

struct swi_vm_wait swi_py_explain_wait(const struct swi_vm *vm, const struct swi_memory *memory,
                                       const struct swi_vm_futex *futex);

#endif
