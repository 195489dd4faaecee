/* Brings verdicts and signatures up to date with the names of frames. */
#include "tools/conclusions.h"

#include "report/input.h"
#include "report/text/frames.h"
#include "report/text/short_name.h"
#include "tools/faults.h"

#include <errno.h>

/* The length of the module's name if `text` ends with that as a word, else 0. */
static size_t module_at_end(struct swi_cursor text, const char *module)
{
    size_t length = strlen(module);
    if (length > text.size || memcmp(text.start + text.size - length, module, length) != 0)
        return 0;
    return length == text.size || text.start[text.size - length - 1] == ' ' ? length : 0;
}

/* Puts `before` and the label "+0xADDRESS" after it, with a name for the label if the record's
 * process has one. */
static void put_renamed(struct swi_writer *out, const struct swi_profile *profile, int pid,
                        struct swi_cursor before, uint64_t address)
{
    uint32_t found = 0;
    size_t cut = 0;
    bool is_certain = true; /* two builds may have a file name and a pid in common */
    for (uint32_t id = 1; id < profile->frames.count; id++) {
        const struct swi_frame *frame = &profile->frames.at[id];
        if (!frame->module || frame->inline_depth ||
            profile->modules.at[frame->module].pid != pid ||
            (frame->function != address && swi_frame_address(profile, frame) != address))
            continue;
        size_t length = module_at_end(before, swi_module_name(profile, frame->module));
        if (!length)
            continue;
        is_certain &= frame->name && (!found || profile->frames.at[found].name == frame->name);
        found = id;
        cut = length;
    }
    bool is_named = found && is_certain;
    swi_put(out, before.start, before.size - (is_named ? cut : 0));
    if (is_named)
        swi_put_short_label(out, profile, found);
    else
        swi_print(out, "+0x%lx", address);
}

static uint32_t with_names(struct swi_profile *profile, int pid, uint32_t string)
{
    char buffer[SWI_VERDICT_BYTES];
    struct swi_writer out = swi_writer_to_buffer(buffer, sizeof buffer);
    const char *stated = swi_profile_string(profile, string);
    struct swi_cursor text = swi_cursor(stated, strnlen(stated, sizeof buffer));
    for (size_t at; (at = swi_find(&text, "+0x")) != SIZE_MAX;) {
        struct swi_cursor before = swi_take_cursor(&text, at);
        swi_take_literal(&text, "+");
        put_renamed(&out, profile, pid, before, swi_take_number(&text, 16));
    }
    size_t left = swi_cursor_left(&text);
    swi_put(&out, swi_take(&text, left), left);
    return text.failed ? string : swi_profile_add_string(profile, buffer);
}

static void replace_note(struct swi_profile *profile, const char *key, const char *value)
{
    size_t kept = 0;
    for (size_t i = 0; i < profile->notes.count; i++)
        if (strcmp(swi_profile_string(profile, profile->notes.at[i].key), key) != 0)
            profile->notes.at[kept++] = profile->notes.at[i];
    profile->notes.count = kept;
    swi_profile_add_note(profile, key, value);
}

int swi_renew_conclusions(struct swi_profile *profile)
{
    for (size_t i = 0; i < profile->faults.records.count; i++) {
        struct swi_fault_record *record = &profile->faults.records.at[i];
        record->stated_verdict = with_names(profile, record->pid, record->stated_verdict);
        record->stated_signature = with_names(profile, record->pid, record->stated_signature);
    }
    swi_fault_list faults;
    int result = swi_fault_list_init(&faults, profile);
    if (faults.count) {
        struct swi_analysis analysis;
        swi_analyse(&analysis, profile, faults.at[faults.count - 1].first);
        replace_note(profile, "verdict", analysis.verdict);
        replace_note(profile, "signature", analysis.signature);
        swi_analysis_deinit(&analysis);
    }
    swi_vec_deinit(&faults);
    return profile->out_of_memory ? -ENOMEM : result;
}
