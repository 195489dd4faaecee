/* The profile as the page's script reads it. */
#include "tools/writers/page_data.h"

#include "fault/analysis/program_frames.h"
#include "fault/analysis/python.h"
#include "report/text/short_name.h"
#include "report/text/text.h"
#include "table/script_frames.h"

#include <inttypes.h>
#include <stdlib.h>

static void put_string(struct swi_page *page, const char *key, uint32_t string)
{
    swi_json_string(&page->json, key,
                    swi_word_text(page->selection, swi_word_of(page->selection, string)));
}

/* The timeline reaches to each fault, though the samples end a little before it. */
static void choose_span(struct swi_page *page)
{
    const struct swi_faults *faults = &page->profile->faults;
    page->start_ns = page->selection->count ? page->selection->start_ns : UINT64_MAX;
    page->end_ns = page->selection->end_ns;
    for (size_t i = 0; i < faults->records.count; i++) {
        if (faults->records.at[i].stage != SWI_STAGE_FIRST)
            continue;
        page->start_ns = SWI_MIN(page->start_ns, faults->records.at[i].at_ns);
        page->end_ns = SWI_MAX(page->end_ns, faults->records.at[i].at_ns);
    }
    page->start_ns = SWI_MIN(page->start_ns, page->end_ns);
}

static void put_options(struct swi_page *page)
{
    const struct swi_filter *filter = page->selection->filter;
    char text[512];
    struct swi_writer out = swi_writer_to_buffer(text, sizeof text);
    for (enum swi_state state = 0; state < SWI_STATE_COUNT; state++)
        if (filter->states & 1U << state)
            swi_print(&out, " --state %s", swi_state_name(state));
    if (filter->tid)
        swi_print(&out, " --tid %d", filter->tid);
    if (filter->event)
        swi_print(&out, " --event %s",
                  swi_profile_string(page->profile, page->profile->events.at[filter->event].name));
    swi_json_string(&page->json, "options", text[0] ? text + 1 : "");
}

static void put_notes(struct swi_page *page)
{
    swi_json_array(&page->json, "notes");
    for (size_t i = 0; i < page->profile->notes.count; i++) {
        swi_json_array(&page->json, NULL);
        put_string(page, NULL, page->profile->notes.at[i].key);
        put_string(page, NULL, page->profile->notes.at[i].value);
        swi_json_end(&page->json);
    }
    swi_json_end(&page->json);
}

static void put_health(struct swi_page *page)
{
    struct swi_bytes health = {0};
    struct swi_writer out = swi_writer_to_bytes(&health);
    page->selection->out_of_memory |= swi_write_health(&out, page->profile) != 0;
    swi_put_char(&out, '\n');
    swi_write_modules(&out, page->profile);
    swi_put_char(&out, 0);
    page->selection->out_of_memory |= out.error != 0;
    swi_json_string(&page->json, "health", out.error ? "" : health.at);
    swi_vec_deinit(&health);
}

static void put_threads_and_events(struct swi_page *page)
{
    const struct swi_profile *profile = page->profile;
    struct swi_json *json = &page->json;
    swi_json_array(json, "threads");
    for (size_t id = 0; id < profile->threads.count; id++) {
        swi_json_object(json, NULL);
        swi_json_int(json, "pid", profile->threads.at[id].pid);
        swi_json_int(json, "tid", profile->threads.at[id].tid);
        put_string(page, "name", profile->threads.at[id].name);
        swi_json_end(json);
    }
    swi_json_end(json);
    swi_json_array(json, "events");
    for (uint32_t id = 0; id < profile->events.count; id++) {
        swi_json_object(json, NULL);
        put_string(page, "name", profile->events.at[id].name);
        swi_json_uint(json, "period", profile->events.at[id].period_ns);
        swi_json_uint(json, "step", swi_event_step(page->selection, id));
        swi_json_end(json);
    }
    swi_json_end(json);
}

static void put_function(struct swi_page *page, uint32_t frame, uint32_t name)
{
    struct swi_selection *selection = page->selection;
    const struct swi_frame *details = &page->profile->frames.at[frame];
    char buffer[SWI_SHORT_NAME_BYTES];
    const char *short_name = swi_frame_short_name(page->profile, frame, buffer);
    swi_json_object(&page->json, NULL);
    swi_json_uint(&page->json, "name", name);
    swi_json_uint(&page->json, "short", *short_name ? swi_word(selection, short_name) : name);
    swi_json_uint(&page->json, "module",
                  swi_word_of(selection, page->profile->modules.at[details->module].path));
    swi_json_uint(&page->json, "file", swi_word_of(selection, details->file));
    swi_json_uint(&page->json, "script", swi_script_origin_of(page->profile, frame));
    swi_json_bool(&page->json, "own", frame && swi_is_programs_frame(page->profile, frame));
    swi_json_end(&page->json);
}

/* A function is a name in a module, or for a script a name in a source file. */
static void put_functions(struct swi_page *page)
{
    struct swi_selection *selection = page->selection;
    const struct swi_profile *profile = page->profile;
    struct swi_pairs functions = {0};
    swi_json_array(&page->json, "functions");
    put_function(page, 0, 0);
    for (uint32_t id = 1; id < profile->frames.count; id++) {
        const struct swi_frame *frame = &profile->frames.at[id];
        if (!selection->labels[id])
            continue;
        bool is_script = swi_frame_is_script(frame);
        uint32_t name = is_script ? swi_word_of(selection, frame->name) : selection->labels[id];
        uint32_t home = is_script ? frame->file : profile->modules.at[frame->module].path;
        size_t known = functions.list.count;
        page->function_of[id] = swi_pair_id(selection, &functions, name, home);
        if (page->function_of[id] > known)
            put_function(page, id, name);
    }
    swi_json_end(&page->json);
    swi_pairs_deinit(&functions);
}

/* Stacks with the same functions have one path. Fills `path_of`, which goes by stack. */
static void put_paths(struct swi_page *page, uint32_t *path_of)
{
    struct swi_pairs paths = {0};
    for (size_t id = 1; id < page->profile->stacks.count; id++) {
        struct swi_stack stack = page->profile->stacks.at[id];
        if (page->selection->path_of[id])
            path_of[id] = swi_pair_id(page->selection, &paths, path_of[stack.caller],
                                      page->function_of[stack.frame]);
    }
    swi_json_array(&page->json, "paths");
    swi_json_print(&page->json, NULL, "0,0");
    for (size_t i = 0; i < paths.list.count; i++)
        swi_json_print(&page->json, NULL, "%u,%u", paths.list.at[i].first, paths.list.at[i].second);
    swi_json_end(&page->json);
    swi_pairs_deinit(&paths);
}

static void put_samples(struct swi_page *page, const uint32_t *path_of)
{
    struct swi_selection *selection = page->selection;
    swi_json_array(&page->json, "samples");
    for (size_t i = 0; i < selection->samples.count; i++) {
        const struct swi_sample *sample = &selection->samples.at[i];
        swi_json_print(&page->json, NULL, "%" PRIu64 ",%u,%u,%u,%u,%u,%u,%" PRIu64,
                       sample->time_ns - page->start_ns, sample->count, sample->thread,
                       path_of[sample->stack], sample->state, sample->event,
                       sample->syscall ? swi_word_of(selection, sample->syscall) : 0,
                       selection->filter->by_period ? sample->event_count : 0);
    }
    swi_json_end(&page->json);
}

static void put_page(struct swi_page *page, uint32_t *path_of)
{
    struct swi_json *json = &page->json;
    uint64_t offset = (uint64_t)page->profile->realtime_offset_ns;
    choose_span(page);
    swi_json_object(json, NULL);
    swi_json_uint(json, "duration", page->end_ns - page->start_ns);
    swi_json_uint(json, "startedMs",
                  offset && page->end_ns ? (page->start_ns + offset) / SWI_MS : 0);
    put_options(page);
    put_notes(page);
    put_health(page);
    put_threads_and_events(page);
    put_functions(page);
    put_paths(page, path_of);
    put_samples(page, path_of);
    swi_put_page_faults(page);
    swi_json_array(json, "words");
    for (uint32_t word = 0; word < page->selection->words.strings.count; word++)
        swi_json_string(json, NULL, swi_word_text(page->selection, word));
    swi_json_end(json);
    swi_json_end(json);
}

void swi_write_page_data(struct swi_writer *out, struct swi_selection *selection)
{
    const struct swi_profile *profile = selection->profile;
    struct swi_page page = {.json = {.out = out, .line_depth = 1},
                            .selection = selection,
                            .profile = profile,
                            .function_of = calloc(profile->frames.count, sizeof(uint32_t))};
    uint32_t *path_of = calloc(profile->stacks.count, sizeof *path_of);
    if (page.function_of && path_of)
        put_page(&page, path_of);
    else
        selection->out_of_memory = true;
    free(page.function_of);
    free(path_of);
}
