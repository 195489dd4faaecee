/* Opens debug files, some of them ahead of their use. */
#include "tools/debuginfo.h"

#include "report/libdw.h"
#include "report/naming.h"
#include "tools/cli.h"
#include "tools/zstd_sections.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each of these costs a second search for its file. */
enum { MODULES_LOOKED_AHEAD = 32 };

/* Well below the usual limit on descriptors. Any further file is opened again. */
enum { FILES_KEPT = 512 };

struct swi_kept_file {
    char *build_id;
    char *path;
    int fd; /* -1 once it is taken */
};

static struct swi_kept_file *find_kept(const struct swi_debuginfo *debuginfo, const char *build_id)
{
    for (size_t i = 0; i < debuginfo->kept.count; i++)
        if (debuginfo->kept.at[i].fd >= 0 && strcmp(debuginfo->kept.at[i].build_id, build_id) == 0)
            return &debuginfo->kept.at[i];
    return NULL;
}

static size_t room_for_files(void)
{
    return (size_t)SWI_MIN(sysconf(_SC_OPEN_MAX) / 2, (long)FILES_KEPT);
}

static void keep_file(void *context, const struct swi_symbols_module *module, const char *path,
                      int fd)
{
    struct swi_debuginfo *debuginfo = context;
    if (!*module->build_id || debuginfo->kept.count >= room_for_files() ||
        find_kept(debuginfo, module->build_id))
        return;
    struct swi_kept_file *kept = swi_vec_push(&debuginfo->kept);
    if (!kept)
        return;
    kept->build_id = strdup(module->build_id);
    kept->path = strdup(path);
    kept->fd = kept->build_id && kept->path ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
}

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
    int result = swi_symbolizer_create(debuginfo->dirs, &debuginfo->symbolizer);
    if (result == 0)
        swi_symbolizer_share_dwarf(debuginfo->symbolizer, keep_file, debuginfo);
    return result;
}

void swi_debuginfo_fetch(struct swi_debuginfo *debuginfo, const struct swi_symbols_module *module,
                         bool want_debug)
{
    char path[PATH_MAX];
    if (!debuginfo->servers.client || module->path[0] == '[' ||
        swi_symbolizer_find_file(debuginfo->symbolizer, module, want_debug, path, sizeof path) == 0)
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
    return !swi_symbolizer_find_file(debuginfo->symbolizer, &wanted, true, path, PATH_MAX) &&
           swi_libdw_load(NULL) == 0;
}

/* It takes over `fd`. With -1, it opens `path`. */
static struct swi_debug_file open_file(const char *path, int fd)
{
    struct swi_debug_file file = {.fd = fd >= 0 ? fd : open(path, O_RDONLY | O_CLOEXEC)};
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
    early->file = open_file(early->path, -1);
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
    char found[PATH_MAX];
    const struct swi_module *wanted = &profile->modules.at[module];
    struct swi_kept_file *kept =
        find_kept(debuginfo, swi_profile_string(profile, wanted->build_id));
    if (!kept && !find_file(debuginfo, profile, wanted, found))
        return (struct swi_debug_file){.fd = -1};
    const char *path = kept ? kept->path : found;
    struct swi_early_file *early = find_early(debuginfo, path);
    struct swi_debug_file file = early ? take(early) : open_file(path, kept ? kept->fd : -1);
    if (kept && !early)
        kept->fd = -1;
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
    for (size_t i = 0; i < debuginfo->kept.count; i++) {
        swi_debug_file_close((struct swi_debug_file){.fd = debuginfo->kept.at[i].fd});
        free(debuginfo->kept.at[i].build_id);
        free(debuginfo->kept.at[i].path);
    }
    swi_vec_deinit(&debuginfo->kept);
    swi_debuginfod_stop(&debuginfo->servers);
    swi_symbolizer_destroy(debuginfo->symbolizer);
}
