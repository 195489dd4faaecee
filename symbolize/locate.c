/* Finds a module's binary, its debug file and its image in memory. */
#include "symbolize/locate.h"

#include "base/index.h"
#include "base/sys.h"
#include "base/writer.h"
#include "process/proc.h"
#include "process/process.h"
#include "symbolize/file.h"

#include <sys/auxv.h>

enum { SMALLEST_PAGE = 4096, MAX_HEADER_DRIFT = 256 << 10, MAX_DIRS = 1024 };

#define MAX_CRC_BYTES (UINT64_C(16) << 30)

/* Where a file may be. %r is a debug directory, %p the module's path, %d and %b the directory and
 * the base name of that, %l the debuglink, %i the build id, %x the same as "ab/cdef", %e the
 * running executable, which can be opened even after it is deleted, and %o the root directory of
 * another process, which may be in a container. */
struct places {
    const char *beside[3];
    const char *in_dirs[8];
};

static const struct places binary_places = {
    {"%p", "%e", "%o%p"},
    {"%r/.build-id/%x", "%r/%p", "%r/%b", "%r/%i/executable", "%r/.build-id/%x/elf"},
};

static const struct places debug_places = {
    {"%d%l", "%d.debug/%l", "%o/usr/lib/debug/.build-id/%x.debug"},
    {"%r/.build-id/%x.debug", "%r/%d%l", "%r/%l", "%r/%p.debug", "%r/%b.debug", "%r/%i/debuginfo",
     "%r/%p", "%r/%b"},
};

enum {
    PLACES_BESIDE = SWI_COUNT_OF(debug_places.beside),
    PLACES_A_DIR = SWI_COUNT_OF(debug_places.in_dirs),
};

static bool is_live(const struct swi_symbols_module *module)
{
    return module->memory != NULL;
}

static void put_proc_path(struct swi_writer *out, const struct swi_symbols_module *module,
                          const char *file)
{
    char path[SWI_PROC_PATH_BYTES];
    const struct swi_process process = swi_process_of(SWI_MAX(module->pid, 0));
    swi_put_string(out, swi_process_path(&process, file, path));
}

/* False if this module has no such part. */
static bool put_part(struct swi_writer *out, const struct swi_locator *locator, char part,
                     const char *dir)
{
    const char *path = locator->module->path;
    const char *id = locator->build_id;
    const char *text = id;
    if (part == 'd') {
        swi_put(out, path, (size_t)(swi_base_name(path) - path));
        return true;
    }
    if (part == 'e') {
        put_proc_path(out, locator->module, "exe");
        return is_live(locator->module);
    }
    if (part == 'o') {
        int pid = locator->module->pid;
        if (!is_live(locator->module) || pid <= 0 || pid == swi_getpid())
            return false;
        put_proc_path(out, locator->module, "root");
        return true;
    }
    if (part == 'x' && id[0] && id[1]) {
        swi_print(out, "%c%c/", id[0], id[1]);
        text = id + 2;
    } else if (part == 'p' || part == 'b') {
        text = *path == '[' ? "" : part == 'p' ? path : swi_base_name(path);
    } else if (part == 'r' || part == 'l') {
        text = part == 'r' ? dir : locator->link;
    }
    swi_put_string(out, text);
    return *text != '\0';
}

static uint32_t dir_count(const struct swi_locator *locator)
{
    uint32_t count = 0;
    while (locator->dirs && locator->dirs[count] && count < MAX_DIRS)
        count++;
    return count;
}

static uint32_t place_count(const struct swi_locator *locator)
{
    return PLACES_BESIDE + (dir_count(locator) + 1) * PLACES_A_DIR;
}

static bool make_path(struct swi_locator *locator, const struct places *places, uint32_t place)
{
    const char *dir = "/usr/lib/debug";
    const char *pattern;
    if (place < PLACES_BESIDE) {
        pattern = places->beside[place];
    } else {
        place -= PLACES_BESIDE;
        pattern = places->in_dirs[place % PLACES_A_DIR];
        if (place / PLACES_A_DIR < dir_count(locator))
            dir = locator->dirs[place / PLACES_A_DIR];
    }
    struct swi_writer out = swi_writer_to_buffer(locator->path, sizeof locator->path);
    for (const char *at = pattern; at && *at; at++) {
        if (*at != '%')
            swi_put_char(&out, *at);
        else if (!put_part(&out, locator, *++at, dir))
            return false;
    }
    return pattern && !out.error;
}

/* The hinted place first, then all of them in order. */
static uint32_t nth_place(uint32_t hint, uint32_t attempt)
{
    return hint && !attempt ? hint - 1 : attempt - (hint != 0);
}

/* perf pads a short id with zeros, and keeps 20 bytes of a long one. */
static bool same_build_id(const char *wanted, const char *found)
{
    enum { PERF_DIGITS = 40 };
    size_t length = strlen(found);
    if (strlen(wanted) != PERF_DIGITS || !length)
        return strcmp(wanted, found) == 0;
    for (size_t i = 0; i < PERF_DIGITS; i++)
        if (wanted[i] != (i < length ? found[i] : '0'))
            return false;
    return true;
}

static bool has_build_id(const struct swi_elf *elf, const char *wanted)
{
    char found[SWI_BUILD_ID_HEX_BYTES];
    swi_elf_build_id(elf, found);
    return same_build_id(wanted, found);
}

enum presence { ABSENT, MAPPED, MAPPED_BUT_DELETED };

struct maps_search {
    const struct swi_symbols_module *module;
    enum presence presence;
};

static bool visit_mapping(void *context, struct swi_cursor line)
{
    struct maps_search *search = context;
    struct swi_mapping mapping;
    if (!swi_maps_parse_line(line, &mapping) || mapping.end <= search->module->start)
        return true;
    char path[SWI_PATH_BYTES];
    swi_maps_path(&mapping, path, sizeof path);
    if (mapping.start <= search->module->start && strcmp(path, search->module->path) == 0)
        search->presence = mapping.deleted ? MAPPED_BUT_DELETED : MAPPED;
    return false;
}

/* For a module without a build id, only the maps can tell whether memory and file are still it. */
static enum presence presence_of(const struct swi_symbols_module *module)
{
    char line[SWI_PATH_BYTES + 256];
    struct maps_search search = {module, ABSENT};
    struct swi_writer out = swi_writer_to_buffer(line, sizeof line);
    put_proc_path(&out, module, "maps");
    swi_each_line_at(line, line, sizeof line, visit_mapping, &search);
    return search.presence;
}

static bool is_loaded_at(const struct swi_symbols_module *module, uint64_t header,
                         struct swi_elf *elf)
{
    return swi_elf_init_loaded(elf, *module->memory, header) == 0 && elf->bias == module->bias &&
           has_build_id(elf, module->build_id);
}

static bool find_header(const struct swi_symbols_module *module, struct swi_elf *elf)
{
    if (is_loaded_at(module, module->bias, elf))
        return true;
    /* Linkers leave gaps between segments in memory that they do not leave in the file. */
    for (uint64_t drift = 0; drift <= MAX_HEADER_DRIFT; drift += SMALLEST_PAGE)
        if (is_loaded_at(module, module->start - module->file_offset - drift, elf))
            return true;
    return false;
}

bool swi_locate_loaded(const struct swi_symbols_module *module, struct swi_elf *elf)
{
    if (is_live(module) && (*module->build_id || presence_of(module) != ABSENT) &&
        find_header(module, elf))
        return true;
    /* Every process under one kernel has the same vDSO. */
    return strcmp(module->path, "[vdso]") == 0 && *module->build_id &&
           swi_elf_init_loaded(elf, swi_own_memory, getauxval(AT_SYSINFO_EHDR)) == 0 &&
           has_build_id(elf, module->build_id);
}

/* For a module that has no build id, or whose id was not recorded. */
static bool looks_the_same(const struct swi_symbols_module *module, const struct swi_elf *file,
                           uint32_t place)
{
    if (!is_live(module))
        return true;
    enum presence presence = presence_of(module);
    struct swi_elf loaded;
    if (presence != ABSENT && find_header(module, &loaded))
        return !(place == 0 && presence == MAPPED_BUT_DELETED) &&
               swi_elf_same_layout(&loaded, file);
    return place == 0 && presence != MAPPED_BUT_DELETED;
}

static int check_binary(const struct swi_locator *locator, const struct swi_elf *elf,
                        uint32_t place, struct swi_error *error)
{
    const struct swi_symbols_module *module = locator->module;
    char found[SWI_BUILD_ID_HEX_BYTES];
    swi_elf_build_id(elf, found);
    struct swi_elf_section text;
    if (*module->build_id && !same_build_id(module->build_id, found))
        return swi_fail(error, -ESTALE, "%s is another build: its build id is %s, not %s",
                        locator->path, *found ? found : "missing", module->build_id);
    if (!*module->build_id && !looks_the_same(module, elf, place))
        return swi_fail(error, -ESTALE, "%s has been replaced since it was loaded", locator->path);
    if (swi_elf_find_section(elf, SHT_NOBITS, ".text", &text))
        return swi_fail(error, -ENOEXEC, "%s is a debug file, without code", locator->path);
    return 0;
}

static void set_build_id(struct swi_locator *locator, const char *id)
{
    /* It goes into paths, and may come from a file that we were given. */
    size_t length = SWI_MIN(strspn(id, "0123456789abcdef"), sizeof locator->build_id - 1);
    memcpy(locator->build_id, id, length);
    locator->build_id[length] = '\0';
}

int swi_locate_binary(struct swi_locator *locator, struct swi_elf *elf, struct swi_error *error)
{
    uint32_t hint = locator->hints->binary;
    int result = swi_fail(error, -ENOENT, "%s has no file", locator->module->path);
    set_build_id(locator, locator->module->build_id);
    for (uint32_t attempt = 0; attempt < place_count(locator) + (hint != 0); attempt++) {
        uint32_t place = nth_place(hint, attempt);
        struct swi_error *reason = place == 0 ? error : NULL;
        if (!make_path(locator, &binary_places, place))
            continue;
        int outcome = swi_elf_open(elf, locator->path, reason);
        if (outcome == 0)
            outcome = check_binary(locator, elf, place, reason);
        if (outcome == 0) {
            swi_elf_build_id(elf, locator->build_id);
            locator->hints->binary = place + 1;
            return 0;
        }
        swi_elf_close(elf);
        result = place == 0 ? outcome : result;
    }
    return result;
}

static void read_link(struct swi_locator *locator, const struct swi_elf *binary)
{
    struct swi_elf_section section;
    uint8_t buffer[sizeof locator->link + sizeof locator->link_crc];
    if (!swi_elf_find_section(binary, SHT_PROGBITS, ".gnu_debuglink", &section) ||
        section.size > sizeof buffer ||
        !swi_memory_read(&binary->source, section.offset, buffer, section.size))
        return;
    struct swi_cursor in = swi_cursor(buffer, section.size);
    const char *name = swi_take_string(&in);
    swi_take(&in, -in.offset % sizeof locator->link_crc);
    locator->link_crc = swi_take_u32(&in);
    if (!in.failed && !strchr(name, '/'))
        memcpy(locator->link, name, strlen(name) + 1);
}

static bool has_link_crc(const struct swi_locator *locator, const struct swi_elf *elf)
{
    struct stat status = {0};
    if (!*locator->link || elf->size > MAX_CRC_BYTES || swi_sys(SYS_fstat, elf->fd, &status) < 0)
        return false;
    const uint64_t facts[] = {status.st_dev,
                              status.st_ino,
                              elf->size,
                              (uint64_t)status.st_ctim.tv_sec,
                              (uint64_t)status.st_ctim.tv_nsec,
                              locator->link_crc};
    uint64_t file = swi_hash_bytes(facts, sizeof facts);
    uint32_t crc;
    if (file != locator->hints->checked_file &&
        !(swi_memory_crc32(&elf->source, elf->size, &crc) && crc == locator->link_crc))
        return false;
    locator->hints->checked_file = file;
    return true;
}

static bool is_debug_file(const struct swi_locator *locator, const struct swi_elf *elf,
                          const char *section)
{
    char found[SWI_BUILD_ID_HEX_BYTES];
    struct swi_elf_section header;
    if (!swi_elf_find_section(elf, SHT_NULL, section, &header))
        return false;
    swi_elf_build_id(elf, found);
    if (*found && *locator->build_id)
        return same_build_id(locator->build_id, found);
    return has_link_crc(locator, elf);
}

bool swi_locate_debug(struct swi_locator *locator, const struct swi_elf *binary,
                      const char *section, struct swi_elf *elf)
{
    uint32_t hint = locator->hints->debug;
    if (binary)
        read_link(locator, binary);
    for (uint32_t attempt = 0; attempt < place_count(locator) + (hint != 0); attempt++) {
        uint32_t place = nth_place(hint, attempt);
        if (!make_path(locator, &debug_places, place) || swi_elf_open(elf, locator->path, NULL) < 0)
            continue;
        if (is_debug_file(locator, elf, section)) {
            locator->hints->debug = place + 1;
            return true;
        }
        swi_elf_close(elf);
    }
    return false;
}
