/* Opens debug files, some of them ahead of their use. */
#include "tools/debuginfo.h"

#include "report/libdw.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Each of these costs a second search for its file. */
enum { MODULES_LOOKED_AHEAD = 32 };

static bool find_file(struct swi_debuginfo *debuginfo, const struct swi_profile *profile,
                      const struct swi_module *module, char path[PATH_MAX])
{
    struct swi_symbols_module wanted = {.path = swi_profile_string(profile, module->path),
                                        .build_id = swi_profile_string(profile, module->build_id)};
    return !swi_symbolizer_find_file(debuginfo->symbolizer, &wanted, true, path, PATH_MAX, NULL) &&
           swi_libdw_load(NULL) == 0;
}

static struct swi_debug_file open_file(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return (struct swi_debug_file){fd, fd < 0 ? NULL : swi_dw.dwarf_begin(fd, DWARF_C_READ)};
}

static void *open_early(void *argument)
{
    struct swi_early_file *early = argument;
    early->file = open_file(early->path);
    return NULL;
}

static struct swi_early_file *find_early(struct swi_debuginfo *debuginfo, const char *path)
{
    for (size_t i = 0; i < debuginfo->early_count; i++)
        if (!debuginfo->early[i].taken && strcmp(debuginfo->early[i].path, path) == 0)
            return &debuginfo->early[i];
    return NULL;
}

static struct swi_debug_file take(struct swi_early_file *early)
{
    pthread_join(early->opener, NULL);
    early->taken = true;
    return early->file;
}

void swi_debuginfo_look_ahead(struct swi_debuginfo *debuginfo, const struct swi_profile *profile)
{
    size_t end = SWI_MIN(profile->modules.count, (size_t)MODULES_LOOKED_AHEAD);
    while (debuginfo->modules_seen < end &&
           debuginfo->early_count < SWI_COUNT_OF(debuginfo->early)) {
        const struct swi_module *module = &profile->modules.at[debuginfo->modules_seen++];
        struct swi_early_file *early = &debuginfo->early[debuginfo->early_count];
        /* The kernel's frames get no lines. */
        if (module->path && module->pid != -1 &&
            find_file(debuginfo, profile, module, early->path) &&
            !find_early(debuginfo, early->path) &&
            pthread_create(&early->opener, NULL, open_early, early) == 0)
            debuginfo->early_count++;
    }
}

struct swi_debug_file swi_debuginfo_open(struct swi_debuginfo *debuginfo,
                                         const struct swi_profile *profile, uint32_t module)
{
    char path[PATH_MAX];
    if (!find_file(debuginfo, profile, &profile->modules.at[module], path))
        return (struct swi_debug_file){.fd = -1};
    struct swi_early_file *early = find_early(debuginfo, path);
    return early ? take(early) : open_file(path);
}

void swi_debug_file_close(struct swi_debug_file file)
{
    if (file.dwarf)
        swi_dw.dwarf_end(file.dwarf);
    if (file.fd >= 0)
        close(file.fd);
}

void swi_debuginfo_deinit(struct swi_debuginfo *debuginfo)
{
    for (size_t i = 0; i < debuginfo->early_count; i++)
        if (!debuginfo->early[i].taken)
            swi_debug_file_close(take(&debuginfo->early[i]));
}
