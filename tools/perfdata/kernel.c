/* Finds the symbols of the kernel that was recorded: the running one's, or perf's saved copy. */
#include "tools/perfdata/kernel.h"

#include "symbolize/file.h"
#include "tools/perfdata/symtab.h"

#include <limits.h>
#include <unistd.h>

enum { READ_BYTES = 16 << 10 };

/* Empty if the file cannot be read. */
static struct swi_cursor read_all(const char *path, struct swi_bytes *store)
{
    struct stat status;
    int fd = swi_open_regular(path, true, &status);
    store->count = 0;
    if (fd < 0)
        return swi_cursor(NULL, 0);
    char *room;
    for (ssize_t got = 1; got > 0 && store->count < SWI_PERFDATA_MAX_SECTION_BYTES &&
                          (room = swi_vec_grow(store, READ_BYTES));) {
        got = read(fd, room, READ_BYTES);
        store->count -= READ_BYTES - (size_t)SWI_MAX(got, 0);
    }
    close(fd);
    return swi_cursor(store->at, store->count);
}

/* The file is the one segment of notes of the kernel's ELF image. */
static uint32_t running_build_id(struct swi_recording *recording, struct swi_bytes *store)
{
    struct swi_cursor notes = read_all("/sys/kernel/notes", store);
    const struct swi_elf image = {.source = swi_buffer_memory(&notes),
                                  .segment_count = 1,
                                  .segments = {{.type = PT_NOTE, .file_size = notes.size}}};
    char hex[SWI_BUILD_ID_HEX_BYTES];
    swi_elf_build_id(&image, hex);
    return swi_profile_add_string(&recording->pool, hex);
}

/* The kernel lies elsewhere in each boot, which the anchor shows. Without a build id, an anchor in
 * the same place is part of the proof that this is the same kernel. */
static bool add_symbols(struct swi_recording *recording, const struct swi_kernel_image *kernel,
                        struct swi_cursor text, bool is_current)
{
    uint64_t shift = 0;
    if (kernel->anchor && kernel->anchor_address) {
        uint64_t now = swi_kallsyms_address(text, swi_recording_text(recording, kernel->anchor));
        shift = kernel->anchor_address - now;
        if (!now || (shift && !kernel->build_id))
            return false;
    } else if (!kernel->build_id) {
        return false;
    }
    swi_add_sampled_kallsyms(recording, text, shift, is_current && !shift);
    return recording->has_kallsyms;
}

static bool add_saved_symbols(struct swi_recording *recording,
                              const struct swi_kernel_image *kernel, struct swi_bytes *store)
{
    char path[PATH_MAX];
    swi_perf_cache_path(path, sizeof path, swi_recording_text(recording, kernel->build_id),
                        "kallsyms");
    return kernel->build_id && kernel->anchor &&
           add_symbols(recording, kernel, read_all(path, store), false);
}

const char *swi_load_kernel_symbols(struct swi_recording *recording,
                                    const struct swi_kernel_image *kernel, bool with_modules)
{
    struct swi_bytes store = {0};
    /* perf writes no build ids to a pipe. */
    bool running = kernel->build_id ? kernel->build_id == running_build_id(recording, &store)
                                    : swi_recording_is_local(recording);
    /* The saved copy is far quicker to read, but its modules may be those of an earlier boot. */
    bool found =
        (!with_modules && add_saved_symbols(recording, kernel, &store)) ||
        (running && add_symbols(recording, kernel, read_all("/proc/kallsyms", &store), true)) ||
        (with_modules && add_saved_symbols(recording, kernel, &store));
    swi_vec_deinit(&store);
    if (found)
        return NULL;
    return running
               ? "/proc/kallsyms does not give the recorded kernel's addresses; it may need root"
               : "the recording does not show that it is the kernel that runs here";
}
