/* A fault as a Sentry envelope: a header, an item's header and the event, each on one line. */
#include "fault/analysis/activity.h"
#include "fault/analysis/crash_cause.h"
#include "tools/cli.h"
#include "tools/faults.h"
#include "tools/writers/fault_json.h"
#include "tools/writers/sentry_stacks.h"
#include "tools/writers/writers.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Sentry refuses an event of more than 1 MB, and drops tags that are longer than these. */
    STACKS_END_BYTES = 600 << 10,
    THREADS_END_BYTES = 800 << 10,
    TAG_KEY_BYTES = 32,
    TAG_VALUE_BYTES = 200,
    SENTENCE_BYTES = 1024,
};

struct event {
    struct swi_json json;
    struct swi_sentry_stacks stacks;
    const struct swi_fault *fault;
    struct swi_analysis analysis;
    char id[33];
};

static const char *text_of(const struct event *event, uint32_t string)
{
    return swi_analysis_string(&event->analysis, string);
}

static uint64_t realtime_of(const struct event *event)
{
    return event->fault->first->at_ns + (uint64_t)event->analysis.profile->realtime_offset_ns;
}

/* The same for each export of a fault, so that Sentry drops one that is sent twice. */
static void make_id(struct event *event)
{
    const struct swi_fault_record *record = event->fault->first;
    const uint64_t facts[] = {realtime_of(event), (uint32_t)record->pid, (uint32_t)record->tid,
                              record->kind};
    uint64_t high = swi_hash_bytes(facts, sizeof facts);
    uint64_t low = swi_hash_mix(high, facts[0]);
    /* With the version and variant of a random UUID. */
    swi_format(event->id, sizeof event->id, "%016lx%016lx", (high & ~0xf000UL) | 0x4000,
               low >> 2 | 1UL << 63);
}

static void put_timestamp(struct swi_json *json, uint64_t realtime_ns)
{
    swi_json_print(json, "timestamp", "%lu.%06lu", realtime_ns / SWI_SECOND,
                   realtime_ns % SWI_SECOND / SWI_US);
}

static void put_mechanism(struct event *event)
{
    struct swi_json *json = &event->json;
    const struct swi_signal *signal = &event->fault->first->signal;
    swi_json_object(json, "mechanism");
    swi_json_string(json, "type", signal->number ? "signalhandler" : "stackwatch");
    swi_json_bool(json, "handled", event->fault->first->kind != SWI_FAULT_CRASH);
    if (signal->number) {
        swi_json_object(json, "meta");
        swi_json_object(json, "signal");
        swi_json_int(json, "number", signal->number);
        swi_json_int(json, "code", signal->code);
        swi_json_string(json, "name", swi_signal_name(signal->number));
        swi_json_optional(json, "code_name", swi_signal_code_name(signal));
        swi_json_end(json);
        swi_json_end(json);
    }
    swi_json_end(json);
}

static void put_stack_trace(struct event *event, uint32_t stack, struct swi_rows registers)
{
    if (!stack)
        return;
    swi_json_object(&event->json, "stacktrace");
    swi_sentry_frames(&event->stacks, stack);
    swi_json_registers(&event->json, event->analysis.profile, registers);
    swi_json_end(&event->json);
}

static void put_exception(struct event *event)
{
    struct swi_json *json = &event->json;
    const struct swi_fault_record *record = event->fault->first;
    swi_json_object(json, "exception");
    swi_json_array(json, "values");
    swi_json_object(json, NULL);
    swi_json_string(json, "type",
                    record->kind == SWI_FAULT_CRASH ? swi_signal_name(record->signal.number)
                                                    : swi_fault_kind_name(&event->analysis));
    swi_json_string(json, "value", event->analysis.verdict);
    swi_json_int(json, "thread_id", record->tid);
    put_mechanism(event);
    put_stack_trace(event, swi_fault_stack(&event->analysis), record->registers);
    swi_json_end(json);
    swi_json_end(json);
    swi_json_end(json);
}

static void put_thread(struct event *event, const struct swi_thread_state *thread, bool with_stack)
{
    struct swi_json *json = &event->json;
    const struct swi_fault_record *record = event->fault->first;
    bool is_subject = thread == event->analysis.subject;
    bool has_crashed = is_subject && record->kind == SWI_FAULT_CRASH;
    char activity[SENTENCE_BYTES];
    struct swi_writer out = swi_writer_to_buffer(activity, sizeof activity);
    swi_put_activity(&out, &event->analysis, thread);
    swi_json_object(json, NULL);
    swi_json_int(json, "id", thread->tid);
    swi_json_optional(json, "name", text_of(event, thread->name));
    swi_json_string(json, "state", has_crashed ? "crashed" : activity);
    swi_json_bool(json, "crashed", has_crashed);
    swi_json_bool(json, "current", is_subject);
    swi_json_bool(json, "main", thread->tid == record->pid);
    put_stack_trace(event, with_stack ? thread->stack : 0, (struct swi_rows){0});
    swi_json_end(json);
}

/* The wait chain comes first, since there may be no room for all. */
static void put_threads(struct event *event)
{
    const struct swi_analysis *analysis = &event->analysis;
    const struct swi_writer *out = event->json.out;
    swi_json_object(&event->json, "threads");
    swi_json_array(&event->json, "values");
    for (size_t i = 0; i < analysis->chain.count; i++)
        put_thread(event, analysis->chain.at[i], out->total < STACKS_END_BYTES);
    for (SWI_EACH_ROW(thread, &analysis->profile->faults.threads, analysis->record->threads))
        if (!swi_chain_has(&analysis->chain, thread) && out->total < THREADS_END_BYTES)
            put_thread(event, thread, out->total < STACKS_END_BYTES);
    swi_json_end(&event->json);
    swi_json_end(&event->json);
}

/* A tag's key has few characters to choose from, and its value is one short line. */
static void put_tag(struct event *event, const char *key, const char *value)
{
    char tag[TAG_KEY_BYTES + 1] = "";
    char line[TAG_VALUE_BYTES + 8];
    for (size_t i = 0; i < TAG_KEY_BYTES && key[i]; i++)
        tag[i] = isalnum((unsigned char)key[i]) || strchr("_.:-", key[i]) ? key[i] : (char)'_';
    size_t length =
        SWI_MIN(strlen(swi_format(line, sizeof line, "%s", value)), (size_t)TAG_VALUE_BYTES);
    while (length && (line[length] & 0xc0) == 0x80)
        length--;
    line[length] = '\0';
    if (*tag)
        swi_json_optional(&event->json, tag, line);
}

static void put_notes(struct event *event)
{
    const struct swi_faults *faults = &event->analysis.profile->faults;
    const struct swi_fault_record *record = event->fault->first;
    swi_json_object(&event->json, "tags");
    for (SWI_EACH_ROW(note, &faults->notes, record->notes))
        put_tag(event, text_of(event, note->key), text_of(event, note->value));
    swi_json_end(&event->json);
    swi_json_object(&event->json, "extra");
    for (SWI_EACH_ROW(note, &faults->notes, record->notes))
        swi_json_string(&event->json, text_of(event, note->key), text_of(event, note->value));
    swi_json_end(&event->json);
}

static void put_release(struct event *event)
{
    const struct swi_fault_record *record = event->fault->first;
    const char *program = text_of(event, record->program);
    const char *version = swi_fault_note(event->analysis.profile, record, "version");
    char release[TAG_VALUE_BYTES];
    if (version && *version)
        swi_json_string(
            &event->json, "release",
            swi_format(release, sizeof release, "%s@%s", swi_base_name(program), version));
}

static void put_breadcrumbs(struct event *event)
{
    struct swi_json *json = &event->json;
    swi_json_object(json, "breadcrumbs");
    swi_json_array(json, "values");
    for (SWI_EACH_ROW(crumb, &event->analysis.profile->faults.breadcrumbs,
                      event->fault->first->breadcrumbs)) {
        swi_json_object(json, NULL);
        put_timestamp(json, realtime_of(event) + (uint64_t)crumb->time_ns);
        swi_json_string(json, "message", text_of(event, crumb->text));
        swi_json_end(json);
    }
    swi_json_end(json);
    swi_json_end(json);
}

static void put_contexts(struct event *event)
{
    struct swi_json *json = &event->json;
    const struct swi_fault_record *record = event->fault->first;
    swi_json_object(json, "contexts");
    swi_json_object(json, "device");
    swi_json_optional(json, "arch", text_of(event, record->arch));
    swi_json_end(json);
    swi_json_object(json, "stackwatch");
    swi_json_string(json, "kind", swi_fault_kind_name(&event->analysis));
    swi_json_optional(json, "version", text_of(event, record->version));
    swi_json_optional(json, "program", text_of(event, record->program));
    swi_json_int(json, "pid", record->pid);
    if (record->stall_id) {
        swi_json_uint(json, "duration_ms", event->fault->last->length_ns / SWI_MS);
        swi_json_bool(json, "recovered", swi_fault_has_ended(event->fault));
    }
    swi_json_end(json);
    swi_json_end(json);
}

static void put_event(struct event *event)
{
    struct swi_json *json = &event->json;
    enum swi_fault_kind kind = event->fault->first->kind;
    swi_json_object(json, NULL);
    swi_json_string(json, "event_id", event->id);
    put_timestamp(json, realtime_of(event));
    swi_json_string(json, "platform", "native");
    swi_json_string(json, "logger", "stackwatch");
    swi_json_string(json, "level",
                    kind == SWI_FAULT_CRASH  ? "fatal"
                    : kind == SWI_FAULT_DUMP ? "info"
                                             : "error");
    swi_json_array(json, "fingerprint");
    swi_json_string(json, NULL, event->analysis.signature);
    swi_json_end(json);
    put_release(event);
    put_notes(event);
    put_contexts(event);
    put_breadcrumbs(event);
    put_exception(event);
    put_threads(event);
    swi_sentry_images(&event->stacks);
    swi_json_end(json);
}

static int write_envelope(struct swi_writer *out, const struct swi_profile *profile,
                          const struct swi_fault *fault)
{
    struct swi_bytes body = {0};
    struct swi_writer to_body = swi_writer_to_bytes(&body);
    struct event event = {.json = {.out = &to_body}, .fault = fault};
    event.stacks = (struct swi_sentry_stacks){&event.json, profile, fault->first->pid,
                                              calloc(profile->modules.count, sizeof(bool))};
    if (!event.stacks.is_used)
        return -ENOMEM;
    swi_analyse(&event.analysis, profile, fault->first);
    make_id(&event);
    put_event(&event);
    if (!to_body.error) {
        /* The length leaves out the newline after the event. */
        swi_print(out, "{\"event_id\":\"%s\"}\n{\"type\":\"event\",\"length\":%zu}\n", event.id,
                  body.count - 1);
        swi_put(out, body.at, body.count);
    }
    swi_analysis_deinit(&event.analysis);
    swi_vec_deinit(&body);
    free(event.stacks.is_used);
    return to_body.error;
}

int swi_write_sentry(struct swi_writer *out, const struct swi_profile *profile,
                     const struct swi_filter *filter)
{
    (void)filter;
    swi_fault_list faults;
    int result = swi_fault_list_init(&faults, profile);
    if (faults.count > 1)
        swi_warn("an envelope holds one event; this is the latest of %zu faults", faults.count);
    if (!result)
        result = write_envelope(out, profile, &faults.at[faults.count - 1]);
    swi_vec_deinit(&faults);
    return result;
}
