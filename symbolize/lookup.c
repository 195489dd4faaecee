/* Names sorted addresses in one streaming pass over each symbol table. No table is kept or sorted:
 * each symbol is offered to the addresses that it covers, and only the winners' names are read. */
#include "symbolize/lookup.h"

#include "base/map.h"
#include "base/sort.h"
#include "symbolize/ehframe.h"
#include "symbolize/plt.h"

enum {
    MAX_TABLES = 2,
    ALIAS_BYTES = 512,       /* of two aliases, compared */
    OFFERS_AN_ADDRESS = 256, /* on average: the limit on how deep symbols may overlap */
    SPARE_OFFERS = 1 << 22,
};

struct match {
    uint64_t start; /* with no name: of the unwind table's entry, or 0 */
    uint32_t size;
    uint32_t name; /* 0 for none */
    uint8_t table;
    bool local;
    uint32_t entry_size; /* of the unwind table's entry */
};

struct lookup {
    const struct swi_query *query;
    struct swi_symtab tables[MAX_TABLES];
    uint8_t table_count;
    uint8_t table; /* the one being read */
    bool has_labels[MAX_TABLES];
    bool cut;
    uint64_t offers_left;
    struct swi_plt plt;
    char mangled[SWI_SYMBOL_NAME_BYTES];
    char name[SWI_SYMBOL_NAME_BYTES];
    struct match matches[];
};

size_t swi_query_search(const struct swi_query *query, uint64_t address)
{
    const uint64_t *first = query->addresses;
    size_t count = query->count;
    /* Without branches, which symbols in no order would mispredict half the time. */
    for (; count > 1; count -= count / 2)
        first += first[count / 2 - 1] < address ? count / 2 : 0;
    return (size_t)(first - query->addresses) + (count && *first < address);
}

/* Cuts off a version suffix. Returns whether it marked an old version, kept for old programs. */
static bool drop_version(char *name)
{
    char *suffix = strchr(name, '@');
    if (!suffix || suffix == name)
        return false;
    *suffix = '\0';
    return suffix[1] != '@';
}

/* Of two names for one range, the one that callers write. */
static bool is_better_alias(const struct lookup *lookup, const struct match *a,
                            const struct match *b)
{
    if (a->local != b->local)
        return b->local;
    char a_name[ALIAS_BYTES];
    char b_name[ALIAS_BYTES];
    swi_symtab_name(&lookup->tables[a->table], a->name, a_name, sizeof a_name);
    swi_symtab_name(&lookup->tables[b->table], b->name, b_name, sizeof b_name);
    if (!*a_name || !*b_name)
        return *a_name != '\0';
    bool a_old = drop_version(a_name);
    bool b_old = drop_version(b_name);
    int order = SWI_ORDER(strspn(a_name, "_"), strspn(b_name, "_"));
    order = order ? order : SWI_ORDER(a_old, b_old);
    order = order ? order : SWI_ORDER(strlen(a_name), strlen(b_name));
    return (order ? order : strcmp(b_name, a_name)) < 0; /* _exit, not _Exit */
}

/* Of two symbols that cover an address, the inner one. */
static bool is_better(const struct lookup *lookup, const struct match *a, const struct match *b)
{
    if (!b->name)
        return true;
    if (a->start != b->start)
        return a->start > b->start;
    return a->size != b->size ? a->size < b->size : is_better_alias(lookup, a, b);
}

static bool is_same(const struct match *a, const struct match *b)
{
    return a->name == b->name && a->table == b->table && a->start == b->start && a->size == b->size;
}

static void offer(struct lookup *lookup, const struct swi_symtab_entry *entry, size_t first,
                  size_t end)
{
    struct match candidate = {entry->start,  (uint32_t)entry->size, entry->name,
                              lookup->table, entry->local,          0};
    struct match rival = {0};
    bool wins = true;
    for (struct match *match = lookup->matches + first; match < lookup->matches + end; match++) {
        if (!is_same(match, &rival)) {
            rival = *match;
            wins = is_better(lookup, &candidate, &rival);
        }
        if (wins)
            *match = candidate;
    }
    lookup->offers_left = swi_sub_saturating(lookup->offers_left, end - first);
}

static bool is_wanted(const struct lookup *lookup, const struct swi_symtab_entry *entry)
{
    if (lookup->query->data)
        return entry->type == STT_OBJECT;
    return entry->type == STT_FUNC || entry->type == STT_GNU_IFUNC || entry->type == STT_NOTYPE;
}

static bool visit_sized(void *context, const struct swi_symtab_entry *entry)
{
    struct lookup *lookup = context;
    const struct swi_query *query = lookup->query;
    if (!is_wanted(lookup, entry) || entry->size > UINT32_MAX)
        return true;
    lookup->has_labels[lookup->table] |= !entry->size;
    size_t first = swi_query_search(query, entry->start);
    size_t end = first;
    while (end < query->count && query->addresses[end] - entry->start < entry->size)
        end++;
    if (end > first)
        offer(lookup, entry, first, end);
    return lookup->offers_left > 0;
}

/* Mapping symbols ($x, $d, $a, $t) and the assembler's own labels are not names. */
static bool is_name(const struct lookup *lookup, const struct swi_symtab_entry *entry)
{
    char name[3] = "";
    swi_symtab_name(&lookup->tables[lookup->table], entry->name, name, sizeof name);
    return *name && *name != '$' && strcmp(name, ".L") != 0;
}

/* A symbol without a size covers the unwind table's entry that it starts, and nothing else. */
static bool visit_label(void *context, const struct swi_symtab_entry *entry)
{
    struct lookup *lookup = context;
    if (entry->size || !entry->start || !is_wanted(lookup, entry))
        return true;
    size_t first = swi_query_search(lookup->query, entry->start);
    size_t end = first;
    while (end < lookup->query->count && lookup->matches[end].start == entry->start &&
           !lookup->matches[end].size)
        end++;
    if (end > first && is_name(lookup, entry))
        offer(lookup, entry, first, end);
    else
        lookup->offers_left = swi_sub_saturating(lookup->offers_left, end - first);
    return lookup->offers_left > 0;
}

/* Gives each address without a name the start of its function. Returns whether any got one. */
static bool match_unwind_table(struct lookup *lookup, const struct swi_elf *binary)
{
    struct swi_memory memory = swi_elf_memory(binary);
    struct swi_code_region region = swi_elf_code_region(binary);
    struct swi_ehframe_index index = {0};
    struct swi_span function = {0};
    bool any = false;
    for (size_t i = 0; i < lookup->query->count; i++) {
        uint64_t address = lookup->query->addresses[i];
        struct swi_fde fde;
        if (lookup->matches[i].name || address < region.start || address >= region.end)
            continue;
        if (!swi_span_has(function, address)) {
            if (!swi_ehframe_find(&memory, &region, &index, address, &fde))
                continue;
            function = fde.code;
        }
        lookup->matches[i].start = function.start;
        lookup->matches[i].entry_size =
            (uint32_t)SWI_MIN(function.end - function.start, UINT32_MAX);
        any = true;
    }
    swi_ehframe_index_deinit(&index);
    return any;
}

static void match_all(struct lookup *lookup, const struct swi_elf *binary)
{
    for (lookup->table = 0; lookup->table < lookup->table_count; lookup->table++)
        lookup->cut |= !swi_symtab_each(&lookup->tables[lookup->table], visit_sized, lookup);
    if (lookup->query->data || !binary || !match_unwind_table(lookup, binary))
        return;
    for (lookup->table = 0; lookup->table < lookup->table_count; lookup->table++)
        if (lookup->has_labels[lookup->table])
            swi_symtab_each(&lookup->tables[lookup->table], visit_label, lookup);
}

static struct swi_symbol symbol_of(struct lookup *lookup, const struct match *match)
{
    struct swi_symbol symbol = {.function = match->start, .size = match->size};
    swi_symtab_name(&lookup->tables[match->table], match->name, lookup->mangled,
                    sizeof lookup->mangled);
    drop_version(lookup->mangled);
    if (*lookup->mangled) {
        symbol.mangled = lookup->mangled;
        symbol.name = swi_demangle(lookup->mangled, lookup->name, sizeof lookup->name);
    }
    return symbol;
}

static struct swi_symbol stub_or_start(struct lookup *lookup, const struct swi_elf *binary,
                                       uint64_t address, const struct match *match)
{
    static const char suffix[] = "@plt";
    const size_t room = SWI_SYMBOL_NAME_BYTES - sizeof suffix;
    struct swi_symbol symbol = {.mangled = lookup->mangled};
    if (!lookup->plt.elf && binary && !lookup->query->data)
        swi_plt_init(&lookup->plt, binary);
    if (!lookup->plt.elf ||
        !swi_plt_find(&lookup->plt, address, &symbol.function, lookup->mangled, room))
        /* One entry of the unwind table covers all the stubs. */
        return (struct swi_symbol){
            .function = match->start,
            .size = swi_plt_holds(&lookup->plt, address) ? 0 : match->entry_size};
    symbol.name = swi_demangle(lookup->mangled, lookup->name, room);
    if (symbol.name == lookup->name)
        memcpy(lookup->name + strlen(lookup->name), suffix, sizeof suffix);
    memcpy(lookup->mangled + strlen(lookup->mangled), suffix, sizeof suffix);
    return symbol;
}

static void answer(struct lookup *lookup, const struct swi_elf *binary)
{
    const struct swi_query *query = lookup->query;
    struct swi_symbol symbol = {0};
    for (size_t i = 0; i < query->count; i++) {
        const struct match *match = &lookup->matches[i];
        if (!match->name)
            symbol = stub_or_start(lookup, binary, query->addresses[i], match);
        else if (!i || !is_same(match, match - 1))
            symbol = symbol_of(lookup, match);
        if (symbol.name || symbol.function)
            query->sink(query->context, i, &symbol);
    }
}

static bool add_table(struct lookup *lookup, const struct swi_elf *elf, uint32_t type)
{
    bool found = elf && swi_symtab_find(elf, type, &lookup->tables[lookup->table_count]);
    lookup->table_count = (uint8_t)(lookup->table_count + found);
    return found;
}

static int run(struct lookup *lookup, const struct swi_elf *binary, const struct swi_elf *debug,
               struct swi_error *error)
{
    if (!add_table(lookup, debug, SHT_SYMTAB))
        add_table(lookup, binary, SHT_SYMTAB);
    /* .gnu_debugdata, and a table that was stripped in part, leave out what this one has. */
    add_table(lookup, binary, SHT_DYNSYM);
    match_all(lookup, binary);
    if (!lookup->offers_left)
        return swi_fail(error, -E2BIG, "its symbols overlap more than %d deep", OFFERS_AN_ADDRESS);
    answer(lookup, binary);
    if (lookup->cut)
        return swi_fail(error, -ENOEXEC, "its symbol table is cut");
    if (!lookup->table_count)
        return swi_fail(error, -ENOENT, "it has no symbol table, and no debug file was found");
    return 0;
}

int swi_lookup(const struct swi_elf *binary, const struct swi_elf *debug,
               const struct swi_query *query, struct swi_error *error)
{
    size_t size = sizeof(struct lookup) + query->count * sizeof(struct match);
    struct lookup *lookup = swi_map(size, NULL);
    if (!lookup)
        return swi_fail(error, -ENOMEM, "no memory to name %zu addresses", query->count);
    lookup->query = query;
    lookup->offers_left = SPARE_OFFERS + (uint64_t)query->count * OFFERS_AN_ADDRESS;
    int result = run(lookup, binary, debug, error);
    swi_unmap(lookup, size);
    return result;
}
