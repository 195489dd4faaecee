/* Learns a rule from libunwind, by letting it step once through an imaginary frame.
 *
 * Each register of that frame holds a tag, far from any real address, and each load from near a
 * tag gives a new one. So every value after the step tells how it was computed.
 *
 * The library is loaded privately because it exports _Unwind_* and backtrace: linking it would
 * change how the host's exceptions and pthread_exit behave. */
#include "base/map.h"
#include "unwind/rule.h"
#include "unwind/unwind.h"

#ifdef SWI_HAVE_LIBUNWIND

#include <dlfcn.h>
#include <libunwind.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#define LIBRARY "libunwind-" SWI_ARCH_NAME ".so.8"
#define QUOTE(name) #name
#define SYMBOL(name) QUOTE(name)

struct library {
    __typeof__(unw_create_addr_space) *create_addr_space;
    __typeof__(unw_set_caching_policy) *set_caching_policy;
    __typeof__(unw_init_remote) *init_remote;
    __typeof__(unw_step) *step;
    __typeof__(unw_get_reg) *get_reg;
    int (*search_unwind_table)(unw_addr_space_t space, unw_word_t pc, unw_dyn_info_t *table,
                               unw_proc_info_t *info, int need_unwind_info, void *context);
    unw_addr_space_t space;
};

enum { UNLOADED, LOADING, LOADED };

static struct library library;
static atomic_int library_state;

/* Tags are numbered: the registers first, then the loads. */
enum { TAG_SHIFT = 36, MAX_TAGS = 4 * SWI_REG_COUNT };
#define FIRST_TAG (UINT64_C(1) << 62)
#define ROW_ADDRESS (UINT64_C(1) << 61)

struct lesson {
    const struct swi_memory *memory;
    const struct swi_fde *fde;
    uint64_t pc;
    uint64_t loaded_from[MAX_TAGS];
    unsigned tag_count;
    bool table_found;
};

static uint64_t tag(uint64_t number)
{
    return FIRST_TAG + (number << TAG_SHIFT);
}

static uint64_t nearest_tag(uint64_t value)
{
    return (value - FIRST_TAG + (UINT64_C(1) << (TAG_SHIFT - 1))) >> TAG_SHIFT;
}

/* We have found the entry already, so libunwind gets a search table with that one row. */
static int find_proc_info(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *info,
                          int need_unwind_info, void *context)
{
    struct lesson *lesson = context;
    unw_dyn_info_t table = {
        .start_ip = lesson->fde->code.start,
        .end_ip = lesson->fde->code.end,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = lesson->fde->address, .table_len = 1, .table_data = ROW_ADDRESS}};
    if (pc != lesson->pc)
        return -UNW_EINVAL;
    lesson->table_found =
        library.search_unwind_table(space, pc, &table, info, need_unwind_info, context) == 0;
    /* Never UNW_ENOINFO, on which it guesses by frame pointer and reports success. */
    return lesson->table_found ? 0 : -UNW_EINVAL;
}

static int access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                      void *context)
{
    (void)space;
    struct lesson *lesson = context;
    if (write)
        return -UNW_EINVAL;
    if (address == ROW_ADDRESS) {
        *value = (uint32_t)(lesson->fde->code.start - lesson->fde->address);
        return 0;
    }
    if (nearest_tag(address) >= lesson->tag_count)
        return swi_memory_read(lesson->memory, address, value, sizeof *value) ? 0 : -UNW_EINVAL;
    if (lesson->tag_count == MAX_TAGS)
        return -UNW_EINVAL;
    lesson->loaded_from[lesson->tag_count] = address;
    *value = tag(lesson->tag_count++);
    return 0;
}

/* On both architectures libunwind numbers the general registers as DWARF does. */
static int access_reg(unw_addr_space_t space, unw_regnum_t reg, unw_word_t *value, int write,
                      void *context)
{
    (void)space;
    const struct lesson *lesson = context;
    if (write || reg < 0 || reg >= SWI_REG_COUNT)
        return -UNW_EBADREG;
    *value = reg == SWI_REG_PC ? lesson->pc : tag((uint64_t)reg);
    return 0;
}

static void put_unwind_info(unw_addr_space_t space, unw_proc_info_t *info, void *context)
{
    (void)space, (void)info, (void)context;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libunwind's type */
static int get_dyn_info_list_addr(unw_addr_space_t space, unw_word_t *address, void *context)
{
    (void)space, (void)address, (void)context;
    return -UNW_ENOINFO;
}

/* `value` as an offset from the CFA, where one is given and is near, or else from a register. */
static struct swi_place offset_place(enum swi_place_kind kind, uint64_t value, uint64_t cfa)
{
    uint64_t number = nearest_tag(value);
    if (cfa && number == nearest_tag(cfa))
        return swi_place(kind, SWI_BASE_CFA, (int64_t)(value - cfa));
    if (number < SWI_REG_COUNT)
        return swi_place(kind, (unsigned)number, (int64_t)(value - tag(number)));
    return (struct swi_place){.kind = SWI_PLACE_UNKNOWN};
}

static struct swi_formula explain(const struct lesson *lesson, uint64_t value, uint64_t cfa)
{
    uint64_t number = nearest_tag(value);
    if (number < SWI_REG_COUNT || number >= lesson->tag_count)
        return (struct swi_formula){.place = offset_place(SWI_PLACE_VALUE, value, 0)};
    return (struct swi_formula){
        .place = offset_place(SWI_PLACE_MEMORY, lesson->loaded_from[number], cfa),
        .addend = (int32_t)(value - tag(number))};
}

static struct swi_place explain_register(const struct lesson *lesson, unw_cursor_t *cursor,
                                         unsigned reg, uint64_t cfa)
{
    unw_word_t value;
    if (library.get_reg(cursor, reg == SWI_REG_PC ? UNW_REG_IP : (int)reg, &value) < 0)
        return (struct swi_place){.kind = SWI_PLACE_UNDEFINED};
    if (value == tag(reg))
        return (struct swi_place){.kind = SWI_PLACE_SAME};
    struct swi_formula formula = explain(lesson, value, cfa);
    return formula.addend ? (struct swi_place){.kind = SWI_PLACE_UNKNOWN} : formula.place;
}

static bool read_rule(const struct lesson *lesson, unw_cursor_t *cursor, struct swi_rule *rule)
{
    unw_word_t cfa;
    if (library.get_reg(cursor, UNW_REG_SP, &cfa) < 0)
        return false;
    *rule = (struct swi_rule){.cfa = explain(lesson, cfa, 0)};
    for (unsigned reg = 0; reg < SWI_REG_COUNT; reg++)
        if (reg != SWI_REG_SP)
            rule->saved[reg] = explain_register(lesson, cursor, reg, cfa);
    /* On aarch64 it reports success with a leaf's rule for any table that it cannot read, such as
     * that of a function which signs its return address. */
    bool may_be_guess = cfa == tag(SWI_REG_SP);
    return !may_be_guess && rule->cfa.place.kind >= SWI_PLACE_VALUE &&
           rule->saved[SWI_REG_PC].kind >= SWI_PLACE_VALUE;
}

bool swi_libunwind_rule(const struct swi_memory *memory, const struct swi_fde *fde, uint64_t pc,
                        struct swi_rule *rule)
{
    /* It treats signal frames by its own knowledge of their layout, not by the table. */
    if (atomic_load(&library_state) != LOADED || fde->cie.signal_frame)
        return false;
    /* Its cache would outlive an unloaded module. This call is also the one that opens its
     * descriptors, so it is made here, on the thread that unwinds, and not in the load. */
    library.set_caching_policy(library.space, UNW_CACHE_NONE);

    struct lesson lesson = {.memory = memory, .fde = fde, .pc = pc, .tag_count = SWI_REG_COUNT};
    unw_cursor_t cursor;
    /* A step of 0 may be an outermost frame or only an undefined frame pointer: no answer. */
    return library.init_remote(&cursor, library.space, &lesson) == 0 && library.step(&cursor) > 0 &&
           lesson.table_found && read_rule(&lesson, &cursor, rule);
}

static bool bind_symbols(void *handle)
{
#define BIND(field, name) (library.field = (__typeof__(library.field))dlsym(handle, SYMBOL(name)))
    return BIND(create_addr_space, unw_create_addr_space) &&
           BIND(set_caching_policy, unw_set_caching_policy) && BIND(init_remote, unw_init_remote) &&
           BIND(step, unw_step) && BIND(get_reg, unw_get_reg) &&
           BIND(search_unwind_table, UNW_OBJ(dwarf_search_unwind_table));
#undef BIND
}

/* libunwind allocates a space with malloc, where a host that corrupts its heap would take the
 * collector with it. One that has not been used yet holds no pointer into itself. */
static unw_addr_space_t move_off_heap(unw_addr_space_t space)
{
    size_t size = malloc_usable_size(space);
    void *copy = size ? swi_map(size, NULL) : NULL;
    if (!copy)
        return space;
    memcpy(copy, space, size);
    free(space);
    return copy;
}

static int load(struct swi_error *error)
{
    /* There, dlopen would bring a second libc into the process. */
    if (!getauxval(AT_BASE))
        return swi_fail(error, -ENOTSUP, "a static program cannot load libunwind");
    void *handle = dlopen(LIBRARY, RTLD_LOCAL | RTLD_LAZY | RTLD_NOLOAD);
    if (handle) {
        dlclose(handle);
        /* We would share its locks, and its descriptors would be in a table the host cannot see. */
        return swi_fail(error, -EBUSY, "the program uses " LIBRARY " itself");
    }
    handle = dlopen(LIBRARY, RTLD_LOCAL | RTLD_NOW);
    if (!handle) {
        const char *reason = dlerror();
        return swi_fail(error, -ENOENT, "cannot load libunwind: %s", reason ? reason : LIBRARY);
    }
    unw_accessors_t accessors = {.find_proc_info = find_proc_info,
                                 .put_unwind_info = put_unwind_info,
                                 .get_dyn_info_list_addr = get_dyn_info_list_addr,
                                 .access_mem = access_mem,
                                 .access_reg = access_reg};
    library.space =
        bind_symbols(handle) ? move_off_heap(library.create_addr_space(&accessors, 0)) : NULL;
    if (library.space)
        return 0;
    dlclose(handle);
    return swi_fail(error, -ENOSYS, LIBRARY " lacks the interface for remote unwinding");
}

int swi_libunwind_load(struct swi_error *error)
{
    int state = UNLOADED;
    if (!atomic_compare_exchange_strong(&library_state, &state, LOADING))
        return state == LOADED ? 0 : swi_fail(error, -EAGAIN, "libunwind is still being loaded");
    int result = load(error);
    dlerror(); /* the host's next call must not find an error of ours */
    atomic_store(&library_state, result == 0 ? LOADED : UNLOADED);
    return result;
}

#else

bool swi_libunwind_rule(const struct swi_memory *memory, const struct swi_fde *fde, uint64_t pc,
                        struct swi_rule *rule)
{
    (void)memory, (void)fde, (void)pc, (void)rule;
    return false;
}

int swi_libunwind_load(struct swi_error *error)
{
    return swi_fail(error, -ENOSYS, "this build of stackwatch has no libunwind");
}

#endif
