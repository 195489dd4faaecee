/* libdw, loaded at run time if it is there. Only its lowest layer is used, which reads the one file
 * that it is given and never asks a debuginfod server. It allocates, so it is not signal-safe.
 * Where its header is missing at build time, loading fails. */
#ifndef SWI_REPORT_LIBDW_H
#define SWI_REPORT_LIBDW_H

#include "process/lazy_library.h"
#include "report/naming.h"

/* Takes the loader's lock, the first time. Returns 0 or a negative errno. */
int swi_libdw_load(struct swi_error *error);

/* After a load that succeeded: gives the frames that lie in `module` their file
 * and line, and details[frame] its first line, from the ELF file at `path`. */
void swi_libdw_find_lines(struct swi_profile *profile, uint32_t module, const char *path,
                          struct swi_frame_detail *details);

#if __has_include(<elfutils/libdw.h>)
#include <elfutils/libdw.h>

#define SWI_LIBDW_FUNCTIONS(X)                                                                     \
    X(dwarf_addrdie)                                                                               \
    X(dwarf_attr)                                                                                  \
    X(dwarf_attr_integrate)                                                                        \
    X(dwarf_begin)                                                                                 \
    X(dwarf_child)                                                                                 \
    X(dwarf_diename)                                                                               \
    X(dwarf_end)                                                                                   \
    X(dwarf_filesrc)                                                                               \
    X(dwarf_formstring)                                                                            \
    X(dwarf_formudata)                                                                             \
    X(dwarf_get_units)                                                                             \
    X(dwarf_getsrc_die)                                                                            \
    X(dwarf_getsrcfiles)                                                                           \
    X(dwarf_haspc)                                                                                 \
    X(dwarf_lineno)                                                                                \
    X(dwarf_linesrc)                                                                               \
    X(dwarf_ranges)                                                                                \
    X(dwarf_siblingof) X(dwarf_tag) X(dwarf_begin_elf) X(elf_begin) X(elf_end) X(elf_version)

extern struct swi_libdw {
    SWI_LIBDW_FUNCTIONS(SWI_LATE_POINTER)
} swi_dw;
#endif

#endif
