/* Learns a rule from libunwind, by letting it step once through an imaginary frame.
 *
 * Each register of that frame holds a tag, far from any real address, and each load from near a
 * tag gives a new one. So every value after the step tells how it was computed.
 *
 * The library is loaded privately because it exports _Unwind_* and backtrace: linking it would
 * change how the host's exceptions and pthread_exit behave.
 *
 * Its structs change under one soname, and no call tells its version. So each struct that we give
 * it has room to grow, and no answer is taken until it has read a known table correctly. */
#include "base/map.h"
#include "unwind/cfi/known_table.h"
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

/* Versions 1.6 and 1.8 have 8 and 11 accessors, and cursors of at most 2,000 bytes. */
enum { MAX_ACCESSORS = 64, MAX_CURSOR_BYTES = 64 << 10 };

/* unw_dyn_info_t. Its head has not changed, but a word was put between that and the table. */
enum { MAX_TABLE_SHIFT = 2 };
enum { TABLE_BASE = 1, TABLE_LENGTH, TABLE_DATA };
struct search_table {
    void *links[2];
    uint64_t start_ip;
    uint64_t end_ip;
    uint64_t gp;
    int32_t format;
    int32_t padding;
    uint64_t words[32];
};

enum trust { UNCHECKED, TRUSTED, DISTRUSTED };

struct library {
    __typeof__(unw_create_addr_space) *create_addr_space;
    __typeof__(unw_set_caching_policy) *set_caching_policy;
    __typeof__(unw_init_remote) *init_remote;
    __typeof__(unw_step) *step;
    __typeof__(unw_get_reg) *get_reg;
    int (*search_unwind_table)(unw_addr_space_t space, unw_word_t pc, struct search_table *table,
                               unw_proc_info_t *info, int need_unwind_info, void *context);
    unw_addr_space_t space;
    /* The rest belongs to the one thread that unwinds. */
    enum trust trust;
    unsigned table_shift;
    bool refused; /* in this step it has asked for something that the imaginary frame lacks */
    union {
        unw_cursor_t cursor;
        char room[MAX_CURSOR_BYTES];
    };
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

/* Stands for every accessor that we do not implement, whatever its arguments. libunwind goes on
 * after a refusal with a guess, which it reports as a success. */
static int refuse(void)
{
    library.refused = true;
    return -UNW_EINVAL;
}

/* We have found the entry already, so libunwind gets a search table with that one row. */
static int find_proc_info(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *info,
                          int need_unwind_info, void *context)
{
    struct lesson *lesson = context;
    struct search_table table = {.start_ip = lesson->fde->code.start,
                                 .end_ip = lesson->fde->code.end,
                                 .format = UNW_INFO_FORMAT_REMOTE_TABLE};
    uint64_t *words = table.words + library.table_shift;
    words[TABLE_BASE] = lesson->fde->address;
    words[TABLE_LENGTH] = 1;
    words[TABLE_DATA] = ROW_ADDRESS;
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
        return refuse();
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

static bool learn_rule(const struct swi_memory *memory, const struct swi_fde *fde, uint64_t pc,
                       struct swi_rule *rule)
{
    struct lesson lesson = {.memory = memory, .fde = fde, .pc = pc, .tag_count = SWI_REG_COUNT};
    unw_cursor_t *cursor = &library.cursor;
    if (library.init_remote(cursor, library.space, &lesson) != 0)
        return false;
    library.refused = false;
    /* A step of 0 may be an outermost frame or only an undefined frame pointer: no answer. */
    return library.step(cursor) > 0 && !library.refused && lesson.table_found &&
           read_rule(&lesson, cursor, rule);
}

static bool passes_self_check(void)
{
    struct swi_rule rule;
    const struct swi_known_table *known = &swi_known_table;
    for (library.table_shift = 0; library.table_shift <= MAX_TABLE_SHIFT; library.table_shift++)
        if (learn_rule(&known->memory, &known->fde, known->pc, &rule) && swi_is_known_rule(&rule))
            return true;
    return false;
}

bool swi_libunwind_usable(void)
{
    if (atomic_load(&library_state) != LOADED)
        return false;
    if (library.trust == UNCHECKED) {
        /* Its cache would outlive an unloaded module. This call also starts the library, which
         * opens descriptors and calls mincore, so it must not be made in the load. */
        library.set_caching_policy(library.space, UNW_CACHE_NONE);
        library.trust = passes_self_check() ? TRUSTED : DISTRUSTED;
    }
    return library.trust == TRUSTED;
}

bool swi_libunwind_rule(const struct swi_memory *memory, const struct swi_fde *fde, uint64_t pc,
                        struct swi_rule *rule)
{
    /* It treats signal frames by its own knowledge of their layout, not by the table. */
    return !fde->cie.signal_frame && swi_libunwind_usable() && learn_rule(memory, fde, pc, rule);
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

static bool points_into_itself(const void *object, size_t size)
{
    for (size_t offset = 0; offset + sizeof(uintptr_t) <= size; offset += sizeof(uintptr_t)) {
        uintptr_t word;
        memcpy(&word, (const char *)object + offset, sizeof word);
        if (word - (uintptr_t)object < size)
            return true;
    }
    return false;
}

/* libunwind allocates a space with malloc, where a host that corrupts its heap would take the
 * collector with it. A space at the start of a page may be a mapping instead, and stays. */
static unw_addr_space_t move_off_heap(unw_addr_space_t space)
{
    size_t size = (uintptr_t)space % swi_page_size() ? malloc_usable_size(space) : 0;
    void *copy = size && !points_into_itself(space, size) ? swi_map(size, NULL) : NULL;
    if (!copy)
        return space;
    memcpy(copy, space, size);
    free(space);
    return copy;
}

static unw_addr_space_t create_space(void)
{
    /* Static, in case a version keeps the pointer. The five that we set have never moved. */
    static union {
        unw_accessors_t named;
        int (*all[MAX_ACCESSORS])(void);
    } accessors;
    for (size_t i = 0; i < MAX_ACCESSORS; i++)
        accessors.all[i] = refuse;
    accessors.named.find_proc_info = find_proc_info;
    accessors.named.put_unwind_info = put_unwind_info;
    accessors.named.get_dyn_info_list_addr = get_dyn_info_list_addr;
    accessors.named.access_mem = access_mem;
    accessors.named.access_reg = access_reg;
    return move_off_heap(library.create_addr_space(&accessors.named, 0));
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
    library.space = bind_symbols(handle) ? create_space() : NULL;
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

bool swi_libunwind_usable(void)
{
    return false;
}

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
