/* Finds a program and the preload library, and sets the environment that joins them. */
#include "tools/commands/launch.h"

#include "base/index.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PRELOAD_NAME "libstackwatch-preload.so"

/* LD_PRELOAD is split at the first two and expands the last. It has no quoting. */
#define LOADER_SPECIALS " :$"

static bool join_path(char path[PATH_MAX], const char *dir, size_t dir_size, const char *name)
{
    if (snprintf(path, PATH_MAX, "%.*s/%s", (int)dir_size, dir, name) < PATH_MAX)
        return true;
    errno = ENAMETOOLONG;
    return false;
}

/* 0, or the errno that running this file would give. */
static int check_runnable(const char *path)
{
    struct stat status;
    if (stat(path, &status))
        return errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    return access(path, X_OK) ? errno : 0;
}

static int search_path(const char *name, char path[PATH_MAX])
{
    const char *dirs = getenv("PATH");
    int failure = ENOENT;
    for (const char *dir = dirs ? dirs : "/usr/local/bin:/usr/bin:/bin";; dir++) {
        size_t size = strcspn(dir, ":");
        if (join_path(path, size ? dir : ".", size ? size : 1, name)) {
            int result = check_runnable(path);
            if (!result)
                return 0;
            if (result == EACCES && access(path, F_OK) == 0)
                failure = EACCES;
        }
        dir += size;
        if (!*dir)
            return failure;
    }
}

int swi_find_program(const char *name, char path[PATH_MAX])
{
    bool is_path = strchr(name, '/');
    int failure = is_path ? check_runnable(name) : search_path(name, path);
    if (is_path)
        (void)snprintf(path, PATH_MAX, "%s", name);
    if (!failure)
        return SWI_EXIT_OK;
    swi_say("%s: %s", name,
            failure == ENOENT && !is_path ? "command not found" : strerror(failure));
    return failure == ENOENT ? SWI_EXIT_NOT_FOUND : SWI_EXIT_CANNOT_RUN;
}

int swi_exec_program(const char *path, char **argv)
{
    execvp(path, argv); /* unlike execv, it hands a script without #! to the shell */
    int failure = errno;
    swi_say("%s: %s", path, failure == ENOENT ? "its interpreter is missing" : strerror(failure));
    return failure == ENOENT ? SWI_EXIT_NOT_FOUND : SWI_EXIT_CANNOT_RUN;
}

int swi_find_preload(char path[PATH_MAX], struct swi_error *error)
{
    char self[PATH_MAX];
    char wanted[PATH_MAX];
    if (!realpath("/proc/self/exe", self))
        return swi_fail(error, -ENOENT, "cannot read /proc/self/exe; is /proc mounted?");
    const char *dir = dirname(self);
    if (!join_path(wanted, dir, strlen(dir), SWI_LIBDIR_FROM_BINDIR "/" PRELOAD_NAME) ||
        !realpath(wanted, path) || access(path, R_OK))
        return swi_fail(error, -ENOENT, "cannot read %s: %s; install stackwatch again", wanted,
                        strerror(errno));
    return 0;
}

/* A directory of ours under `parent` that nobody else can write to. */
static bool make_own_dir(const char *parent, char dir[PATH_MAX])
{
    char name[32];
    struct stat status;
    swi_format(name, sizeof name, "stackwatch-%u", geteuid());
    if (!parent || parent[0] != '/' || strpbrk(parent, LOADER_SPECIALS) ||
        !join_path(dir, parent, strlen(parent), name))
        return false;
    mkdir(dir, 0755);
    return lstat(dir, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

/* Respells `path` for the loader, through a link to its directory, where the library finds its
 * neighbours. LD_LIBRARY_PATH would change how the program finds its own libraries, and
 * /proc/self/fd would fail once it closes descriptors. */
static bool link_from_plain_path(char path[PATH_MAX])
{
    const char *parents[] = {getenv("XDG_RUNTIME_DIR"), getenv("TMPDIR"), "/tmp", "/dev/shm"};
    char copy[PATH_MAX];
    char name[24];
    const char *libdir = dirname(memcpy(copy, path, sizeof copy));
    swi_format(name, sizeof name, "%016llx",
               (unsigned long long)swi_hash_bytes(libdir, strlen(libdir)));
    for (size_t i = 0; i < SWI_COUNT_OF(parents); i++) {
        char dir[PATH_MAX];
        char link[PATH_MAX];
        char target[PATH_MAX];
        if (make_own_dir(parents[i], dir) && join_path(link, dir, strlen(dir), name) &&
            (symlink(libdir, link) == 0 || errno == EEXIST) && realpath(link, target) &&
            strcmp(target, libdir) == 0)
            return join_path(path, link, strlen(link), PRELOAD_NAME);
    }
    return false;
}

/* Adds `item` to a colon-separated variable, unless that holds `key` already. */
static bool extend_variable(const char *name, const char *key, const char *item)
{
    const char *old = getenv(name);
    if (old && strstr(old, key))
        return true;
    char *value;
    if (asprintf(&value, "%s%s%s", old ? old : "", old && *old ? ":" : "", item) < 0)
        return false;
    bool done = setenv(name, value, 1) == 0;
    free(value);
    return done;
}

int swi_set_up_preload(void)
{
    char path[PATH_MAX];
    struct swi_error error;
    if (swi_find_preload(path, &error))
        return swi_complain("%s", error.text);
    if (strpbrk(path, LOADER_SPECIALS) && !link_from_plain_path(path))
        return swi_complain("LD_PRELOAD cannot hold '%s', and there is no place for a link to it; "
                            "set TMPDIR to a writable directory",
                            path);
    /* A program built with ASan refuses to start when another library is loaded before it. */
    if (!extend_variable("LD_PRELOAD", PRELOAD_NAME, path) ||
        !extend_variable("ASAN_OPTIONS", "verify_asan_link_order", "verify_asan_link_order=0"))
        return swi_complain("out of memory");
    return SWI_EXIT_OK;
}
