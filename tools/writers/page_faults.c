/* The page's faults: those of the JSON report, their frames, and how each lies on the timeline. */
#include "tools/writers/page_data.h"

#include "tools/faults.h"
#include "tools/writers/fault_json.h"

#include <stdlib.h>

static void put_time(struct swi_page *page, const char *key, uint64_t time_ns)
{
    swi_json_int(&page->json, key, (int64_t)(time_ns - page->start_ns));
}

static void put_frame(struct swi_page *page, uint32_t id)
{
    const struct swi_frame *frame = &page->profile->frames.at[id];
    swi_json_object(&page->json, NULL);
    swi_json_uint(&page->json, "func", page->function_of[id]);
    swi_json_uint(&page->json, "file", swi_word_of(page->selection, frame->file));
    swi_json_uint(&page->json, "line", frame->line);
    swi_json_hex(&page->json, "address", swi_frame_address(page->profile, frame));
    swi_json_bool(&page->json, "inlined", frame->inline_depth);
    swi_json_end(&page->json);
}

static void mark_frames(const struct swi_profile *profile, uint32_t stack, uint32_t *marks)
{
    for (; stack; stack = profile->stacks.at[stack].caller)
        marks[profile->stacks.at[stack].frame] = 1;
}

/* Lists the frames of the faults' stacks, and fills `positions` with their places in that list. */
static void put_frames(struct swi_page *page, uint32_t *positions)
{
    const struct swi_profile *profile = page->profile;
    for (size_t i = 0; i < profile->faults.threads.count; i++) {
        mark_frames(profile, profile->faults.threads.at[i].stack, positions);
        mark_frames(profile, profile->faults.threads.at[i].origin, positions);
    }
    for (size_t i = 0; i < profile->faults.shares.count; i++)
        mark_frames(profile, profile->faults.shares.at[i].stack, positions);
    swi_json_array(&page->json, "frames");
    put_frame(page, 0);
    for (uint32_t id = 1, listed = 1; id < profile->frames.count; id++) {
        if (!positions[id])
            continue;
        positions[id] = listed++;
        put_frame(page, id);
    }
    swi_json_end(&page->json);
}

static void put_follow_ups(struct swi_page *page, const struct swi_fault *fault)
{
    const struct swi_faults *faults = &page->profile->faults;
    swi_json_array(&page->json, "followUps");
    for (size_t i = 0; fault->last != fault->first && i < faults->records.count; i++) {
        const struct swi_fault_record *record = &faults->records.at[i];
        if (record->stage != SWI_STAGE_GOES_ON || !swi_fault_has(fault, record))
            continue;
        struct swi_analysis analysis;
        swi_analyse(&analysis, page->profile, record);
        swi_json_object(&page->json, NULL);
        swi_json_uint(&page->json, "length", record->length_ns);
        swi_json_string(&page->json, "verdict", analysis.verdict);
        swi_json_end(&page->json);
        swi_analysis_deinit(&analysis);
    }
    swi_json_end(&page->json);
}

static void put_calls(struct swi_page *page, const struct swi_fault_record *record)
{
    struct swi_json *json = &page->json;
    swi_json_array(json, "calls");
    for (SWI_EACH_ROW(call, &page->profile->faults.calls, record->calls)) {
        swi_json_object(json, NULL);
        swi_json_string(json, "name", swi_profile_string(page->profile, call->name));
        put_time(page, "start", record->at_ns + (uint64_t)call->start_ns);
        swi_json_uint(json, "length", call->duration_ns);
        if (call->in_flight)
            swi_json_string(json, "result", NULL);
        else
            swi_json_int(json, "result", call->result);
        swi_json_end(json);
    }
    swi_json_end(json);
}

static void put_course(struct swi_page *page, const struct swi_fault *fault,
                       const uint32_t *positions)
{
    const struct swi_fault_record *record = fault->first;
    uint64_t start_ns = swi_sub_saturating(record->at_ns, record->stall_id ? record->length_ns : 0);
    struct swi_analysis analysis;
    swi_analyse(&analysis, page->profile, record);
    bool has_moved_on = swi_fault_has_moved_on(&analysis);
    swi_json_object(&page->json, NULL);
    put_time(page, "start", start_ns);
    put_time(page, "at", record->at_ns);
    put_time(page, "end", record->stall_id ? start_ns + fault->last->length_ns : record->at_ns);
    swi_json_string(&page->json, "program", swi_profile_string(page->profile, record->program));
    swi_json_stack(&page->json, "heaviest", page->profile,
                   has_moved_on ? swi_fault_stack(&analysis) : 0, positions);
    put_follow_ups(page, fault);
    put_calls(page, record);
    swi_json_end(&page->json);
    swi_analysis_deinit(&analysis);
}

static int put_faults(struct swi_page *page, uint32_t *positions)
{
    swi_fault_list faults;
    int result = swi_fault_list_init(&faults, page->profile);
    put_frames(page, positions);
    swi_json_array(&page->json, "courses");
    for (size_t i = 0; i < faults.count; i++)
        put_course(page, &faults.at[i], positions);
    swi_json_end(&page->json);
    swi_vec_deinit(&faults);
    return result ? result : swi_json_faults(&page->json, page->profile, positions);
}

void swi_put_page_faults(struct swi_page *page)
{
    uint32_t *positions = calloc(page->profile->frames.count, sizeof *positions);
    page->selection->out_of_memory |= !positions || put_faults(page, positions);
    free(positions);
}
