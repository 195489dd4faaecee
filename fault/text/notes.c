/* The program's notes and breadcrumbs as text. */
#include "fault/analysis/activity.h"
#include "fault/text/log_text.h"

static void put_note(struct swi_writer *out, const struct swi_analysis *analysis, uint32_t key,
                     uint32_t value)
{
    swi_print(out, "  %s: %s\n", swi_analysis_string(analysis, key),
              swi_analysis_string(analysis, value));
}

static void put_own_notes(struct swi_writer *out, const struct swi_analysis *analysis)
{
    const struct swi_fault_record *record = analysis->record;
    if (record->notes.count)
        swi_put_string(out, "\nNotes:\n");
    for (SWI_EACH_ROW(note, &analysis->profile->faults.notes, record->notes))
        put_note(out, analysis, note->key, note->value);
}

static void put_breadcrumbs(struct swi_writer *out, const struct swi_analysis *analysis)
{
    const struct swi_fault_record *record = analysis->record;
    if (record->breadcrumbs.count)
        swi_put_string(out, "\nBreadcrumbs, oldest first:\n");
    for (SWI_EACH_ROW(crumb, &analysis->profile->faults.breadcrumbs, record->breadcrumbs))
        swi_print(out, "  %10.4f s  tid %-7d  %s\n", (double)crumb->time_ns / 1e9, crumb->tid,
                  swi_analysis_string(analysis, crumb->text));
}

/* Those of the record's own thread are among the record's notes, unless it came late. */
static void put_thread_notes(struct swi_writer *out, const struct swi_analysis *analysis)
{
    const struct swi_fault_record *record = analysis->record;
    const struct swi_thread_state *last = NULL;
    for (SWI_EACH_ROW(note, &analysis->profile->faults.thread_notes, record->thread_notes)) {
        const struct swi_thread_state *thread =
            swi_wait_graph_find(&analysis->graph, record->pid, note->tid);
        if (!thread || (note->tid == record->tid && !record->late_ns))
            continue;
        if (thread != last) {
            swi_put_string(out, "\nNotes of ");
            swi_put_thread(out, analysis, thread);
            swi_put_string(out, record->late_ns ? ", after the stall:\n" : ":\n");
        }
        last = thread;
        put_note(out, analysis, note->key, note->value);
    }
}

void swi_write_fault_notes(struct swi_writer *out, const struct swi_analysis *analysis)
{
    put_own_notes(out, analysis);
    put_thread_notes(out, analysis);
    put_breadcrumbs(out, analysis);
}
