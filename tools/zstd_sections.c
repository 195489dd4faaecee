/* Copies an ELF file, appends each zstd section unpacked, and points its header there. */
#include "tools/zstd_sections.h"

#include "base/cursor.h"
#include "process/lazy_library.h"

#include <elf.h>
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#define FUNCTIONS(X) X(ZSTD_decompress)
SWI_LATE_LIBRARY(zstd, "libzstd.so.1", FUNCTIONS)

enum { COMPRESS_ZSTD = 2, ALIGNMENT = 64, RATIO_MAX = 1000 };

struct image {
    struct swi_cursor file;
    Elf64_Ehdr header;
};

struct packed_section {
    Elf64_Shdr header;
    uint64_t header_offset;
    Elf64_Chdr compression;
    struct swi_cursor bytes;
};

static bool take_struct(struct swi_cursor *in, void *out, size_t size)
{
    const void *bytes = swi_take(in, size);
    if (bytes)
        memcpy(out, bytes, size);
    return bytes != NULL;
}

static bool is_packed(const struct image *image, size_t number, struct packed_section *section)
{
    struct swi_cursor table = image->file;
    struct swi_cursor body = image->file;
    section->header_offset = image->header.e_shoff + number * sizeof section->header;
    swi_take(&table, section->header_offset);
    if (!take_struct(&table, &section->header, sizeof section->header) ||
        !(section->header.sh_flags & SHF_COMPRESSED))
        return false;
    swi_take(&body, section->header.sh_offset);
    section->bytes = swi_take_cursor(&body, section->header.sh_size);
    return take_struct(&section->bytes, &section->compression, sizeof section->compression) &&
           section->compression.ch_type == COMPRESS_ZSTD;
}

static uint64_t aligned(uint64_t size)
{
    return (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

/* The size of the copy: 0 if none is needed, UINT64_MAX if no real file would need as much. */
static uint64_t copy_size(const struct image *image)
{
    uint64_t limit = RATIO_MAX * (uint64_t)image->file.size;
    uint64_t added = 0;
    struct packed_section section;
    for (size_t i = 0; i < image->header.e_shnum && added < limit; i++)
        if (is_packed(image, i, &section))
            added += aligned(SWI_MIN(section.compression.ch_size, limit));
    return added >= limit ? UINT64_MAX : added ? aligned(image->file.size) + added : 0;
}

static bool fill_copy(const struct image *image, uint8_t *copy)
{
    uint64_t end = aligned(image->file.size);
    struct packed_section section;
    memcpy(copy, image->file.start, image->file.size);
    for (size_t i = 0; i < image->header.e_shnum; i++) {
        if (!is_packed(image, i, &section))
            continue;
        size_t size = section.compression.ch_size;
        if (zstd.ZSTD_decompress(copy + end, size, section.bytes.start + section.bytes.offset,
                                 swi_cursor_left(&section.bytes)) != size)
            return false;
        section.header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
        section.header.sh_offset = end;
        section.header.sh_size = size;
        section.header.sh_addralign = section.compression.ch_addralign;
        memcpy(copy + section.header_offset, &section.header, sizeof section.header);
        end += aligned(size);
    }
    return true;
}

static struct swi_error load_failure;

static void load(void)
{
    load_zstd(&load_failure);
}

/* Returns the copy's descriptor, or a negative errno. */
static int make_copy(const struct image *image, uint64_t size, struct swi_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (load_failure.code)
        return swi_fail(error, load_failure.code, "%s", load_failure.text);
    if (size == UINT64_MAX)
        return swi_fail(error, -EFBIG, "its zstd sections claim an impossible size");
    int fd = memfd_create("unpacked", MFD_CLOEXEC);
    void *copy = fd >= 0 && ftruncate(fd, (off_t)size) == 0
                     ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                     : MAP_FAILED;
    int result =
        copy == MAP_FAILED       ? swi_fail(error, -ENOMEM, "no room to unpack its zstd sections")
        : fill_copy(image, copy) ? fd
                                 : swi_fail(error, -EINVAL, "one of its zstd sections is damaged");
    if (copy != MAP_FAILED)
        munmap(copy, size);
    if (result < 0 && fd >= 0)
        close(fd);
    return result;
}

int swi_unpack_zstd_sections(int *fd, struct swi_error *error)
{
    struct stat status;
    void *file = fstat(*fd, &status)
                     ? MAP_FAILED
                     : mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, *fd, 0);
    if (file == MAP_FAILED)
        return 0;
    struct image image = {.file = swi_cursor(file, (size_t)status.st_size)};
    struct swi_cursor start = image.file;
    bool is_64_bit = take_struct(&start, &image.header, sizeof image.header) &&
                     image.header.e_ident[EI_CLASS] == ELFCLASS64;
    uint64_t size = is_64_bit ? copy_size(&image) : 0;
    int copy = size ? make_copy(&image, size, error) : *fd;
    munmap(file, image.file.size);
    if (copy >= 0 && copy != *fd) {
        close(*fd);
        *fd = copy;
    }
    return SWI_MIN(copy, 0);
}
