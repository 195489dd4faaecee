/* Finds the files that a recording's processes mapped, and no others of the same name. */
#include "tools/perfdata/binaries.h"

#include "base/writer.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { SMALLEST_PAGE = 4 << 10, LARGEST_PAGE = 64 << 10 };

/* FS_IOC_GETVERSION; <linux/fs.h> clashes with some C libraries' headers. */
#define GET_GENERATION _IOR('v', 1, long)

static void close_binary(struct swi_binary *binary)
{
    if (binary->elf)
        swi_elf_close(binary->elf);
    free(binary->elf);
    binary->elf = NULL;
}

void swi_binaries_deinit(struct swi_binaries *binaries)
{
    for (size_t i = 0; i < binaries->list.count; i++)
        close_binary(&binaries->list.at[i]);
    if (binaries->has_vdso_copy)
        close(binaries->vdso_fd);
    swi_vec_deinit(&binaries->list);
    swi_index_deinit(&binaries->index);
}

uint32_t swi_binaries_add(struct swi_binaries *binaries, struct swi_file_identity identity)
{
    uint64_t hash = swi_hash_bytes(&identity, sizeof identity);
    struct swi_index_probe probe = swi_index_probe(&binaries->index, hash);
    for (uint32_t id; (id = swi_index_next(&binaries->index, &probe));)
        if (memcmp(&swi_binary(binaries, id)->identity, &identity, sizeof identity) == 0)
            return id;
    uint32_t id = (uint32_t)binaries->list.count + 1;
    if (!swi_recording_within(binaries->recording, id, SWI_PERFDATA_MAX_MAPS, "mapped files") ||
        !swi_recording_got(binaries->recording, swi_vec_push(&binaries->list) &&
                                                    swi_index_add(&binaries->index, hash, id)))
        return 0;
    swi_binary(binaries, id)->identity = identity;
    return id;
}

/* NULL if the file is not at hand. Valid until the next call. */
static const struct swi_elf *open_binary(struct swi_binaries *binaries, uint32_t id)
{
    struct swi_binary *binary = swi_binary(binaries, id);
    if (binary->elf || !binary->source)
        return binary->elf;
    uint32_t *slot = &binaries->open[binaries->openings++ % SWI_OPEN_BINARIES];
    if (*slot)
        close_binary(swi_binary(binaries, *slot));
    *slot = id;
    struct swi_elf *elf = malloc(sizeof *elf);
    if (elf &&
        swi_elf_open(elf, swi_recording_text(binaries->recording, binary->source), NULL) == 0)
        binary->elf = elf;
    else
        free(elf);
    return binary->elf;
}

static size_t read_binary(struct swi_binaries *binaries, uint32_t id, uint64_t address,
                          void *buffer, size_t size)
{
    const struct swi_elf *elf = open_binary(binaries, id);
    if (!elf)
        return 0;
    struct swi_memory memory = swi_elf_memory(elf);
    return memory.read(memory.context, address, buffer, size);
}

size_t swi_binaries_read(struct swi_binaries *binaries, uint32_t id, uint64_t address, void *buffer,
                         size_t size)
{
    uint64_t number = address / SWI_BINARY_PAGE_BYTES;
    size_t offset = address % SWI_BINARY_PAGE_BYTES;
    struct swi_binary_page *page =
        &binaries->pages[(swi_hash_mix(1, id) + number) % SWI_BINARY_PAGES];
    if (page->binary != id || page->number != number) {
        page->binary = id;
        page->number = number;
        page->size =
            (uint32_t)read_binary(binaries, id, address - offset, page->bytes, sizeof page->bytes);
    }
    /* A segment may start or end inside a page. */
    if (size > swi_sub_saturating(page->size, offset))
        return read_binary(binaries, id, address, buffer, size);
    memcpy(buffer, page->bytes + offset, size);
    return size;
}

static void describe(struct swi_binary *binary, const struct swi_elf *elf)
{
    binary->code = swi_elf_code_region(elf);
    for (uint32_t i = 0; i < elf->segment_count; i++)
        if (elf->segments[i].type == PT_LOAD)
            binary->image_end =
                SWI_MAX(binary->image_end, elf->segments[i].address + elf->segments[i].file_size);
}

/* Takes the file at `path` for the binary, unless it has another build id than the recorded one. */
static bool adopt(struct swi_binaries *binaries, uint32_t id, const char *path,
                  enum swi_binary_state state)
{
    struct swi_elf elf;
    if (swi_elf_open(&elf, path, NULL) < 0)
        return false;
    struct swi_recording *recording = binaries->recording;
    struct swi_binary *binary = swi_binary(binaries, id);
    char hex[SWI_BUILD_ID_HEX_BYTES];
    swi_elf_build_id(&elf, hex);
    bool same =
        !binary->build_id || strcmp(hex, swi_recording_text(recording, binary->build_id)) == 0;
    if (same) {
        binary->state = state;
        binary->source = swi_profile_add_string(&recording->pool, path);
        binary->build_id = swi_profile_add_string(&recording->pool, hex);
        describe(binary, &elf);
    }
    swi_elf_close(&elf);
    return same;
}

/* A file system gives a freed inode's number to the next file, with a new generation. */
static bool has_generation(const char *path, uint64_t generation)
{
    struct swi_elf elf;
    if (!generation || swi_elf_open(&elf, path, NULL) < 0)
        return true;
    long actual = 0;
    bool same = ioctl(elf.fd, GET_GENERATION, &actual) || (uint32_t)actual == (uint32_t)generation;
    swi_elf_close(&elf);
    return same;
}

/* Without a build id, only the very file that was mapped will do. Overlays and btrfs show stat()
 * another device than they show perf, so the machine's name may stand in for the device. */
static bool is_the_mapped_file(const struct swi_recording *recording,
                               const struct swi_file_identity *identity, const char *path)
{
    struct stat file;
    if (swi_recording_is_foreign(recording) || stat(path, &file) ||
        (recording->written_s && file.st_mtime > recording->written_s))
        return false;
    if (!identity->inode)
        return swi_recording_is_local(recording);
    bool same_device =
        major(file.st_dev) == identity->major && minor(file.st_dev) == identity->minor;
    return file.st_ino == identity->inode && (same_device || swi_recording_is_local(recording)) &&
           has_generation(path, identity->generation);
}

static bool copy_own_vdso(struct swi_binaries *binaries)
{
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (binaries->has_vdso_copy || !header)
        return binaries->has_vdso_copy;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    binaries->vdso_fd = memfd_create("vdso", MFD_CLOEXEC);
    binaries->has_vdso_copy = binaries->vdso_fd >= 0;
    return binaries->has_vdso_copy && write(binaries->vdso_fd, header, size) == (ssize_t)size;
}

static bool adopt_own_vdso(struct swi_binaries *binaries, uint32_t id)
{
    char path[32];
    return copy_own_vdso(binaries) &&
           adopt(binaries, id, swi_format(path, sizeof path, "/proc/self/fd/%d", binaries->vdso_fd),
                 SWI_BINARY_COPY);
}

void swi_perf_cache_path(char *path, size_t size, const char *build_id, const char *name)
{
    const char *folder = getenv("PERF_BUILDID_DIR");
    const char *home = getenv("HOME");
    (void)snprintf(path, size, "%s%s/.build-id/%.2s/%s/%s",
                   folder ? folder
                   : home ? home
                          : "",
                   folder ? "" : "/.debug", build_id, build_id + strnlen(build_id, 2), name);
}

static bool adopt_by_symbolizer(struct swi_binaries *binaries, uint32_t id,
                                const struct swi_symbols_module *wanted, bool debug)
{
    char path[PATH_MAX];
    return swi_symbolizer_find_file(binaries->input->symbolizer, wanted, debug, path,
                                    sizeof path) == 0 &&
           adopt(binaries, id, path, debug ? SWI_BINARY_DEBUG_ONLY : SWI_BINARY_FOUND);
}

static bool seek_by_build_id(struct swi_binaries *binaries, uint32_t id, const char *path)
{
    char build_id[SWI_BUILD_ID_HEX_BYTES];
    swi_format(build_id, sizeof build_id, "%s",
               swi_recording_text(binaries->recording, swi_binary(binaries, id)->build_id));
    const struct swi_symbols_module wanted = {.path = path, .build_id = build_id};
    bool is_vdso = strcmp(path, "[vdso]") == 0;
    char cached[PATH_MAX];
    swi_perf_cache_path(cached, sizeof cached, build_id, is_vdso ? "vdso" : "elf");
    if ((is_vdso ? adopt_own_vdso(binaries, id)
                 : adopt_by_symbolizer(binaries, id, &wanted, false)) ||
        adopt(binaries, id, cached, SWI_BINARY_COPY))
        return true;
    if (binaries->input->fetch)
        binaries->input->fetch(binaries->input->context, &wanted);
    return (binaries->input->fetch && adopt_by_symbolizer(binaries, id, &wanted, false)) ||
           adopt_by_symbolizer(binaries, id, &wanted, true);
}

/* Only the user's word says that this is the file that ran. */
static void seek_in_debug_dirs(struct swi_binaries *binaries, uint32_t id, const char *path)
{
    for (size_t i = 0; i < 2 * binaries->input->debug_dir_count; i++) {
        char copy[PATH_MAX];
        int length = snprintf(copy, sizeof copy, "%s%s", binaries->input->debug_dirs[i / 2],
                              i % 2 ? strrchr(path, '/') : path);
        if (length >= (int)sizeof copy || !adopt(binaries, id, copy, SWI_BINARY_COPY))
            continue;
        swi_recording_warn(binaries->recording,
                           "%s is taken for %s, which has no recorded build id; if it is another "
                           "build, its names are wrong",
                           copy, path);
        return;
    }
}

static void seek_by_name(struct swi_binaries *binaries, uint32_t id, const char *path)
{
    struct swi_binary *binary = swi_binary(binaries, id);
    bool is_file = path[0] == '/';
    if (is_file ? access(path, F_OK) != 0 : strcmp(path, "[vdso]") != 0)
        return;
    binary->state = SWI_BINARY_DOUBTFUL;
    if (is_file && is_the_mapped_file(binaries->recording, &binary->identity, path))
        adopt(binaries, id, path, SWI_BINARY_FOUND);
    else if (!is_file && swi_recording_is_local(binaries->recording))
        adopt_own_vdso(binaries, id);
}

void swi_binaries_seek(struct swi_binaries *binaries, uint32_t id)
{
    struct swi_binary *binary = swi_binary(binaries, id);
    if (binary->state != SWI_BINARY_NOT_SOUGHT)
        return;
    binary->state = SWI_BINARY_MISSING;
    binary->build_id = binary->identity.build_id;
    const char *recorded = swi_recording_text(binaries->recording, binary->identity.path);
    char path[PATH_MAX] = "";
    memcpy(path, recorded, strnlen(recorded, sizeof path - 1));
    if (binary->build_id)
        seek_by_build_id(binaries, id, path);
    else
        seek_by_name(binaries, id, path);
    if (!binary->build_id && !binary->source && path[0] == '/')
        seek_in_debug_dirs(binaries, id, path);
}

/* A debug file's offsets are not the binary's, so the mapping must be all of the code. */
static bool address_by_size(const struct swi_code_region *code, uint64_t size, uint64_t *address)
{
    for (uint64_t page = SMALLEST_PAGE; page <= LARGEST_PAGE; page *= 4) {
        *address = code->start & ~(page - 1);
        if (((code->end + page - 1) & ~(page - 1)) - *address == size)
            return true;
    }
    return false;
}

bool swi_binaries_address(struct swi_binaries *binaries, uint32_t id, uint64_t file_offset,
                          uint64_t size, uint64_t *address)
{
    const struct swi_binary *binary = swi_binary(binaries, id);
    if (binary->state == SWI_BINARY_DEBUG_ONLY)
        return address_by_size(&binary->code, size, address);
    const struct swi_elf *elf = open_binary(binaries, id);
    return elf && swi_elf_offset_to_address(elf, file_offset, address);
}
