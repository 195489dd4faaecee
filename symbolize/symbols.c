/* Address to name: picks the sources for a module, and remembers where they were. */
#include "symbolize/symbols.h"

#include "base/clock.h"
#include "base/index.h"
#include "base/map.h"
#include "base/sys.h"
#include "base/writer.h"
#include "symbolize/debugdata.h"
#include "symbolize/file.h"
#include "symbolize/jitmap.h"
#include "symbolize/locate.h"
#include "symbolize/symtab.h"

enum { MEMO_COUNT = 256 };

/* A debug file that is installed later is found after this long. */
#define SEARCH_AGAIN_NS (60 * SWI_SECOND)

struct memo {
    uint64_t key;
    uint64_t no_debug_until_ns;
    struct swi_locate_hints hints;
};

struct swi_symbolizer {
    const char *const *dirs;
    swi_dwarf_sink *dwarf_sink;
    void *dwarf_context;
    struct swi_debugdata_cache debugdata;
    struct memo memos[MEMO_COUNT]; /* by hash; a collision costs a search */
};

/* Mapped for one call, so that nothing of it stays resident. */
struct sources {
    struct swi_locator locator;
    struct swi_elf binary;
    struct swi_elf debug;
    struct swi_read_cache binary_cache;
    struct swi_read_cache debug_cache;
};

int swi_symbolizer_create(const char *const *debug_dirs, struct swi_symbolizer **out)
{
    *out = swi_map(sizeof **out, "stackwatch symbols");
    if (!*out)
        return -ENOMEM;
    (*out)->dirs = debug_dirs;
    return 0;
}

void swi_symbolizer_destroy(struct swi_symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    swi_debugdata_deinit(&symbolizer->debugdata);
    swi_unmap(symbolizer, sizeof *symbolizer);
}

void swi_symbolizer_share_dwarf(struct swi_symbolizer *symbolizer, swi_dwarf_sink *sink,
                                void *context)
{
    symbolizer->dwarf_sink = sink;
    symbolizer->dwarf_context = context;
}

static struct memo *memo_of(struct swi_symbolizer *symbolizer,
                            const struct swi_symbols_module *module)
{
    uint64_t key = swi_hash_mix(swi_hash_bytes(module->path, strlen(module->path)),
                                swi_hash_bytes(module->build_id, strlen(module->build_id)));
    struct memo *memo = &symbolizer->memos[key % MEMO_COUNT];
    if (memo->key != key)
        *memo = (struct memo){.key = key};
    return memo;
}

static struct sources *sources_create(const struct swi_symbolizer *symbolizer,
                                      const struct swi_symbols_module *module,
                                      struct swi_locate_hints *hints)
{
    struct sources *sources = swi_map(sizeof *sources, NULL);
    if (sources) {
        sources->locator.module = module;
        sources->locator.dirs = symbolizer->dirs;
        sources->locator.hints = hints;
        sources->binary.fd = -1;
        sources->debug.fd = -1;
    }
    return sources;
}

static void sources_destroy(struct sources *sources)
{
    swi_elf_close(&sources->binary);
    swi_elf_close(&sources->debug);
    swi_unmap(sources, sizeof *sources);
}

/* Tells a file without a build id from another that was at its path. */
static uint64_t key_of(const struct memo *memo, const struct swi_elf *binary)
{
    struct stat status = {0};
    swi_sys(SYS_fstat, binary->fd, &status);
    uint64_t key = swi_hash_mix(memo->key, status.st_ino);
    return swi_hash_mix(key, (uint64_t)status.st_mtim.tv_sec * SWI_SECOND +
                                 (uint64_t)status.st_mtim.tv_nsec);
}

/* The best symbols that are not in the binary's own tables, or NULL. */
static const struct swi_elf *open_debug(struct swi_symbolizer *symbolizer, struct memo *memo,
                                        struct sources *sources, const struct swi_elf *binary)
{
    struct swi_elf *debug = &sources->debug;
    struct swi_symtab table;
    if (binary && swi_symtab_find(binary, SHT_SYMTAB, &table))
        return NULL;
    uint64_t now_ns = swi_now();
    if (now_ns >= memo->no_debug_until_ns) {
        if (swi_locate_debug(&sources->locator, binary, ".symtab", debug)) {
            debug->source = swi_cached_memory(&sources->debug_cache, debug->source);
            return debug;
        }
        /* Without the binary's debuglink the search was not a whole one. */
        if (sources->binary.fd >= 0)
            memo->no_debug_until_ns = now_ns + SEARCH_AGAIN_NS;
    }
    bool unpacked = sources->binary.fd >= 0 && binary &&
                    swi_debugdata_open(&symbolizer->debugdata, key_of(memo, binary), binary, debug);
    return unpacked ? debug : NULL;
}

static int lookup_in(struct swi_symbolizer *symbolizer, struct memo *memo, struct sources *sources,
                     const struct swi_query *query, struct swi_error *error)
{
    const struct swi_symbols_module *module = sources->locator.module;
    struct swi_elf *binary = &sources->binary;
    int result = swi_locate_binary(&sources->locator, binary, error);
    if (result == 0 || swi_locate_loaded(module, binary))
        binary->source = swi_cached_memory(&sources->binary_cache, binary->source);
    else
        binary = NULL;
    const struct swi_elf *debug = open_debug(symbolizer, memo, sources, binary);
    if (!binary && !debug)
        return result;
    struct swi_error reason;
    int outcome = swi_lookup(binary, debug, query, &reason);
    if (outcome == 0)
        return 0;
    /* That the file is gone says more than that memory holds no symbols. */
    return result < 0 ? result : swi_fail(error, outcome, "%s: %s", module->path, reason.text);
}

static bool has_dwarf(const struct swi_elf *elf)
{
    struct swi_elf_section section;
    return elf->fd >= 0 && swi_elf_find_section(elf, SHT_NULL, ".debug_info", &section);
}

static void share_dwarf(const struct swi_symbolizer *symbolizer, const struct sources *sources)
{
    const struct swi_elf *last_found = sources->debug.fd >= 0 ? &sources->debug : &sources->binary;
    if (symbolizer->dwarf_sink && has_dwarf(last_found))
        symbolizer->dwarf_sink(symbolizer->dwarf_context, sources->locator.module,
                               sources->locator.path, last_found->fd);
}

static int lookup(struct swi_symbolizer *symbolizer, const struct swi_symbols_module *module,
                  const struct swi_query *query, struct swi_error *error)
{
    struct memo *memo = memo_of(symbolizer, module);
    struct sources *sources = sources_create(symbolizer, module, &memo->hints);
    if (!sources)
        return swi_fail(error, -ENOMEM, "no memory to read %s", module->path);
    int result = lookup_in(symbolizer, memo, sources, query, error);
    share_dwarf(symbolizer, sources);
    sources_destroy(sources);
    return result;
}

int swi_symbolize(struct swi_symbolizer *symbolizer, const struct swi_symbols_module *module,
                  const uint64_t *addresses, size_t count, swi_symbol_sink *sink, void *context,
                  struct swi_error *error)
{
    struct swi_query query = {addresses, count, false, sink, context};
    for (size_t i = 1; i < count; i++)
        if (addresses[i] < addresses[i - 1])
            return swi_fail(error, -EINVAL, "the addresses in %s are not sorted", module->path);
    if (!count)
        return 0;
    struct swi_error reason;
    int result = strcmp(module->path, "[jit]") == 0
                     ? swi_jitmap_lookup(symbolizer->dirs, module->pid ? module->pid : swi_getpid(),
                                         &query, &reason)
                     : lookup(symbolizer, module, &query, &reason);
    if (result < 0 && error)
        *error = reason;
    return result;
}

struct data_answer {
    struct swi_writer name;
    uint64_t start;
};

static void take_data(void *context, size_t index, const struct swi_symbol *symbol)
{
    struct data_answer *answer = context;
    (void)index;
    answer->start = symbol->function;
    if (symbol->name)
        swi_put_string(&answer->name, symbol->name);
}

bool swi_symbolize_data(struct swi_symbolizer *symbolizer, const struct swi_symbols_module *module,
                        uint64_t address, char *name, size_t name_size, uint64_t *offset)
{
    struct data_answer answer = {swi_writer_to_buffer(name, name_size), address};
    struct swi_query query = {&address, 1, true, take_data, &answer};
    lookup(symbolizer, module, &query, NULL);
    *offset = address - answer.start;
    return answer.name.total > 0;
}

static int find_file(struct sources *sources, bool want_debug)
{
    int result = swi_locate_binary(&sources->locator, &sources->binary, NULL);
    const struct swi_elf *binary = result == 0 ? &sources->binary : NULL;
    if (!want_debug)
        return result;
    if ((binary && has_dwarf(binary)) ||
        swi_locate_debug(&sources->locator, binary, ".debug_info", &sources->debug))
        return 0;
    return binary ? -ENOENT : result;
}

int swi_symbolizer_find_file(struct swi_symbolizer *symbolizer,
                             const struct swi_symbols_module *module, bool want_debug, char *path,
                             size_t path_size)
{
    struct swi_locate_hints hints = {0};
    struct sources *sources = sources_create(symbolizer, module, &hints);
    if (!sources)
        return -ENOMEM;
    int result = find_file(sources, want_debug);
    const char *found = sources->locator.path;
    if (result == 0 && strlen(found) >= path_size)
        result = -ENAMETOOLONG;
    if (result == 0)
        memcpy(path, found, strlen(found) + 1);
    sources_destroy(sources);
    return result;
}
