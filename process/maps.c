/* Parses lines of /proc/PID/maps. */
#include "process/maps.h"

static uint64_t take_hex_before(struct swi_cursor *line, const char *separator)
{
    uint64_t value = swi_take_number(line, 16);
    line->failed |= !swi_take_literal(line, separator);
    return value;
}

static bool drop_suffix(struct swi_cursor *text, const char *suffix)
{
    size_t size = strlen(suffix);
    if (text->size <= size || memcmp(text->start + text->size - size, suffix, size) != 0)
        return false;
    text->size -= size;
    return true;
}

bool swi_maps_parse_line(struct swi_cursor line, struct swi_mapping *mapping)
{
    *mapping = (struct swi_mapping){0};
    mapping->start = take_hex_before(&line, "-");
    mapping->end = take_hex_before(&line, " ");
    const char *access = swi_take(&line, strlen("rwxp"));
    mapping->offset = take_hex_before(&line, " ");
    mapping->device = take_hex_before(&line, ":") << 32;
    mapping->device |= take_hex_before(&line, " ");
    mapping->inode = swi_take_number(&line, 10);
    if (line.failed || !access || mapping->start >= mapping->end)
        return false;
    mapping->readable = access[0] == 'r';
    mapping->executable = access[2] == 'x';
    mapping->shared = access[3] == 's';
    swi_take_blanks(&line);
    mapping->name = swi_take_cursor(&line, swi_cursor_left(&line));
    mapping->deleted = drop_suffix(&mapping->name, " (deleted)");
    return true;
}

void swi_maps_path(const struct swi_mapping *mapping, char *path, size_t size)
{
    struct swi_cursor name = mapping->name;
    size_t length = 0;
    while (swi_cursor_left(&name) && length + 1 < size)
        path[length++] = (char)(swi_take_literal(&name, "\\012") ? '\n' : swi_take_u8(&name));
    path[length] = '\0';
}

bool swi_maps_is_anonymous(const char *path)
{
    static const char *const prefixes[] = {
        "[anon", "[heap]", "[stack", "/memfd:", "/dev/zero", "/dev/shm/", "/SYSV", "/anon_hugepage",
    };
    for (size_t i = 0; i < SWI_COUNT_OF(prefixes); i++)
        if (swi_starts_with(path, prefixes[i]))
            return true;
    return !*path;
}
