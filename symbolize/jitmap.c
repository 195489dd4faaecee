/* Names code made at run time from its perf-PID.map. */
#include "symbolize/jitmap.h"

#include "base/map.h"
#include "base/sys.h"
#include "base/writer.h"
#include "process/maps.h"
#include "process/proc.h"
#include "symbolize/file.h"

enum {
    MAX_FILE_BYTES = 1 << 30,
    MAX_NAMES_BYTES = 256 << 20,
    LINE_BYTES = 16 << 10,
    CLAIMS_AN_ADDRESS = 4096, /* on average: how often an address may be given a new name */
    SPARE_CLAIMS = 1 << 24,
};

struct match {
    uint64_t start;
    size_t name; /* 1 + its place in `names`; 0 for none */
};

struct reading {
    const struct swi_query *query;
    struct swi_bytes names;
    uint64_t claims_left;
    int result;
    char line[LINE_BYTES];
    struct match matches[];
};

bool swi_jitmap_parse_line(struct swi_cursor line, struct swi_jit_line *parsed)
{
    swi_take_literal(&line, "\xef\xbb\xbf");
    parsed->start = swi_take_number(&line, 16);
    parsed->size = swi_take_number(&line, 16);
    if (!swi_take_literal(&line, " ") && !swi_take_literal(&line, "\t"))
        return false;
    swi_take_blanks(&line);
    parsed->name = swi_take_cursor(&line, swi_cursor_left(&line));
    while (parsed->name.size && parsed->name.start[parsed->name.size - 1] <= ' ')
        parsed->name.size--;
    return !line.failed && parsed->name.size;
}

static bool visit_line(void *context, struct swi_cursor text)
{
    struct reading *reading = context;
    const struct swi_query *query = reading->query;
    struct swi_jit_line line;
    if (!swi_jitmap_parse_line(text, &line))
        return true;
    size_t first = swi_query_search(query, line.start);
    size_t end = first;
    for (; end < query->count && query->addresses[end] - line.start < line.size; end++)
        reading->matches[end] = (struct match){line.start, reading->names.count + 1};
    if (end == first)
        return true;
    reading->claims_left = swi_sub_saturating(reading->claims_left, end - first);
    char *name = swi_vec_grow(&reading->names, line.name.size + 1);
    if (name)
        memcpy(name, line.name.start, line.name.size);
    if (!name || !reading->claims_left || reading->names.count > MAX_NAMES_BYTES)
        reading->result = name ? -E2BIG : -ENOMEM;
    return reading->result == 0;
}

static int read_map(int fd, const struct swi_query *query)
{
    size_t size = sizeof(struct reading) + query->count * sizeof(struct match);
    struct reading *reading = swi_map(size, NULL);
    if (!reading)
        return -ENOMEM;
    reading->query = query;
    reading->claims_left = SPARE_CLAIMS + (uint64_t)query->count * CLAIMS_AN_ADDRESS;
    int result = swi_each_line(fd, reading->line, sizeof reading->line, visit_line, reading);
    result = result < 0 ? result : reading->result;
    for (size_t i = 0; i < query->count && result == 0; i++) {
        const struct match *match = &reading->matches[i];
        if (!match->name)
            continue;
        const char *name = reading->names.at + match->name - 1;
        struct swi_symbol symbol = {
            match->start, swi_demangle(name, reading->line, sizeof reading->line), name, 0};
        query->sink(query->context, i, &symbol);
    }
    swi_vec_deinit(&reading->names);
    swi_unmap(reading, size);
    return result;
}

/* Anyone can write to /tmp, so only our own file or root's is believed. */
static int lookup_in(const char *dir, int pid, const struct swi_query *query,
                     struct swi_error *error)
{
    char path[SWI_PATH_BYTES];
    struct swi_writer out = swi_writer_to_buffer(path, sizeof path);
    swi_put_string(&out, dir);
    swi_print(&out, "/perf-%d.map", pid);
    struct stat status = {0};
    int fd = out.error ? -ENAMETOOLONG : swi_open_regular(path, false, &status);
    if (fd < 0)
        return swi_fail(error, fd, "%s: %s", path, swi_open_strerror(fd));
    int result;
    if (status.st_uid != 0 && status.st_uid != (uid_t)swi_sys(SYS_geteuid)) {
        result = swi_fail(error, -EPERM, "%s belongs to another user (%u)", path, status.st_uid);
    } else {
        result = status.st_size > MAX_FILE_BYTES ? -EFBIG : read_map(fd, query);
        if (result < 0)
            swi_error_set(error, result, "%s: %s", path,
                          result == -E2BIG ? "its lines overlap too often" : swi_strerror(result));
    }
    swi_close(&fd);
    return result;
}

int swi_jitmap_lookup(const char *const *dirs, int pid, const struct swi_query *query,
                      struct swi_error *error)
{
    for (; dirs && *dirs; dirs++) {
        int result = lookup_in(*dirs, pid, query, error);
        if (result != -ENOENT && result != -ENOTDIR)
            return result;
    }
    return lookup_in("/tmp", pid, query, error);
}
