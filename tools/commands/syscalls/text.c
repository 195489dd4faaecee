/* The sums of system calls as a table, and the slowest with their stacks. */
#include "report/text/text.h"
#include "tools/commands/syscalls/sums.h"

struct duration {
    char text[32];
};

static struct duration duration(uint64_t ns)
{
    static const struct {
        uint64_t ns;
        const char *name;
    } units[] = {{SWI_SECOND, "s "}, {SWI_MS, "ms"}, {SWI_US, "us"}};
    size_t unit = 0;
    while (unit + 1 < SWI_COUNT_OF(units) && ns < units[unit].ns)
        unit++;
    struct duration result;
    swi_format(result.text, sizeof result.text, "%.2f %s", (double)ns / (double)units[unit].ns,
               units[unit].name);
    return result;
}

static void put_row(struct swi_writer *out, const struct swi_syscall_row *row, bool sampled)
{
    if (sampled)
        swi_print(out, "%-24s %11s\n", row->name, duration(row->total_ns).text);
    else
        swi_print(out, "%-24s %10llu %8llu %11s %11s %11s %11s\n", row->name,
                  (unsigned long long)row->calls, (unsigned long long)row->errors,
                  duration(row->total_ns).text, duration(row->total_ns / row->calls).text,
                  duration(swi_row_percentile(row, 99)).text, duration(row->longest_ns).text);
}

static void put_heading(struct swi_writer *out, const struct swi_syscall_sums *sums)
{
    if (!sums->sampled) {
        swi_print(out, "%-24s %10s %8s %11s %11s %11s %11s\n", "syscall", "calls", "errors",
                  "total", "mean", "p99", "longest");
        return;
    }
    swi_put_string(out, "The times are sampled, and the counts of calls and errors are unknown.\n");
    if (sums->period_ns)
        swi_print(out, "Only time spent blocked is seen, by a look every %s.\n",
                  duration(sums->period_ns).text);
    else
        swi_put_string(out, "The program left no samples.\n");
    swi_print(out, "Why not traced: %s.\n\n%-24s %11s\n", sums->why_sampled, "syscall", "blocked");
}

static void put_table(struct swi_writer *out, const struct swi_syscall_sums *sums)
{
    uint32_t order[SWI_SUMS_MAX_ROWS];
    unsigned long long calls = 0;
    unsigned long long errors = 0;
    uint64_t total_ns = 0;
    swi_sums_order(sums, order);
    for (size_t i = 0; i < sums->rows.count; i++) {
        const struct swi_syscall_row *row = &sums->rows.at[order[i]];
        put_row(out, row, sums->sampled);
        calls += row->calls;
        errors += row->errors;
        total_ns += row->total_ns;
    }
    if (sums->sampled)
        swi_print(out, "%-24s %11s\n", "total", duration(total_ns).text);
    else
        swi_print(out, "%-24s %10llu %8llu %11s\n", "total", calls, errors,
                  duration(total_ns).text);
}

static void put_losses(struct swi_writer *out, const struct swi_syscall_sums *sums)
{
    unsigned long long lost = sums->lost;
    if (!sums->sampled)
        swi_print(out, "\nCalls lost: %llu%s. Calls that did not return, such as exit: %llu.\n",
                  lost, lost ? ", so the table falls short; trace fewer with -e" : "",
                  (unsigned long long)sums->unfinished);
    else if (lost)
        swi_print(out, "\nBlocked in a call that no sample caught: %s.\n",
                  duration(lost * sums->period_ns).text);
}

static void put_slow_call(struct swi_writer *out, const struct swi_syscall_sums *sums,
                          const struct swi_slow_call *call)
{
    swi_print(out, "\n%11s  %s", duration(call->duration_ns).text, call->name);
    if (!sums->sampled)
        swi_print(out, " = %lld", (long long)call->result);
    swi_print(out, "  in thread %d (%s) of process %d\n", call->tid, call->comm, call->pid);
    if (call->stack)
        swi_put_folded_stack(out, &sums->profile, call->stack, "    ", 0);
    else
        swi_put_string(out, "    no stack was taken\n");
}

void swi_write_sums_text(struct swi_writer *out, const struct swi_syscall_sums *sums)
{
    put_heading(out, sums);
    put_table(out, sums);
    put_losses(out, sums);
    if (sums->slow_count)
        swi_put_string(out, sums->sampled ? "\nMost time blocked, by thread and stack:\n"
                                          : "\nSlowest calls:\n");
    for (size_t i = 0; i < sums->slow_count; i++)
        put_slow_call(out, sums, &sums->slowest[i]);
}
