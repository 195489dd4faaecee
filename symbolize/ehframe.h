/* Finds the .eh_frame entry that covers a pc. Signal-safe. */
#ifndef SWI_SYMBOLIZE_EHFRAME_H
#define SWI_SYMBOLIZE_EHFRAME_H

#include "base/cursor.h"
#include "base/vec.h"
#include "symbolize/code.h"

/* Larger tables and entries are refused. */
enum { SWI_EHFRAME_MAX_BYTES = 1 << 28, SWI_EHFRAME_MAX_ENTRY_BYTES = 1 << 22 };

struct swi_span {
    uint64_t start;
    uint64_t end;
};

static inline bool swi_span_has(struct swi_span span, uint64_t address)
{
    return address >= span.start && address < span.end;
}

/* What the entries of many functions share. */
struct swi_cie {
    uint64_t address;
    struct swi_span program;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_column;
    uint8_t pointer_encoding;
    bool has_augmentation;
    bool signal_frame;
};

struct swi_fde {
    uint64_t address;
    struct swi_span code;
    struct swi_span program;
    struct swi_cie cie;
};

/* A row of the search table in .eh_frame_hdr. Both numbers are relative to one base. */
struct swi_ehframe_row {
    int32_t start;
    int32_t fde;
};

/* Stands in for the search table of one module that has none, such as a static program, at 8
 * bytes a function. A zeroed one is empty. */
struct swi_ehframe_index {
    uint64_t eh_frame;
    SWI_VEC(struct swi_ehframe_row) rows;
};

void swi_ehframe_index_deinit(struct swi_ehframe_index *index);

/* False if no entry covers pc. The first module without a search table fills `index`; others, and
 * all if it is NULL, are read from their start each time. */
bool swi_ehframe_find(const struct swi_memory *memory, const struct swi_code_region *region,
                      struct swi_ehframe_index *index, uint64_t pc, struct swi_fde *fde);

/* Replaces *fde with the entry that lies just before it in the table and has the same CIE, or else
 * lies just before its CIE. */
bool swi_ehframe_previous(const struct swi_memory *memory, struct swi_fde *fde);

/* Reads a pointer in a DW_EH_PE encoding. `origin` is the address of the cursor's first byte. */
uint64_t swi_ehframe_take_pointer(struct swi_cursor *cursor, uint8_t encoding, uint64_t origin);

/* A window on a table, so that reading on through it takes few calls. Set `memory`, zero `size`. */
struct swi_ehframe_window {
    const struct swi_memory *memory;
    uint64_t address;
    size_t size;
    uint8_t bytes[1024];
};

/* A cursor on the start of `span`: 256 bytes or more, where the span has them and they can be
 * read. It lasts until the next call. */
struct swi_cursor swi_ehframe_look(struct swi_ehframe_window *window, struct swi_span span);

#endif
