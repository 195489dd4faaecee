/* What a text report opens with when a capture's writer did not finish it. */
#include "tools/writers/unfinished.h"

#include "base/sort.h"
#include "fault/analysis/activity.h"
#include "fault/analysis/subject.h"
#include "fault/analysis/wait_kinds.h"
#include "report/capture/capture.h"
#include "report/last_runs.h"
#include "report/text/words.h"

#include <stdlib.h>
#include <string.h>

/* A thread whose samples stop earlier than this before the end has ended by itself. */
#define LAST_MOMENT SWI_SECOND

enum { PROCESSES_SHOWN = 4, GROUPS_SHOWN = 8 };

struct last_state {
    struct swi_last_run run;
    struct swi_wait wait;
    enum swi_suspicion suspicion;
};

struct process {
    const struct swi_profile *profile;
    int pid;
    uint64_t end_ns;
    SWI_VEC(struct last_state) threads; /* those that lived to the end, the most stuck first */
};

static uint64_t length_of(const struct last_state *state)
{
    return state->run.to_ns - state->run.from_ns;
}

static int by_suspicion(const void *left, const void *right, void *context)
{
    const struct last_state *a = left;
    const struct last_state *b = right;
    (void)context;
    if (a->suspicion != b->suspicion)
        return SWI_ORDER(b->suspicion, a->suspicion);
    return length_of(a) != length_of(b) ? SWI_ORDER(length_of(b), length_of(a))
                                        : SWI_ORDER(a->run.thread, b->run.thread);
}

static void find_threads(struct process *process, const struct swi_last_runs *runs)
{
    const struct swi_profile *profile = process->profile;
    for (size_t i = 0; i < runs->list.count; i++)
        if (profile->threads.at[i].pid == process->pid)
            process->end_ns = SWI_MAX(process->end_ns, runs->list.at[i].to_ns);
    for (size_t i = 0; i < runs->list.count; i++) {
        const struct swi_last_run *run = &runs->list.at[i];
        bool lived = profile->threads.at[i].pid == process->pid && run->to_ns &&
                     run->to_ns + LAST_MOMENT >= process->end_ns;
        struct last_state *state = lived ? swi_vec_push(&process->threads) : NULL;
        if (!state)
            continue;
        *state = (struct last_state){*run, .wait.syscall = run->syscall};
        swi_classify_wait(profile, run->stack, &state->wait);
        state->suspicion = swi_was_in_passing(run)
                               ? SWI_LOOKS_IDLE
                               : swi_suspect(profile, run->is_blocked, &state->wait);
    }
    swi_sort(process->threads.at, process->threads.count, sizeof *process->threads.at, by_suspicion,
             NULL);
}

static void put_activity(struct swi_writer *out, const struct swi_profile *profile,
                         const struct last_state *state)
{
    if (state->wait.kind)
        swi_put_resource(out, profile, &state->wait);
    else if (state->run.syscall && state->run.is_blocked)
        swi_print(out, "in %s()", swi_profile_string(profile, state->run.syscall));
    else
        swi_put_string(out, state->run.is_blocked ? "blocked" : "running");
    swi_put_place(out, profile, state->run.is_blocked ? ", called from " : ", last in ",
                  state->run.stack);
}

/* Marks the later threads with the same stack as shown, and returns how many there were. */
static size_t take_alike(struct process *process, const struct last_state *first)
{
    size_t count = 0;
    for (struct last_state *other = process->threads.at;
         other < process->threads.at + process->threads.count; other++)
        if (other > first && other->run.stack == first->run.stack &&
            other->run.is_blocked == first->run.is_blocked) {
            other->run.stack = 0;
            count++;
        }
    return count;
}

static void put_threads(struct swi_writer *out, struct process *process)
{
    const struct swi_profile *profile = process->profile;
    size_t left = process->threads.count;
    for (size_t i = 0, shown = 0; i < process->threads.count && shown < GROUPS_SHOWN; i++) {
        const struct last_state *state = &process->threads.at[i];
        const struct swi_thread *thread = &profile->threads.at[state->run.thread];
        if (!state->run.stack)
            continue;
        size_t alike = take_alike(process, state);
        struct swi_words words;
        swi_print(out, "  for %s%s: %s (tid %d) ", state->run.is_whole ? "" : "at least ",
                  swi_duration_words(&words, (double)length_of(state)),
                  swi_profile_string(profile, thread->name), thread->tid);
        put_activity(out, profile, state);
        if (alike)
            swi_print(out, "; %zu more thread%s had that stack", alike, swi_plural(alike));
        swi_put_char(out, '\n');
        left -= 1 + alike;
        shown++;
    }
    if (left)
        swi_print(out, "  and %zu more thread%s\n", left, swi_plural(left));
}

static void put_process(struct swi_writer *out, const struct swi_profile *profile,
                        const struct swi_last_runs *runs, int pid)
{
    struct process process = {profile, .pid = pid};
    struct swi_words words;
    find_threads(&process, runs);
    if (!process.threads.count)
        return;
    swi_print(out,
              "Process %d left its capture unfinished: it was killed, skipped exit(), or still "
              "runs.\nUp to %s, every sample showed:\n",
              pid, swi_date_words(&words, process.end_ns + (uint64_t)profile->realtime_offset_ns));
    put_threads(out, &process);
    swi_put_char(out, '\n');
    swi_vec_deinit(&process.threads);
}

void swi_write_unfinished(struct swi_writer *out, const struct swi_profile *profile)
{
    struct swi_last_runs runs = {0};
    size_t count = 0;
    for (size_t i = 0; i < profile->notes.count; i++) {
        const struct swi_note *note = &profile->notes.at[i];
        if (strcmp(swi_profile_string(profile, note->key), SWI_UNFINISHED_NOTE) == 0 &&
            count++ < PROCESSES_SHOWN && (runs.list.count || swi_find_last_runs(&runs, profile)))
            put_process(out, profile, &runs,
                        (int)strtol(swi_profile_string(profile, note->value), NULL, 10));
    }
    if (count > PROCESSES_SHOWN)
        swi_print(out, "%zu more processes left an unfinished capture.\n\n",
                  count - PROCESSES_SHOWN);
    swi_vec_deinit(&runs.list);
}
