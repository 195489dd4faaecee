/* The sums of system calls as JSON. */
#include "tools/commands/syscalls/sums.h"
#include "tools/writers/json_string.h"

static void put_text(struct swi_writer *out, const char *key, const char *text)
{
    swi_print(out, "\"%s\": ", key);
    if (*text)
        swi_put_json_string(out, text);
    else
        swi_put_string(out, "null");
}

static void put_count(struct swi_writer *out, const char *key, uint64_t value, bool known)
{
    if (known)
        swi_print(out, ", \"%s\": %llu", key, (unsigned long long)value);
    else
        swi_print(out, ", \"%s\": null", key);
}

static void put_row(struct swi_writer *out, const struct swi_syscall_row *row, bool traced)
{
    const char *strace_name = swi_syscall_name(swi_syscall_number(row->name));
    put_text(out, "name", row->name);
    swi_put_string(out, ", ");
    put_text(out, "strace_name", strace_name ? strace_name : row->name);
    put_count(out, "calls", row->calls, traced);
    put_count(out, "errors", row->errors, traced);
    put_count(out, "total_ns", row->total_ns, true);
    put_count(out, "mean_ns", row->total_ns / SWI_MAX(row->calls, 1), traced);
    put_count(out, "p99_ns", swi_row_percentile(row, 99), traced);
    put_count(out, "longest_ns", row->longest_ns, traced);
}

static void put_stack(struct swi_writer *out, const struct swi_profile *profile, uint32_t leaf)
{
    swi_put_string(out, ", \"stack\": [");
    for (uint32_t stack = leaf; stack; stack = profile->stacks.at[stack].caller) {
        const struct swi_frame *frame = &profile->frames.at[profile->stacks.at[stack].frame];
        swi_put_string(out, stack == leaf ? "\n      {" : ",\n      {");
        put_text(out, "name", swi_profile_string(profile, frame->name));
        swi_put_string(out, ", ");
        put_text(out, "module",
                 swi_profile_string(profile, profile->modules.at[frame->module].path));
        swi_print(out, ", \"address\": \"0x%llx\"}",
                  (unsigned long long)swi_frame_address(profile, frame));
    }
    swi_put_char(out, ']');
}

static void put_slow_call(struct swi_writer *out, const struct swi_syscall_sums *sums,
                          const struct swi_slow_call *call)
{
    put_text(out, "name", call->name);
    put_count(out, "duration_ns", call->duration_ns, true);
    if (sums->sampled)
        swi_put_string(out, ", \"result\": null");
    else
        swi_print(out, ", \"result\": %lld", (long long)call->result);
    swi_print(out, ", \"pid\": %d, \"tid\": %d, ", call->pid, call->tid);
    put_text(out, "thread", call->comm);
    put_stack(out, &sums->profile, call->stack);
}

static void put_method(struct swi_writer *out, const struct swi_syscall_sums *sums)
{
    char note[sizeof sums->why_sampled + 80];
    put_text(out, "method", sums->sampled ? "sampled" : "tracepoint");
    put_count(out, "lost", sums->lost, true);
    put_count(out, "unfinished", sums->unfinished, !sums->sampled);
    if (!sums->sampled)
        return;
    put_count(out, "period_ns", sums->period_ns, true);
    swi_put_string(out, ",\n  ");
    put_text(out, "note",
             swi_format(note, sizeof note, "the times are sampled and the counts are unknown; %s",
                        sums->why_sampled));
}

void swi_write_sums_json(struct swi_writer *out, const struct swi_syscall_sums *sums)
{
    uint32_t order[SWI_SUMS_MAX_ROWS];
    swi_sums_order(sums, order);
    swi_put_string(out, "{\n  ");
    put_method(out, sums);
    swi_put_string(out, ",\n  \"syscalls\": [");
    for (size_t i = 0; i < sums->rows.count; i++) {
        swi_put_string(out, i ? ",\n    {" : "\n    {");
        put_row(out, &sums->rows.at[order[i]], !sums->sampled);
        swi_put_char(out, '}');
    }
    swi_put_string(out, "],\n  \"slowest\": [");
    for (size_t i = 0; i < sums->slow_count; i++) {
        swi_put_string(out, i ? ",\n    {" : "\n    {");
        put_slow_call(out, sums, &sums->slowest[i]);
        swi_put_char(out, '}');
    }
    swi_put_string(out, "]\n}\n");
}
