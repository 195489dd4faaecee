/* Where each version of CPython keeps the fields that are read. 3.11 and 3.12 have fixed offsets,
 * equal in all their patch releases. From 3.13 on, _PyRuntime begins with _Py_DebugOffsets, a table
 * of offsets whose own layout changes with each minor version. `./dev test-pythons` tries
 * each version. */
#include "unwind/python/python.h"

#include <errno.h>

enum { OLDEST = 11, FIRST_WITH_TABLE = 13, NEWEST = 15, VERSIONS = NEWEST - OLDEST + 1 };
enum { LEVEL_CANDIDATE = 0xc, TABLE_WORDS = 96, OFFSET_MAX = 1 << 20 };

/* The entry is the index of a word of _Py_DebugOffsets, which holds the offset. */
#define WORD(index) (-(index))

static const struct {
    int16_t place[VERSIONS];
    uint16_t struct_bytes; /* 0 for a field that is read alone */
} fields[SWI_PY_FIELDS] = {
    [SWI_PY_RUNTIME_INTERPRETERS] = {{40, 40, WORD(5), WORD(5), WORD(5)}, 0},
    [SWI_PY_RUNTIME_GIL] = {{360}, 0},
    [SWI_PY_INTERP_NEXT] = {{0, 0, WORD(8), WORD(8), WORD(8)}, 0},
    [SWI_PY_INTERP_THREADS] = {{16, 72, WORD(9), WORD(9), WORD(9)}, 0},
    [SWI_PY_INTERP_GIL] = {{0, 384, WORD(14), WORD(15), WORD(15)}, 0},
    [SWI_PY_THREAD_NEXT] = {{8, 8, WORD(21), WORD(24), WORD(24)}, SWI_PY_STRUCT_BYTES},
    [SWI_PY_THREAD_INTERP] = {{16, 16, WORD(22), WORD(25), WORD(25)}, SWI_PY_STRUCT_BYTES},
    [SWI_PY_THREAD_FRAME] = {{56, 56, WORD(23), WORD(26), WORD(26)}, SWI_PY_STRUCT_BYTES},
    [SWI_PY_THREAD_ID] = {{152, 136, WORD(24), WORD(27), WORD(30)}, SWI_PY_STRUCT_BYTES},
    [SWI_PY_THREAD_NATIVE_ID] = {{160, 144, WORD(25), WORD(28), WORD(31)}, SWI_PY_STRUCT_BYTES},
    [SWI_PY_THREAD_ON_DELETE_DATA] = {{192, 176}, 0},
    [SWI_PY_CFRAME_FRAME] = {{8, 0}, 0},
    [SWI_PY_CFRAME_PREVIOUS] = {{16, 8}, 0},
    [SWI_PY_FRAME_PREVIOUS] = {{48, 8, WORD(29), WORD(32), WORD(40)}, SWI_PY_FRAME_BYTES},
    [SWI_PY_FRAME_CODE] = {{32, 0, WORD(30), WORD(33), WORD(41)}, SWI_PY_FRAME_BYTES},
    [SWI_PY_FRAME_FUNCTION] = {{0, 16, 16, 16, 16}, SWI_PY_FRAME_BYTES},
    [SWI_PY_FRAME_GLOBALS] = {{8, 24, 24, 24, 24}, SWI_PY_FRAME_BYTES},
    [SWI_PY_FRAME_INSTRUCTION] = {{56, 56, WORD(31), WORD(34), WORD(42)}, SWI_PY_FRAME_BYTES},
    [SWI_PY_FRAME_OWNER] = {{69, 70, WORD(33), WORD(36), WORD(44)}, SWI_PY_FRAME_BYTES},
    [SWI_PY_CODE_FILENAME] = {{112, 112, WORD(35), WORD(40), WORD(48)}, SWI_PY_STRUCT_BYTES},
    [SWI_PY_CODE_NAME] = {{120, 120, WORD(36), WORD(41), WORD(49)}, SWI_PY_STRUCT_BYTES},
    [SWI_PY_CODE_LINETABLE] = {{136, 136, WORD(38), WORD(43), WORD(51)}, SWI_PY_STRUCT_BYTES},
    [SWI_PY_CODE_FIRSTLINENO] = {{72, 68, WORD(39), WORD(44), WORD(52)}, SWI_PY_STRUCT_BYTES},
    [SWI_PY_CODE_BYTECODE] = {{184, 192, WORD(43), WORD(48), WORD(56)}, SWI_PY_STRUCT_BYTES},
    [SWI_PY_STRING_ASCII_DATA] = {{48, 40, WORD(70), WORD(80), WORD(92)}, SWI_PY_FRAME_BYTES},
};

struct debug_offsets {
    char cookie[8];
    uint64_t version;
    uint64_t free_threaded;
    uint64_t rest[TABLE_WORDS - 3];
};

static bool refuse(struct swi_error *refusal, uint64_t version, const char *why)
{
    swi_error_set(refusal, -ENOTSUP, "CPython %u.%u.%u, %s", (uint8_t)(version >> 24),
                  (uint8_t)(version >> 16), (uint8_t)(version >> 8), why);
    return false;
}

static bool take_offsets(struct swi_python *python, const struct debug_offsets *table)
{
    for (size_t field = 0; field < SWI_PY_FIELDS; field++) {
        int place = fields[field].place[python->minor - OLDEST];
        uint64_t offset = (uint64_t)place;
        if (place < 0)
            offset = table->rest[-place - 3];
        uint64_t limit = fields[field].struct_bytes ? fields[field].struct_bytes : OFFSET_MAX;
        if (offset > limit - sizeof(uint64_t))
            return false;
        python->offset[field] = (uint32_t)offset;
    }
    return true;
}

bool swi_py_choose_layout(struct swi_python *python, const struct swi_memory *memory,
                          uint64_t version, struct swi_error *refusal)
{
    python->minor = (uint8_t)(version >> 16);
    if (version >> 24 != 3 || python->minor < OLDEST || python->minor > NEWEST)
        return refuse(refusal, version, "and only 3.11 to 3.15 are known");
    if ((version >> 4 & 0xf) < LEVEL_CANDIDATE)
        return refuse(refusal, version, "an alpha or beta release, whose layout is not known");
    struct debug_offsets table = {0};
    if (python->minor >= FIRST_WITH_TABLE &&
        (!swi_memory_read(memory, python->runtime, &table, sizeof table) ||
         memcmp(table.cookie, "xdebugpy", sizeof table.cookie) != 0 || table.version != version))
        return refuse(refusal, version, "without a valid _Py_DebugOffsets");
    if (table.free_threaded)
        return refuse(refusal, version, "a free-threaded build, which is not supported");
    return take_offsets(python, &table) ||
           refuse(refusal, version, "with a _Py_DebugOffsets that is not understood");
}
