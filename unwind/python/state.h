/* What the Python reader keeps, as plain data for the unions of unwind/vm/vm.h. */
#ifndef SWI_UNWIND_PYTHON_STATE_H
#define SWI_UNWIND_PYTHON_STATE_H

#include "base/util.h"

/* The members of CPython's structs that are read, by CPython's names for them. */
enum swi_py_field {
    SWI_PY_RUNTIME_INTERPRETERS,
    SWI_PY_RUNTIME_GIL, /* 3.11: the struct itself */
    SWI_PY_INTERP_NEXT,
    SWI_PY_INTERP_THREADS,
    SWI_PY_INTERP_GIL, /* from 3.12: a pointer */
    SWI_PY_THREAD_NEXT,
    SWI_PY_THREAD_INTERP,
    SWI_PY_THREAD_FRAME, /* `cframe`; from 3.13 `current_frame` */
    SWI_PY_THREAD_ID,
    SWI_PY_THREAD_NATIVE_ID,
    SWI_PY_THREAD_ON_DELETE_DATA, /* this and the next two: up to 3.12 */
    SWI_PY_CFRAME_FRAME,
    SWI_PY_CFRAME_PREVIOUS,
    SWI_PY_FRAME_PREVIOUS,
    SWI_PY_FRAME_CODE,
    SWI_PY_FRAME_FUNCTION,
    SWI_PY_FRAME_GLOBALS,
    SWI_PY_FRAME_INSTRUCTION,
    SWI_PY_FRAME_OWNER,
    SWI_PY_CODE_FILENAME,
    SWI_PY_CODE_NAME,
    SWI_PY_CODE_LINETABLE,
    SWI_PY_CODE_FIRSTLINENO,
    SWI_PY_CODE_BYTECODE,
    SWI_PY_STRING_ASCII_DATA,
    SWI_PY_FIELDS,
};

struct swi_python {
    uint64_t runtime; /* the address of _PyRuntime */
    uint64_t runtime_size;
    unsigned minor; /* 11 for 3.11 */
    uint32_t offset[SWI_PY_FIELDS];
};

/* What one instruction of one function was last found to be. */
struct swi_py_place {
    uint64_t instruction;
    uint64_t witness; /* a hash of the addresses of the code, the function and its globals */
    uint64_t first_read_ns;
    uint64_t trusted_until_ns;
    uint32_t reading; /* the one that last read it from memory */
    uint32_t function;
    uint32_t file;
    uint32_t line;
    bool has_begun; /* Python shows no frame that has yet to reach its first statement */
    bool is_library;
};

enum { SWI_PY_PLACES = 256, SWI_PY_FILES = 8, SWI_PY_THREAD_HINTS = 1024 };

struct swi_python_cache {
    uint64_t runtime; /* what follows is about this one */
    uint64_t code_type;
    uint32_t reading; /* counts them */
    struct {
        uint64_t address;
        uint32_t text;
    } files[SWI_PY_FILES]; /* of this reading alone */
    uint64_t window_start;
    size_t window_size;
    uint8_t window[4096 + 128]; /* the frames that were last read */
    uint8_t scratch[4096];
    struct swi_py_place places[SWI_PY_PLACES];
    uint64_t thread_states[SWI_PY_THREAD_HINTS]; /* by tid; each is checked before it is used */
};

#endif
