/* What verdicts and signatures say of Python code. */
#include "fault/analysis/python.h"

#include "fault/analysis/activity.h"
#include "fault/analysis/program_frames.h"
#include "report/text/frames.h"
#include "table/script_frames.h"

#include <string.h>

enum { SIGNATURE_FUNCTIONS = 3, WAITERS_SHOWN = 3 };

/* The script that pip writes for an installed command only calls into its package. */
static bool is_launcher(const char *path, const char *function)
{
    const char *name = swi_base_name(path);
    size_t folder = (size_t)(name - path);
    return strcmp(function, "<module>") == 0 && !strchr(name, '.') && folder >= strlen("bin/") &&
           swi_starts_with(name - strlen("bin/"), "bin/");
}

enum swi_script_origin swi_script_origin_of(const struct swi_profile *profile, uint32_t frame)
{
    const struct swi_frame *details = &profile->frames.at[frame];
    const char *path = swi_profile_string(profile, details->file);
    if (!swi_frame_is_script(details))
        return SWI_ORIGIN_NONE;
    if (strstr(path, "/site-packages/") || strstr(path, "/dist-packages/") ||
        is_launcher(path, swi_profile_string(profile, details->name)))
        return SWI_ORIGIN_PACKAGE;
    bool is_standard = swi_starts_with(path, "<frozen ") || strstr(path, "/lib/python3") ||
                       strstr(path, "/lib64/python3");
    return is_standard ? SWI_ORIGIN_STANDARD_LIBRARY : SWI_ORIGIN_PROGRAM;
}

static enum swi_script_origin origin_at(const struct swi_profile *profile, uint32_t stack)
{
    return swi_script_origin_of(profile, profile->stacks.at[stack].frame);
}

uint32_t swi_script_part(const struct swi_profile *profile, uint32_t stack)
{
    enum swi_script_origin best = SWI_ORIGIN_NONE;
    uint32_t part = 0;
    for (; stack && best != SWI_ORIGIN_PROGRAM; stack = profile->stacks.at[stack].caller) {
        enum swi_script_origin origin = origin_at(profile, stack);
        if (origin > best) {
            best = origin;
            part = stack;
        }
    }
    return part;
}

/* ctypes and cffi call any function through libffi, so the function says more than they do. */
static bool is_foreign_call(const struct swi_profile *profile, uint32_t stack)
{
    const char *module = swi_module_name(profile, swi_leaf_frame(profile, stack)->module);
    return swi_starts_with(module, "libffi");
}

uint32_t swi_native_crash_part(const struct swi_profile *profile, uint32_t stack)
{
    uint32_t callee = 0;
    uint32_t interpreters = 0;
    for (; stack && !origin_at(profile, stack); stack = profile->stacks.at[stack].caller) {
        if (callee && is_foreign_call(profile, stack))
            return callee;
        if (swi_leaf_frame(profile, stack)->flags & SWI_FRAME_VM)
            interpreters = interpreters ? interpreters : stack;
        else if (swi_owner_of(profile, stack) != SWI_OWNER_RUNTIME)
            return stack;
        callee = swi_leaf_frame(profile, stack)->module ? stack : callee;
    }
    return interpreters ? interpreters : callee;
}

void swi_put_script_signature(struct swi_writer *out, const struct swi_profile *profile,
                              uint32_t part)
{
    const struct swi_frame *listed[SIGNATURE_FUNCTIONS];
    enum swi_script_origin origin = origin_at(profile, part);
    for (size_t count = 0; part && count < SIGNATURE_FUNCTIONS;
         part = profile->stacks.at[part].caller) {
        const struct swi_frame *frame = swi_leaf_frame(profile, part);
        bool is_new = origin_at(profile, part) == origin;
        /* An installed program lies among its libraries, so one function stands for each file. */
        for (size_t i = 0; i < count; i++)
            is_new &= listed[i]->file != frame->file ||
                      (listed[i]->name != frame->name && origin != SWI_ORIGIN_PACKAGE);
        if (!is_new)
            continue;
        swi_print(out, "%s%s (%s)", count ? " < " : "", swi_profile_string(profile, frame->name),
                  swi_base_name(swi_profile_string(profile, frame->file)));
        listed[count++] = frame;
    }
}

void swi_put_script_waiter(struct swi_writer *out, const struct swi_profile *profile,
                           const struct swi_thread_state *thread)
{
    const struct swi_wait *wait = &thread->wait;
    if (!wait->holders.count || wait->kind == SWI_WAIT_GIL ||
        !swi_script_part(profile, thread->stack))
        return;
    swi_put_place(out, profile, "in ", thread->stack);
    swi_put_string(out, ", ");
}

void swi_put_python_lock_waiters(struct swi_writer *out, const struct swi_analysis *analysis)
{
    const struct swi_chain *chain = &analysis->chain;
    const struct swi_thread_state *last = chain->count ? chain->at[chain->count - 1] : NULL;
    size_t count = 0;
    if (!last || last->wait.kind != SWI_WAIT_PYTHON_LOCK)
        return;
    for (SWI_EACH_ROW(thread, &analysis->profile->faults.threads, analysis->record->threads)) {
        if (!swi_is_python_lock(&thread->wait) || thread->pid != last->pid ||
            thread->wait.address == last->wait.address || swi_chain_has(chain, thread) ||
            count++ >= WAITERS_SHOWN)
            continue;
        swi_put_string(out, "; ");
        swi_put_thread(out, analysis, thread);
        swi_put_string(out, " is ");
        swi_put_resource(out, analysis->profile, &thread->wait);
        swi_put_place(out, analysis->profile, ", called from ", thread->stack);
    }
    if (count > WAITERS_SHOWN)
        swi_print(out, "; other threads that wait for such locks: %zu", count - WAITERS_SHOWN);
}

void swi_put_gil_waiters(struct swi_writer *out, const struct swi_analysis *analysis)
{
    const struct swi_thread_state *subject = analysis->subject;
    size_t count = 0;
    if (!subject || analysis->cycle || analysis->record->kind != SWI_FAULT_DUMP)
        return;
    for (SWI_EACH_ROW(thread, &analysis->profile->faults.threads, analysis->record->threads))
        count += thread->wait.kind == SWI_WAIT_GIL &&
                 swi_wait_graph_next(&analysis->graph, thread) == subject;
    if (!count)
        return;
    swi_put_string(out, "; ");
    swi_put_thread(out, analysis, subject);
    swi_print(out, " holds the GIL, for which %zu thread%s", count,
              count > 1 ? "s wait" : " waits");
}
