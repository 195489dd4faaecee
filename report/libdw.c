/* Loads libdw, and looks up lines with it. */
#include "report/libdw.h"

#ifdef SWI_LIBDW_FUNCTIONS

#include "base/sys.h"
#include "symbolize/file.h"

#include <dwarf.h>
#include <pthread.h>

enum { SCOPE_LEVELS = 8 };

struct swi_libdw swi_dw;
static struct swi_error failure;

static void load(void)
{
    static const char *const names[] = {SWI_LIBDW_FUNCTIONS(SWI_LATE_NAME)};
    swi_load_lazy_library("libdw.so.1", names, SWI_COUNT_OF(names), &swi_dw, &failure);
}

int swi_libdw_load(struct swi_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return failure.code ? swi_fail(error, failure.code, "%s", failure.text) : 0;
}

/* clang writes no .debug_aranges, without which dwarf_addrdie finds nothing. */
static bool find_unit(Dwarf *dwarf, uint64_t address, Dwarf_Die *unit)
{
    if (swi_dw.dwarf_addrdie(dwarf, address, unit))
        return true;
    for (Dwarf_CU *at = NULL; !swi_dw.dwarf_get_units(dwarf, at, &at, NULL, NULL, unit, NULL);)
        if (swi_dw.dwarf_haspc(unit, address) > 0)
            return true;
    return false;
}

/* Some compilers put a function's entry inside that of its namespace or class. */
static uint32_t first_line_in(Dwarf_Die *scope, uint64_t address, int levels)
{
    Dwarf_Die child;
    Dwarf_Attribute attribute;
    Dwarf_Word line = 0;
    for (int end = !levels || swi_dw.dwarf_child(scope, &child); !end && !line;
         end = swi_dw.dwarf_siblingof(&child, &child)) {
        if (swi_dw.dwarf_tag(&child) == DW_TAG_subprogram &&
            swi_dw.dwarf_haspc(&child, address) > 0)
            swi_dw.dwarf_formudata(swi_dw.dwarf_attr_integrate(&child, DW_AT_decl_line, &attribute),
                                   &line);
        else
            line = first_line_in(&child, address, levels - 1);
    }
    return (uint32_t)line;
}

static void find_line(Dwarf *dwarf, struct swi_profile *profile, struct swi_frame *frame,
                      struct swi_frame_detail *detail)
{
    uint64_t address = swi_frame_address(profile, frame) - swi_frame_step_back(frame);
    Dwarf_Die unit;
    int number;
    Dwarf_Line *row =
        find_unit(dwarf, address, &unit) ? swi_dw.dwarf_getsrc_die(&unit, address) : NULL;
    if (!row || swi_dw.dwarf_lineno(row, &number))
        return;
    frame->line = (uint32_t)number;
    detail->first_line = first_line_in(&unit, address, SCOPE_LEVELS);
    frame->file = swi_profile_add_string(profile, swi_dw.dwarf_linesrc(row, NULL, NULL));
}

void swi_libdw_find_lines(struct swi_profile *profile, uint32_t module, const char *path,
                          struct swi_frame_detail *details)
{
    struct stat status;
    int fd = swi_open_regular(path, true, &status);
    /* dwarf_begin() would map the file, and one that shrinks would then raise SIGBUS in the host.
     */
    Elf *elf =
        fd >= 0 && swi_dw.elf_version(EV_CURRENT) ? swi_dw.elf_begin(fd, ELF_C_READ, NULL) : NULL;
    Dwarf *dwarf = elf ? swi_dw.dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
    for (size_t id = 1; dwarf && id < profile->frames.count; id++)
        if (profile->frames.at[id].module == module)
            find_line(dwarf, profile, &profile->frames.at[id], &details[id]);
    swi_dw.dwarf_end(dwarf);
    swi_dw.elf_end(elf);
    swi_close(&fd);
}

#else

#include <errno.h>

int swi_libdw_load(struct swi_error *error)
{
    return swi_fail(error, -ENOSYS, "stackwatch was built without libdw's header");
}

void swi_libdw_find_lines(struct swi_profile *profile, uint32_t module, const char *path,
                          struct swi_frame_detail *details)
{
    (void)profile;
    (void)module;
    (void)path;
    (void)details;
}

#endif
