/* Fetches binaries and debug files by build id. */
#include "tools/debuginfod.h"

#include "process/lazy_library.h"
#include "tools/cli.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if __has_include(<elfutils/debuginfod.h>)
#include <elfutils/debuginfod.h>

#define FUNCTIONS(X)                                                                               \
    X(debuginfod_begin) X(debuginfod_end) X(debuginfod_find_debuginfo) X(debuginfod_find_executable)
SWI_LATE_LIBRARY(library, "libdebuginfod.so.1", FUNCTIONS)

void swi_debuginfod_start(struct swi_debuginfod *servers)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    struct swi_error error = {.text = "its client does not start"};
    if (!urls || !urls[strspn(urls, " ")])
        swi_warn("--debuginfod has no server to ask: DEBUGINFOD_URLS is not set");
    else if (!servers->client &&
             (load_library(&error) < 0 || !(servers->client = library.debuginfod_begin())))
        swi_warn("debuginfod is not asked: %s", error.text);
}

/* It comes from an input, and goes into a URL and a path. */
static bool is_build_id(const char *text)
{
    size_t length = strspn(text, "0123456789abcdef");
    return length && length <= 128 && !text[length];
}

static bool is_first_request(struct swi_debuginfod *servers, const char *build_id, bool want_debug)
{
    uint64_t key = swi_hash_mix(swi_hash_bytes(build_id, strlen(build_id)), want_debug);
    return !swi_idmap_get(&servers->asked, key) && swi_idmap_set(&servers->asked, key, 1);
}

void swi_debuginfod_fetch(struct swi_debuginfod *servers, const char *path, const char *build_id,
                          bool want_debug)
{
    if (!servers->client || !is_build_id(build_id) ||
        !is_first_request(servers, build_id, want_debug))
        return;
    char *file = NULL;
    int fd = (want_debug ? library.debuginfod_find_debuginfo : library.debuginfod_find_executable)(
        servers->client, (const unsigned char *)build_id, 0, &file);
    if (fd >= 0) {
        (void)snprintf(servers->cache, sizeof servers->cache, "%s", dirname(dirname(file)));
        close(fd);
    } else if (fd != -ENOENT) {
        swi_warn("debuginfod failed, and is not asked again: %s", strerror(-fd));
        swi_debuginfod_stop(servers);
    } else if (want_debug) {
        swi_warn("debuginfod has no debug file for %s, build id %s", path, build_id);
    }
    free(file);
}

void swi_debuginfod_stop(struct swi_debuginfod *servers)
{
    if (servers->client)
        library.debuginfod_end(servers->client);
    servers->client = NULL;
    swi_idmap_deinit(&servers->asked);
}

#else

void swi_debuginfod_start(struct swi_debuginfod *servers)
{
    (void)servers;
    swi_warn("debuginfod is not asked: install libdebuginfod-dev and build stackwatch again");
}

void swi_debuginfod_fetch(struct swi_debuginfod *servers, const char *path, const char *build_id,
                          bool want_debug)
{
    (void)servers;
    (void)path;
    (void)build_id;
    (void)want_debug;
}

void swi_debuginfod_stop(struct swi_debuginfod *servers)
{
    (void)servers;
}

#endif
