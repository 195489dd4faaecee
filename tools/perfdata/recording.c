/* What a perf.data says about itself, and the reader's failures and warnings. */
#include "tools/perfdata/recording.h"

#include "base/arch/arch.h"
#include "base/writer.h"
#include "perf/sideband.h"

#include <sys/utsname.h>

void swi_recording_init(struct swi_recording *recording, struct swi_profile *profile,
                        struct swi_error *error)
{
    *recording = (struct swi_recording){.profile = profile, .error = error};
    swi_recording_got(recording, swi_profile_init(&recording->pool) == 0);
}

void swi_recording_deinit(struct swi_recording *recording)
{
    swi_profile_deinit(&recording->pool);
    swi_perf_events_deinit(&recording->events);
    swi_idmap_deinit(&recording->names_by_event);
    swi_idmap_deinit(&recording->names_by_config);
    swi_idmap_deinit(&recording->build_ids);
    swi_idmap_deinit(&recording->tables_by_path);
    swi_idmap_deinit(&recording->stack_nodes_by_index);
    swi_vec_deinit(&recording->tables);
    swi_vec_deinit(&recording->symbols);
    swi_vec_deinit(&recording->symbol_names);
    swi_vec_deinit(&recording->stack_nodes);
}

SWI_PRINTF(2, 0)
static const char *format_line(struct swi_error *line, const char *format, va_list args)
{
    struct swi_writer out = swi_writer_to_buffer(line->text, sizeof line->text);
    swi_vprint(&out, format, args);
    return line->text;
}

void swi_recording_fail(struct swi_recording *recording, int code, const char *format, ...)
{
    if (recording->status)
        return;
    struct swi_error line;
    va_list args;
    va_start(args, format);
    recording->status = code;
    swi_error_set(recording->error, code, "%s", format_line(&line, format, args));
    va_end(args);
}

void swi_recording_warn(struct swi_recording *recording, const char *format, ...)
{
    struct swi_error line;
    va_list args;
    va_start(args, format);
    swi_profile_add_note(recording->profile, "warning", format_line(&line, format, args));
    va_end(args);
}

bool swi_recording_got(struct swi_recording *recording, bool got)
{
    if (!got)
        swi_recording_fail(recording, -ENOMEM, "out of memory");
    return got;
}

bool swi_recording_within(struct swi_recording *recording, uint64_t count, int limit,
                          const char *what)
{
    if (count > (uint64_t)limit)
        swi_recording_fail(recording, -E2BIG, "more %s than the limit of %d", what, limit);
    return count <= (uint64_t)limit;
}

void swi_recording_put(struct swi_recording *recording, struct swi_idmap *map, uint64_t key,
                       uint32_t value)
{
    if (value)
        swi_recording_got(recording, swi_idmap_set(map, key, value));
}

uint32_t swi_recording_add_text(struct swi_recording *recording, struct swi_cursor text)
{
    size_t size = swi_cursor_left(&text);
    return swi_profile_add_text(&recording->pool, swi_take(&text, size), size);
}

uint32_t swi_recording_export(struct swi_recording *recording, uint32_t id)
{
    return swi_profile_add_string(recording->profile, swi_recording_text(recording, id));
}

uint32_t swi_recording_add_build_id(struct swi_recording *recording, const uint8_t *bytes,
                                    size_t size)
{
    char hex[2 * SWI_PERF_BUILD_ID_BYTES + 1] = "";
    for (size_t i = 0; i < SWI_MIN(size, (size_t)SWI_PERF_BUILD_ID_BYTES); i++)
        swi_format(hex + 2 * i, sizeof hex - 2 * i, "%02x", bytes[i]);
    return hex[strspn(hex, "0")] ? swi_profile_add_string(&recording->pool, hex) : 0;
}

uint32_t swi_recording_build_id(const struct swi_recording *recording, int32_t pid, uint32_t path)
{
    uint32_t own = swi_idmap_get(&recording->build_ids, swi_idmap_pair((uint32_t)pid, path));
    return own ? own : swi_idmap_get(&recording->build_ids, swi_idmap_pair(UINT32_MAX, path));
}

bool swi_recording_is_foreign(const struct swi_recording *recording)
{
    const char *arch = swi_recording_text(recording, recording->arch);
    return *arch && strcmp(strcmp(arch, "arm64") == 0 ? "aarch64" : arch, SWI_ARCH_NAME) != 0;
}

bool swi_recording_is_local(const struct swi_recording *recording)
{
    struct utsname here;
    return uname(&here) == 0 && !swi_recording_is_foreign(recording) &&
           strcmp(swi_recording_text(recording, recording->hostname), here.nodename) == 0 &&
           strcmp(swi_recording_text(recording, recording->release), here.release) == 0;
}
