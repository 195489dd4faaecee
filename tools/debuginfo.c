/* Opens debug files, some of them ahead of their use. */
#include "tools/debuginfo.h"

#include "report/libdw.h"
#include "report/naming.h"
#include "tools/cli.h"
#include "tools/zstd_sections.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each of these costs a second search for its file. */
enum { MODULES_LOOKED_AHEAD = 32 };

int swi_debuginfo_add_dir(struct swi_debuginfo *debuginfo, const char *command, const char *dir)
{
    struct stat status;
    if (debuginfo->dir_count == SWI_DEBUG_DIRS_MAX)
        return swi_usage_error(command, "at most %d --debug-dir options", SWI_DEBUG_DIRS_MAX);
    errno = ENOTDIR;
    if (stat(dir, &status) || !S_ISDIR(status.st_mode))
        swi_warn("--debug-dir %s: %s", dir, strerror(errno));
    debuginfo->dirs[debuginfo->dir_count++] = dir;
    return SWI_EXIT_OK;
}

int swi_debuginfo_start(struct swi_debuginfo *debuginfo)
{
    return swi_symbolizer_create(debuginfo->dirs, &debuginfo->symbolizer);
}

void swi_debuginfo_fetch(struct swi_debuginfo *debuginfo, const struct swi_symbols_module *module,
                         bool want_debug)
{
    char path[PATH_MAX];
    if (!debuginfo->servers.client || module->path[0] == '[' ||
        swi_symbolizer_find_file(debuginfo->symbolizer, module, want_debug, path, sizeof path,
                                 NULL) == 0)
        return;
    swi_debuginfod_fetch(&debuginfo->servers, module->path, module->build_id, want_debug);
    if (debuginfo->servers.cache[0])
        debuginfo->dirs[debuginfo->dir_count] = debuginfo->servers.cache;
}

void swi_debuginfo_fetch_all(struct swi_debuginfo *debuginfo, const struct swi_profile *profile)
{
    for (size_t id = 1; id < profile->modules.count; id++) {
        const struct swi_symbols_module module =
            swi_symbols_module_of(profile, &profile->modules.at[id]);
        if (module.pid != -1)
            swi_debuginfo_fetch(debuginfo, &module, true);
    }
}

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
    struct swi_debug_file file = {.fd = open(path, O_RDONLY | O_CLOEXEC)};
    if (file.fd < 0)
        swi_error_set(&file.problem, -errno, "%s", swi_strerror(errno));
    else if (swi_unpack_zstd_sections(&file.fd, &file.problem) == 0 &&
             !(file.dwarf = swi_dw.dwarf_begin(file.fd, DWARF_C_READ)))
        swi_error_set(&file.problem, -EINVAL, "libdw cannot read its DWARF");
    return file;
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
    struct swi_debug_file file = early ? take(early) : open_file(path);
    if (!file.dwarf)
        swi_warn("no source lines from %s: %s", path, file.problem.text);
    return file;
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
    swi_debuginfod_stop(&debuginfo->servers);
    swi_symbolizer_destroy(debuginfo->symbolizer);
}
