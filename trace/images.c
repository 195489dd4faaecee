/* Finds and opens the files behind other processes' mappings. */
#include "trace/images.h"

#include "base/map.h"
#include "base/sys.h"
#include "base/writer.h"

#include <sys/auxv.h>
#include <sys/stat.h>

struct swi_traced_image *swi_images_take(struct swi_traced_image **list,
                                         const struct swi_mapping *mapping)
{
    char name[SWI_PATH_BYTES];
    swi_maps_path(mapping, name, sizeof name);
    bool made_at_run_time = !mapping->inode && strcmp(name, "[vdso]") != 0;
    const char *path = made_at_run_time ? "[jit]" : name;
    struct swi_traced_image *image = *list;
    while (image && (image->inode != mapping->inode || image->device != mapping->device ||
                     strcmp(image->path, path) != 0))
        image = image->next;
    if (!image && (image = swi_map(sizeof *image, NULL))) {
        image->next = *list;
        image->device = mapping->device;
        image->inode = mapping->inode;
        image->tried = made_at_run_time;
        memcpy(image->path, path, strlen(path));
        *list = image;
    }
    if (image)
        image->users++;
    return image;
}

void swi_images_drop(struct swi_traced_image **list, struct swi_traced_image *image)
{
    if (--image->users)
        return;
    while (*list != image)
        list = &(*list)->next;
    *list = image->next;
    if (image->usable)
        swi_elf_close(&image->elf);
    swi_unmap(image, sizeof *image);
}

/* Our own vDSO is that of every process of our kind. */
static size_t read_vdso(void *context, uint64_t offset, void *buffer, size_t size)
{
    (void)context;
    uint64_t start = getauxval(AT_SYSINFO_EHDR);
    return start ? swi_read_own_memory(start + offset, buffer, size) : 0;
}

/* Overlay file systems change the device, and may add high bits to the inode. */
static bool open_if_same(struct swi_traced_image *image, const char *path)
{
    struct stat status = {0};
    if (swi_elf_open(&image->elf, path, NULL))
        return false;
    swi_sys(SYS_fstat, image->elf.fd, &status);
    if ((uint32_t)status.st_ino == (uint32_t)image->inode)
        return true;
    swi_elf_close(&image->elf);
    return false;
}

/* map_files also leads to a file that has been deleted, or lies in another mount namespace. */
static bool open_file(struct swi_traced_image *image, int tid, uint64_t start, uint64_t end)
{
    char path[64];
    swi_format(path, sizeof path, "/proc/%d/map_files/%llx-%llx", tid, (unsigned long long)start,
               (unsigned long long)end);
    return open_if_same(image, path) || open_if_same(image, image->path);
}

bool swi_images_open(struct swi_traced_image *image, int tid, uint64_t start, uint64_t end)
{
    if (image->tried)
        return image->usable;
    image->tried = true;
    image->usable = image->inode ? open_file(image, tid, start, end)
                                 : !swi_elf_init(&image->elf, (struct swi_memory){read_vdso, NULL});
    if (image->usable) {
        image->code = swi_elf_code_region(&image->elf);
        swi_elf_build_id(&image->elf, image->build_id);
    }
    return image->usable;
}
