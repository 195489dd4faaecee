/* A profile's faults as JSON. */
#include "tools/writers/fault_json.h"

#include "fault/analysis/activity.h"
#include "fault/analysis/crash_cause.h"
#include "fault/analysis/process_waits.h"
#include "fault/analysis/reason.h"
#include "tools/faults.h"

enum { SENTENCE_BYTES = 1024 };

struct fault_writer {
    struct swi_json *json;
    const struct swi_profile *profile;
    const uint32_t *positions;
    struct swi_analysis analysis; /* of the fault being written */
};

void swi_json_stack(struct swi_json *json, const char *key, const struct swi_profile *profile,
                    uint32_t stack, const uint32_t *positions)
{
    swi_json_array(json, key);
    for (; stack; stack = profile->stacks.at[stack].caller)
        swi_json_uint(json, NULL, positions[profile->stacks.at[stack].frame]);
    swi_json_end(json);
}

/* A member that is left out where the string is unknown. */
static void put_known(const struct fault_writer *writer, const char *key, uint32_t string)
{
    swi_json_optional(writer->json, key, swi_profile_string(writer->profile, string));
}

static void put_time(const struct fault_writer *writer, const struct swi_fault_record *record)
{
    uint64_t offset = (uint64_t)writer->profile->realtime_offset_ns;
    if (offset)
        swi_json_uint(writer->json, "realtime_ns", record->at_ns + offset);
}

/* The best name that the resource has: its variable, what its descriptor is open on, or its
 * address. */
static void put_resource(const struct fault_writer *writer, const struct swi_wait *wait)
{
    const struct swi_descriptor *descriptor =
        wait->descriptors.count ? &writer->profile->faults.descriptors.at[wait->descriptors.first]
                                : NULL;
    if (wait->name)
        put_known(writer, "resource", wait->name);
    else if (descriptor && descriptor->target)
        put_known(writer, "resource", descriptor->target);
    else if (wait->address)
        swi_json_hex(writer->json, "resource", wait->address);
    else
        swi_json_string(writer->json, "resource", "");
}

static void put_descriptors(const struct fault_writer *writer, const struct swi_wait *wait)
{
    if (!wait->descriptors.count)
        return;
    swi_json_array(writer->json, "descriptors");
    for (SWI_EACH_ROW(descriptor, &writer->profile->faults.descriptors, wait->descriptors)) {
        swi_json_object(writer->json, NULL);
        swi_json_int(writer->json, "fd", descriptor->fd);
        put_known(writer, "target", descriptor->target);
        put_known(writer, "protocol", descriptor->protocol);
        put_known(writer, "local", descriptor->local);
        put_known(writer, "remote", descriptor->remote);
        swi_json_end(writer->json);
    }
    swi_json_end(writer->json);
}

static void put_holders(const struct fault_writer *writer, const struct swi_wait *wait)
{
    swi_json_array(writer->json, "holders");
    for (SWI_EACH_ROW(holder, &writer->profile->faults.holders, wait->holders)) {
        swi_json_object(writer->json, NULL);
        swi_json_int(writer->json, "pid", holder->pid);
        swi_json_int(writer->json, "tid", holder->tid);
        swi_json_bool(writer->json, "certain", holder->certain);
        put_known(writer, "process", holder->name);
        if (holder->any_thread)
            swi_json_bool(writer->json, "any_thread", true);
        swi_json_end(writer->json);
    }
    swi_json_end(writer->json);
}

static void put_process_wait(struct swi_json *json, const struct swi_wait *wait)
{
    if (wait->kind == SWI_WAIT_FILE_LOCK) {
        swi_json_string(json, "lock_type", swi_file_lock_name(wait->lock_type));
        swi_json_bool(json, "exclusive", wait->writes);
    } else if (swi_wait_is_on_process(wait) && wait->kind != SWI_WAIT_CHILD) {
        swi_json_bool(json, "writes", wait->writes);
    }
    if (wait->unread)
        swi_json_uint(json, "unread_bytes", wait->unread);
    if (wait->unsent)
        swi_json_uint(json, "unsent_bytes", wait->unsent);
    if (wait->unaccepted)
        swi_json_bool(json, "unaccepted", true);
    swi_json_optional(json, "search", swi_search_name(wait->search));
}

static void put_wait(const struct fault_writer *writer, const struct swi_wait *wait)
{
    struct swi_json *json = writer->json;
    swi_json_object(json, "wait");
    swi_json_string(json, "kind", swi_wait_name(writer->profile, wait));
    put_resource(writer, wait);
    put_holders(writer, wait);
    if (wait->timed)
        swi_json_bool(json, "timed", true);
    if (wait->address)
        swi_json_hex(json, "address", wait->address);
    if (wait->readers)
        swi_json_uint(json, "readers", wait->readers);
    put_known(writer, "syscall", wait->syscall);
    put_known(writer, "channel", wait->channel);
    if (wait->disk_sleep)
        swi_json_bool(json, "disk_sleep", true);
    put_descriptors(writer, wait);
    put_process_wait(json, wait);
    swi_json_end(json);
}

static void put_thread_notes(const struct fault_writer *writer,
                             const struct swi_thread_state *thread)
{
    const struct swi_fault_record *record = writer->analysis.record;
    bool any = false;
    for (SWI_EACH_ROW(note, &writer->profile->faults.thread_notes, record->thread_notes)) {
        if (note->tid != thread->tid || thread->pid != record->pid)
            continue;
        if (!any)
            swi_json_object(writer->json, "notes");
        any = true;
        swi_json_string(writer->json, swi_profile_string(writer->profile, note->key),
                        swi_profile_string(writer->profile, note->value));
    }
    if (any)
        swi_json_end(writer->json);
}

static void put_thread(const struct fault_writer *writer, const struct swi_thread_state *thread)
{
    struct swi_json *json = writer->json;
    char activity[SENTENCE_BYTES];
    struct swi_writer out = swi_writer_to_buffer(activity, sizeof activity);
    swi_put_activity(&out, &writer->analysis, thread);
    swi_json_object(json, NULL);
    swi_json_int(json, "pid", thread->pid);
    swi_json_int(json, "tid", thread->tid);
    swi_json_string(json, "name", swi_profile_string(writer->profile, thread->name));
    swi_json_string(json, "state", swi_state_name(thread->state));
    swi_json_string(json, "activity", activity);
    if (thread->wakeups)
        swi_json_uint(json, "wakeups", thread->wakeups);
    swi_json_optional(json, "denial", swi_denial_name(thread->denial));
    swi_json_stack(json, "frames", writer->profile, thread->stack, writer->positions);
    if (thread->stack_is_sample)
        swi_json_bool(json, "frames_are_sampled", true);
    if (thread->origin)
        swi_json_stack(json, "outermost_frames", writer->profile, thread->origin,
                       writer->positions);
    if (swi_is_blocked(thread) || thread->wait.kind)
        put_wait(writer, &thread->wait);
    put_thread_notes(writer, thread);
    swi_json_end(json);
}

static void put_threads(const struct fault_writer *writer)
{
    const struct swi_analysis *analysis = &writer->analysis;
    swi_json_array(writer->json, "threads");
    for (SWI_EACH_ROW(thread, &writer->profile->faults.threads, analysis->record->threads))
        put_thread(writer, thread);
    swi_json_end(writer->json);
    swi_json_array(writer->json, "chain");
    for (size_t i = 0; i < analysis->chain.count; i++)
        swi_json_int(writer->json, NULL, analysis->chain.at[i] - analysis->graph.threads);
    swi_json_end(writer->json);
}

static void put_signal(const struct fault_writer *writer, const struct swi_fault_record *record)
{
    struct swi_json *json = writer->json;
    const struct swi_signal *signal = &record->signal;
    if (!signal->number)
        return;
    swi_json_object(json, "signal");
    swi_json_string(json, "name", swi_signal_name(signal->number));
    swi_json_int(json, "number", signal->number);
    swi_json_int(json, "code", signal->code);
    swi_json_optional(json, "code_name", swi_signal_code_name(signal));
    if (swi_signal_has_address(signal))
        swi_json_hex(json, "address", signal->address);
    if (signal->sender)
        swi_json_int(json, "sender", signal->sender);
    if (record->handler_signal)
        swi_json_string(json, "handler_crashed_with", swi_signal_name(record->handler_signal));
    swi_json_end(json);
}

static void put_reason(const struct fault_writer *writer, const struct swi_fault_record *record)
{
    struct swi_json *json = writer->json;
    const struct swi_reason reason = swi_reason_of(writer->profile, record);
    if (!reason.kind)
        return;
    swi_json_object(json, "reason");
    swi_json_string(json, "kind", swi_reason_name(reason.kind));
    put_known(writer, "message", reason.message);
    put_known(writer, "type", reason.type);
    put_known(writer, "library", reason.library);
    swi_json_end(json);
}

void swi_json_registers(struct swi_json *json, const struct swi_profile *profile,
                        struct swi_rows registers)
{
    if (!registers.count)
        return;
    swi_json_object(json, "registers");
    for (SWI_EACH_ROW(reg, &profile->faults.registers, registers)) {
        char name[4 * sizeof reg->name + 1];
        swi_json_hex(json, swi_format(name, sizeof name, "%.8s", reg->name), reg->value);
    }
    swi_json_end(json);
}

static void put_notes(const struct fault_writer *writer, const struct swi_fault_record *record)
{
    swi_json_object(writer->json, "notes");
    for (SWI_EACH_ROW(note, &writer->profile->faults.notes, record->notes))
        swi_json_string(writer->json, swi_profile_string(writer->profile, note->key),
                        swi_profile_string(writer->profile, note->value));
    swi_json_end(writer->json);
}

static void put_breadcrumbs(const struct fault_writer *writer,
                            const struct swi_fault_record *record)
{
    swi_json_array(writer->json, "breadcrumbs");
    for (SWI_EACH_ROW(crumb, &writer->profile->faults.breadcrumbs, record->breadcrumbs)) {
        swi_json_object(writer->json, NULL);
        swi_json_int(writer->json, "time_ns", crumb->time_ns);
        swi_json_int(writer->json, "tid", crumb->tid);
        swi_json_string(writer->json, "text", swi_profile_string(writer->profile, crumb->text));
        swi_json_end(writer->json);
    }
    swi_json_end(writer->json);
}

static void put_fault(struct fault_writer *writer, const struct swi_fault *fault)
{
    struct swi_json *json = writer->json;
    const struct swi_fault_record *record = fault->first;
    swi_analyse(&writer->analysis, writer->profile, record);
    swi_json_object(json, NULL);
    swi_json_string(json, "kind", swi_fault_kind_name(&writer->analysis));
    swi_json_string(json, "verdict", writer->analysis.verdict);
    swi_json_string(json, "signature", writer->analysis.signature);
    swi_json_int(json, "pid", record->pid);
    swi_json_int(json, "tid", record->tid);
    put_time(writer, record);
    swi_json_uint(json, "duration_ns", fault->last->length_ns);
    if (record->stall_id) {
        swi_json_uint(json, "noticed_after_ns", record->length_ns);
        swi_json_bool(json, "recovered", fault->last->stage == SWI_STAGE_ENDED);
    }
    if (record->late_ns)
        swi_json_uint(json, "logged_late_ns", record->late_ns);
    if (record->deadline_ns)
        swi_json_uint(json, "deadline_ns", record->deadline_ns);
    put_known(writer, "label", record->label);
    put_notes(writer, record);
    put_breadcrumbs(writer, record);
    put_signal(writer, record);
    put_reason(writer, record);
    swi_json_registers(json, writer->profile, record->registers);
    put_threads(writer);
    swi_json_end(json);
    swi_analysis_deinit(&writer->analysis);
}

int swi_json_faults(struct swi_json *json, const struct swi_profile *profile,
                    const uint32_t *positions)
{
    struct fault_writer writer = {.json = json, .profile = profile, .positions = positions};
    swi_fault_list faults;
    int result = swi_fault_list_init(&faults, profile);
    swi_json_array(json, "faults");
    for (size_t i = 0; i < faults.count; i++)
        put_fault(&writer, &faults.at[i]);
    swi_json_end(json);
    swi_vec_deinit(&faults);
    return result;
}
