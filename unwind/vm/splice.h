/* Merges script frames into a native stack, by address. Pure. */
#ifndef SWI_UNWIND_VM_SPLICE_H
#define SWI_UNWIND_VM_SPLICE_H

#include "symbolize/script_names.h"
#include "unwind/vm/vm.h"

/* A stack as swi_unwind() has written it. */
struct swi_native_stack {
    const struct swi_raw_frame *frames;
    const uint64_t *sps;
    size_t count;
};

/* Writes the mixed stack, leaf first: each script frame stands on the native frame that runs it. It
 * is cut to `depth` frames and SWI_MARK_TRUNCATED. Returns its length, or 0 if an anchor lies
 * anywhere but in a frame of the interpreter; `out` is then not to be used. */
size_t swi_splice(const struct swi_vm *vm, struct swi_native_stack native,
                  const struct swi_script_stack *script, struct swi_script_names *names,
                  struct swi_frame_buffer out);

#endif
