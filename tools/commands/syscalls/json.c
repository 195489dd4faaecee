/* The sums of system calls as JSON. */
#include "base/json.h"
#include "tools/commands/syscalls/sums.h"

static void put_text(struct swi_json *json, const char *key, const char *text)
{
    swi_json_string(json, key, *text ? text : NULL);
}

static void put_count(struct swi_json *json, const char *key, uint64_t value, bool known)
{
    if (known)
        swi_json_uint(json, key, value);
    else
        swi_json_print(json, key, "null");
}

static void put_row(struct swi_json *json, const struct swi_syscall_row *row, bool traced)
{
    const char *strace_name = swi_syscall_name(swi_syscall_number(row->name));
    swi_json_object(json, NULL);
    put_text(json, "name", row->name);
    put_text(json, "strace_name", strace_name ? strace_name : row->name);
    put_count(json, "calls", row->calls, traced);
    put_count(json, "errors", row->errors, traced);
    swi_json_uint(json, "total_ns", row->total_ns);
    put_count(json, "mean_ns", row->total_ns / SWI_MAX(row->calls, 1), traced);
    put_count(json, "p99_ns", swi_row_percentile(row, 99), traced);
    put_count(json, "longest_ns", row->longest_ns, traced);
    swi_json_end(json);
}

static void put_stack(struct swi_json *json, const struct swi_profile *profile, uint32_t leaf)
{
    swi_json_array(json, "stack");
    for (uint32_t stack = leaf; stack; stack = profile->stacks.at[stack].caller) {
        const struct swi_frame *frame = swi_leaf_frame(profile, stack);
        swi_json_object(json, NULL);
        put_text(json, "name", swi_profile_string(profile, frame->name));
        put_text(json, "module",
                 swi_profile_string(profile, profile->modules.at[frame->module].path));
        swi_json_hex(json, "address", swi_frame_address(profile, frame));
        swi_json_end(json);
    }
    swi_json_end(json);
}

static void put_slow_call(struct swi_json *json, const struct swi_syscall_sums *sums,
                          const struct swi_slow_call *call)
{
    swi_json_object(json, NULL);
    put_text(json, "name", call->name);
    swi_json_uint(json, "duration_ns", call->duration_ns);
    if (sums->sampled)
        swi_json_print(json, "result", "null");
    else
        swi_json_int(json, "result", call->result);
    swi_json_int(json, "pid", call->pid);
    swi_json_int(json, "tid", call->tid);
    put_text(json, "thread", call->comm);
    put_stack(json, &sums->profile, call->stack);
    swi_json_end(json);
}

static void put_method(struct swi_json *json, const struct swi_syscall_sums *sums)
{
    char note[sizeof sums->why_sampled + 80];
    put_text(json, "method", sums->sampled ? "sampled" : "tracepoint");
    swi_json_uint(json, "lost", sums->lost);
    put_count(json, "unfinished", sums->unfinished, !sums->sampled);
    if (!sums->sampled)
        return;
    swi_json_uint(json, "period_ns", sums->period_ns);
    put_text(json, "note",
             swi_format(note, sizeof note, "the times are sampled and the counts are unknown; %s",
                        sums->why_sampled));
}

void swi_write_sums_json(struct swi_writer *out, const struct swi_syscall_sums *sums)
{
    struct swi_json json = {.out = out, .line_depth = 2, .spaced = true};
    uint32_t order[SWI_SUMS_MAX_ROWS];
    swi_sums_order(sums, order);
    swi_json_object(&json, NULL);
    put_method(&json, sums);
    swi_json_array(&json, "syscalls");
    for (size_t i = 0; i < sums->rows.count; i++)
        put_row(&json, &sums->rows.at[order[i]], !sums->sampled);
    swi_json_end(&json);
    swi_json_array(&json, "slowest");
    for (size_t i = 0; i < sums->slow_count; i++)
        put_slow_call(&json, sums, &sums->slowest[i]);
    swi_json_end(&json);
    swi_json_end(&json);
}
