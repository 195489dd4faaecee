/* Address to name. Files are read with pread, so one that shrinks cannot raise SIGBUS, and none
 * stays open between calls. Closing a file drops the process's fcntl locks on it: inside a host,
 * call this from a thread with detached descriptors. One thread uses a symbolizer at a time.
 * Signal-safe, given SWI_SYMBOLS_STACK_BYTES of stack. */
#ifndef SWI_SYMBOLIZE_SYMBOLS_H
#define SWI_SYMBOLIZE_SYMBOLS_H

#include "base/error.h"
#include "process/memory.h"

enum { SWI_SYMBOLS_STACK_BYTES = 1 << 20 };

struct swi_symbols_module {
    const char *path;
    const char *build_id; /* hex, or "" if unknown; a file with another one is never used */
    int pid;              /* for "[jit]": whose perf-PID.map to read */
    /* Where the module may still be loaded, or NULL: the source for "[vdso]" and for a file that
     * has been deleted or replaced. */
    const struct swi_memory *memory;
    uint64_t start; /* run-time address of its code */
    uint64_t file_offset;
    uint64_t bias;
};

struct swi_symbol {
    uint64_t function;   /* its start: the symbol's, else the unwind table's; 0 if unknown */
    const char *name;    /* demangled; NULL if no symbol covers the address; cut at 16 KiB */
    const char *mangled; /* as the file has it */
    uint32_t size;       /* this many bytes from its start are all that function; 0 if unknown */
};

/* Gets the answer for addresses[index]. Its strings last until it returns. */
typedef void swi_symbol_sink(void *context, size_t index, const struct swi_symbol *symbol);

struct swi_symbolizer;

/* debug_dirs, searched before /usr/lib/debug, is NULL or ends with NULL, and is not copied. */
int swi_symbolizer_create(const char *const *debug_dirs, struct swi_symbolizer **out);
void swi_symbolizer_destroy(struct swi_symbolizer *symbolizer);

/* Gets each file with DWARF that a look-up has opened for a module, just before it is closed. */
typedef void swi_dwarf_sink(void *context, const struct swi_symbols_module *module,
                            const char *path, int fd);
void swi_symbolizer_share_dwarf(struct swi_symbolizer *symbolizer, swi_dwarf_sink *sink,
                                void *context);

/* Looks up instructions (for a return address, pass one less), given as addresses in the ELF
 * file, in rising order. Calls `sink` at most once for each. Returns 0, or a negative errno with
 * the reason why this module has no names; function starts may have been given even so. */
int swi_symbolize(struct swi_symbolizer *symbolizer, const struct swi_symbols_module *module,
                  const uint64_t *addresses, size_t count, swi_symbol_sink *sink, void *context,
                  struct swi_error *error);

/* The data object that covers an address in the ELF file, such as a global mutex. */
bool swi_symbolize_data(struct swi_symbolizer *symbolizer, const struct swi_symbols_module *module,
                        uint64_t address, char *name, size_t name_size, uint64_t *offset);

/* Finds the module's own file (want_debug false), or the best file for its DWARF, by path, build
 * id and debuglink. The build id has been checked. Returns 0 or a negative errno. */
int swi_symbolizer_find_file(struct swi_symbolizer *symbolizer,
                             const struct swi_symbols_module *module, bool want_debug, char *path,
                             size_t path_size);

/* Demangles a C++ or Rust name into `buffer`. Returns `name` itself if it is neither, or is
 * over 1,024 bytes long. A result that does not fit is cut, and ends in "...". */
const char *swi_demangle(const char *name, char *buffer, size_t size);

#endif
