/* Reads the lists of interpreters and their thread states. Other threads may change them meanwhile,
 * so a list ends at the first entry that does not belong to it. */
#include "unwind/python/python.h"

enum { STEPS_MAX = 1 << 14 };

bool swi_py_read_thread_state(const struct swi_python *python, const struct swi_memory *memory,
                              uint64_t address, struct swi_py_thread_state *state)
{
    uint8_t buffer[SWI_PY_STRUCT_BYTES];
    struct swi_cursor bytes = swi_py_read(memory, address, buffer, sizeof buffer);
    uint64_t tid = swi_py_pointer(python, bytes, SWI_PY_THREAD_NATIVE_ID);
    *state =
        (struct swi_py_thread_state){.address = address,
                                     .next = swi_py_pointer(python, bytes, SWI_PY_THREAD_NEXT),
                                     .interp = swi_py_pointer(python, bytes, SWI_PY_THREAD_INTERP),
                                     .frame = swi_py_pointer(python, bytes, SWI_PY_THREAD_FRAME),
                                     .pthread = swi_py_pointer(python, bytes, SWI_PY_THREAD_ID),
                                     .tid = tid <= INT32_MAX ? (int)tid : 0};
    return state->interp != 0;
}

bool swi_py_next_thread(const struct swi_python *python, const struct swi_memory *memory,
                        struct swi_py_thread_list *list)
{
    const uint32_t *offset = python->offset;
    uint64_t interp = list->state.interp;
    uint64_t next = list->state.next;
    while (list->steps++ < STEPS_MAX) {
        if (next && swi_py_read_thread_state(python, memory, next, &list->state) &&
            list->state.interp == interp)
            return true;
        interp = interp ? swi_py_load(memory, interp, offset[SWI_PY_INTERP_NEXT])
                        : swi_py_load(memory, python->runtime, offset[SWI_PY_RUNTIME_INTERPRETERS]);
        if (!interp)
            break;
        next = swi_py_load(memory, interp, offset[SWI_PY_INTERP_THREADS]);
    }
    return false;
}
