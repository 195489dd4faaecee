/* The page: page.html with its style, its script and the profile put in. */
#include "base/json.h"
#include "tools/writers/selection.h"

#include "report/text/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

/* The assembler finds the files through -I, so no build system needs a generator. */
#define EMBED(name, file)                                                                          \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name ":\n"              \
            ".incbin \"tools/writers/page/" file "\"\n.byte 0\n.popsection");                      \
    extern const char(name)[] __attribute__((visibility("hidden")))

EMBED(swi_page_html, "page.html");
EMBED(swi_page_css, "page.css");
EMBED(swi_page_model, "model.js");
EMBED(swi_page_flame, "flame.js");
EMBED(swi_page_timeline, "timeline.js");
EMBED(swi_page_main, "main.js");

/* The data's shape is the Profile type of model.js. */

static void put_pair(struct swi_json *json, const char *key, uint32_t first, uint32_t second)
{
    swi_json_array(json, key);
    swi_json_uint(json, NULL, first);
    swi_json_uint(json, NULL, second);
    swi_json_end(json);
}

static void put_notes(struct swi_json *json, struct swi_selection *selection)
{
    const struct swi_profile *profile = selection->profile;
    swi_json_array(json, "notes");
    for (size_t i = 0; i < profile->notes.count; i++)
        put_pair(json, NULL, swi_word_of(selection, profile->notes.at[i].key),
                 swi_word_of(selection, profile->notes.at[i].value));
    swi_json_end(json);
    struct swi_bytes health = {0};
    struct swi_writer to_health = swi_writer_to_bytes(&health);
    selection->out_of_memory |= swi_write_health(&to_health, profile) != 0;
    swi_put_char(&to_health, '\n');
    swi_write_modules(&to_health, profile);
    swi_put_char(&to_health, 0);
    selection->out_of_memory |= to_health.error != 0;
    swi_json_string(json, "health", to_health.error ? "" : health.at);
    swi_vec_deinit(&health);
}

static void put_threads_and_events(struct swi_json *json, struct swi_selection *selection)
{
    const struct swi_profile *profile = selection->profile;
    swi_json_array(json, "threads");
    for (size_t id = 0; id < profile->threads.count; id++) {
        swi_json_object(json, NULL);
        swi_json_int(json, "tid", profile->threads.at[id].tid);
        swi_json_uint(json, "name", swi_word_of(selection, profile->threads.at[id].name));
        swi_json_end(json);
    }
    swi_json_end(json);
    swi_json_array(json, "events");
    for (uint32_t id = 0; id < profile->events.count; id++) {
        swi_json_object(json, NULL);
        swi_json_uint(json, "name", swi_word_of(selection, profile->events.at[id].name));
        swi_json_uint(json, "period", profile->events.at[id].period_ns);
        swi_json_uint(json, "step", swi_event_step(selection, id));
        swi_json_end(json);
    }
    swi_json_end(json);
}

/* For each label, the module and source file of the first frame that has it. */
static void put_origins(struct swi_json *json, struct swi_selection *selection)
{
    const struct swi_profile *profile = selection->profile;
    bool *listed = calloc(selection->words.strings.count, sizeof *listed);
    char key[16];
    selection->out_of_memory |= !listed;
    swi_json_object(json, "origins");
    for (size_t id = 1; listed && id < profile->frames.count; id++) {
        const struct swi_frame *frame = &profile->frames.at[id];
        uint32_t label = selection->labels[id];
        if (!label || listed[label])
            continue;
        put_pair(json, swi_format(key, sizeof key, "%u", label),
                 swi_word_of(selection, profile->modules.at[frame->module].path),
                 swi_word_of(selection, frame->file));
        listed[label] = true;
    }
    swi_json_end(json);
    free(listed);
}

static void put_samples(struct swi_json *json, const struct swi_selection *selection)
{
    swi_json_array(json, "paths");
    swi_json_print(json, NULL, "0,0");
    for (size_t i = 0; i < selection->paths.list.count; i++)
        swi_json_print(json, NULL, "%u,%u", selection->paths.list.at[i].first,
                       selection->paths.list.at[i].second);
    swi_json_end(json);
    swi_json_array(json, "samples");
    for (size_t i = 0; i < selection->samples.count; i++) {
        const struct swi_sample *sample = &selection->samples.at[i];
        swi_json_print(json, NULL, "%" PRIu64 ",%u,%u,%u,%u,%u",
                       sample->time_ns - selection->start_ns, sample->count, sample->thread,
                       selection->path_of[sample->stack], sample->state, sample->event);
    }
    swi_json_end(json);
}

static void put_data(struct swi_writer *out, struct swi_selection *selection)
{
    struct swi_json json = {.out = out, .line_depth = 1};
    uint64_t offset = (uint64_t)selection->profile->realtime_offset_ns;
    swi_json_object(&json, NULL);
    swi_json_uint(&json, "duration", swi_sub_saturating(selection->end_ns, selection->start_ns));
    swi_json_uint(&json, "startedMs",
                  offset && selection->count ? (selection->start_ns + offset) / SWI_MS : 0);
    put_notes(&json, selection);
    put_threads_and_events(&json, selection);
    put_origins(&json, selection);
    put_samples(&json, selection);
    swi_json_array(&json, "words");
    for (uint32_t word = 0; word < selection->words.strings.count; word++)
        swi_json_string(&json, NULL, swi_word_text(selection, word));
    swi_json_end(&json);
    swi_json_end(&json);
}

/* Puts what the @NAME@ at `slot` stands for. */
static void fill_slot(struct swi_writer *out, struct swi_selection *selection, const char *slot,
                      const uint64_t nonce[2])
{
    const char *const scripts[] = {swi_page_model, swi_page_flame, swi_page_timeline,
                                   swi_page_main};
    if (strncmp(slot, "@NONCE@", 7) == 0)
        swi_print(out, "%016" PRIx64 "%016" PRIx64, nonce[0], nonce[1]);
    else if (strncmp(slot, "@STYLE@", 7) == 0)
        swi_put_string(out, swi_page_css);
    else if (strncmp(slot, "@DATA@", 6) == 0)
        put_data(out, selection);
    else
        for (size_t i = 0; i < SWI_COUNT_OF(scripts); i++)
            swi_put_string(out, scripts[i]);
}

/* The page's policy runs only what carries the nonce, which no profile can know beforehand. */
static int write_html(struct swi_writer *out, struct swi_selection *selection,
                      struct swi_error *error)
{
    uint64_t nonce[2];
    if (getrandom(nonce, sizeof nonce, 0) != sizeof nonce)
        return swi_fail(error, -EIO, "getrandom: %s", strerror(errno));
    const char *rest = swi_page_html;
    for (const char *slot; (slot = strchr(rest, '@')); rest = strchr(slot + 1, '@') + 1) {
        swi_put(out, rest, (size_t)(slot - rest));
        fill_slot(out, selection, slot, nonce);
    }
    swi_put_string(out, rest);
    return 0;
}

int swi_write_html(struct swi_writer *out, const struct swi_profile *profile,
                   const struct swi_filter *filter, struct swi_error *error)
{
    return swi_write_selection(write_html, out, profile, filter, error);
}
