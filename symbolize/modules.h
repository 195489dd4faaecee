/* The modules of a live process over time, found without the loader's lock. Memory is bounded:
 * records of unloaded modules give way to new ones. One thread uses a list at a time. Signal-safe.
 * It opens files of /proc, and the executable if that has no .eh_frame_hdr: see symbolize/symbols.h
 * on locks. It keeps none open unless asked to. */
#ifndef SWI_SYMBOLIZE_MODULES_H
#define SWI_SYMBOLIZE_MODULES_H

#include "base/error.h"
#include "symbolize/code.h"
#include "symbolize/elf.h"
#include "symbolize/script_names.h"

struct swi_loaded_module {
    /* From its first executable byte to its last; find() gives the piece that holds the pc.
     * All anonymous code is one module, whose span grows and may enclose others. */
    struct swi_code_region code;
    uint64_t bias;        /* run-time address minus address in the ELF file */
    uint64_t file_offset; /* of code.start */
    uint64_t header;      /* run-time address of its ELF header; 0 without one */
    const char *path;     /* without " (deleted)"; "[vdso]"; "[jit]" for anonymous code, bias 0 */
    char build_id[SWI_BUILD_ID_HEX_BYTES]; /* lower-case hex, or "" */
    bool loaded;
};

struct swi_modules;

/* pid 0 is this process; another needs the right to ptrace it. The list
 * starts empty. */
int swi_modules_create(int pid, struct swi_modules **out, struct swi_error *error);
void swi_modules_destroy(struct swi_modules *modules);

/* Opens the maps file now and keeps it, so that scans work after a chroot or with no descriptor
 * to spare. Only for a thread that lives as long as the list. */
void swi_modules_keep_open(struct swi_modules *modules);

/* Rereads the maps. A module that is as it was keeps its id, as does one that comes back to the
 * same address. Returns 0 or a negative errno. */
int swi_modules_scan(struct swi_modules *modules);

/* Call before unwinding a batch of snapshots, all taken since the previous call. Checks, in a few
 * microseconds, that the modules which may have been unloaded are still in place, and rescans if
 * one is not. A range that changed hands cannot be told apart within this batch, so until the
 * next call the view gives it module 0 and no unwind table; for longer, if it keeps changing.
 * Returns true if the view has changed for some pc that it found before: drop cached rules. */
bool swi_modules_begin_batch(struct swi_modules *modules, uint64_t now_ns);

/* Its find() rescans on an unknown pc, within a budget of CPU time. Valid as long as the list. */
const struct swi_code_view *swi_modules_view(struct swi_modules *modules);

/* By swi_code_region.module, loaded or not. NULL once the record has given way.
 * Valid until the next scan. */
const struct swi_loaded_module *swi_modules_get(const struct swi_modules *modules, uint32_t id);

/* Steps through the modules that it has records of, from *at = 0. NULL at the end. */
const struct swi_loaded_module *swi_modules_next(const struct swi_modules *modules, size_t *at);

/* The names of the process's script frames, which last as long as the list. */
struct swi_script_names *swi_modules_script_names(const struct swi_modules *modules);

#endif
