/* Gathers all that is known of a fault. */
#include "fault/collect.h"

#include "base/arch/stack.h"
#include "base/arch/syscalls.h"
#include "base/clock.h"
#include "base/map.h"
#include "fault/analysis/signature.h"
#include "fault/analysis/verdict.h"
#include "fault/notes.h"
#include "report/naming.h"
#include "report/text/frames.h"
#include "sampler/sampler.h"
#include "table/export.h"

#define COLLECTOR_PATIENCE SWI_SECOND

/* How far back a log looks where no stall sets the window. */
#define RECENT_PAST (5 * SWI_SECOND)

/* Mapped, because the collector may come to it after we have given up. */
struct history_request {
    struct swi_collector *collector;
    const struct swi_sampler *preferred;
    struct swi_profile profile;
};

static void export_history(void *argument)
{
    struct history_request *request = argument;
    struct swi_sampler *best = NULL;
    for (struct swi_sampler *sampler = request->collector->samplers; sampler;
         sampler = sampler->next)
        if (!best || sampler == request->preferred ||
            (best != request->preferred && !sampler->stopped_ns && !sampler->config.tid_count))
            best = sampler;
    if (best)
        swi_sampler_export(best, &request->profile, 0, SWI_NEVER);
}

static bool fetch_history(struct swi_profile *profile, struct swi_runtime_threads *threads,
                          const struct swi_sampler *preferred)
{
    if (!threads || swi_mailbox_is_mine(&threads->collector_box))
        return false;
    struct history_request *request = swi_map(sizeof *request, NULL);
    if (!request)
        return false;
    *request = (struct history_request){.collector = &threads->collector, .preferred = preferred};
    int result = swi_profile_init(&request->profile);
    if (result == 0)
        result = swi_mailbox_call(&threads->collector_box, export_history, request,
                                  swi_now() + COLLECTOR_PATIENCE);
    if (result == -EINPROGRESS)
        return false;
    bool got = result == 0 && !request->profile.out_of_memory;
    if (got)
        *profile = request->profile;
    else
        swi_profile_deinit(&request->profile);
    swi_unmap(request, sizeof *request);
    return got;
}

/* Whether the stack goes on from the faulting instruction into a handler. */
static bool is_aftermath(const struct swi_profile *profile, uint32_t stack, uint64_t fault_pc)
{
    const uint64_t switch_bytes = 32;
    for (bool leaf = true; stack; stack = profile->stacks.at[stack].caller, leaf = false) {
        const struct swi_frame *frame = &profile->frames.at[profile->stacks.at[stack].frame];
        if ((!leaf && frame->pc == fault_pc && !(frame->flags & SWI_FRAME_RETURN)) ||
            frame->pc - (uintptr_t)swi_call_on_stack < switch_bytes)
            return true;
    }
    return false;
}

/* The sampler goes on after a crash, and dates a wait back to before it was seen. */
static void drop_aftermath(struct swi_profile *profile, const struct swi_fault_event *fault)
{
    size_t kept = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct swi_sample *sample = &profile->samples.at[i];
        if (profile->threads.at[sample->thread].tid != fault->tid ||
            !is_aftermath(profile, sample->stack, fault->regs.value[SWI_REG_PC]))
            profile->samples.at[kept++] = *sample;
    }
    profile->samples.count = kept;
}

/* So that `report` shows the stacks of the moment, at least, and always that of a crash. */
static void sample_scene(struct swi_evidence *evidence)
{
    struct swi_profile *profile = &evidence->profile;
    const struct swi_fault_event *fault = evidence->fault;
    bool has_history = profile->samples.count != 0;
    uint32_t event =
        has_history ? profile->samples.at[0].event : swi_profile_add_event(profile, "snapshot", 0);
    for (size_t i = 0; i < evidence->scene.actors.count; i++) {
        const struct swi_actor *actor = &evidence->scene.actors.at[i];
        const char *call = swi_syscall_name(actor->call.number);
        if (!actor->stack || (has_history && !(fault->regs.known && actor->tid == fault->tid)))
            continue;
        swi_profile_add_sample(
            profile,
            &(struct swi_sample){.time_ns = fault->at_ns,
                                 .count = 1,
                                 .thread = actor->thread,
                                 .stack = actor->stack,
                                 .syscall = call ? swi_profile_add_string(profile, call) : 0,
                                 .event = event,
                                 .cpu = -1,
                                 .state = actor->blocked ? SWI_STATE_BLOCKED : SWI_STATE_CPU});
    }
}

/* A dump is about the first deadlock if there is one, else about the main thread. */
static int choose_subject(const struct swi_evidence *evidence)
{
    const struct swi_scene *scene = &evidence->scene;
    for (size_t i = 0; !evidence->fault->tid && i < scene->actors.count; i++) {
        int cycle = swi_scene_cycle(scene, scene->actors.at[i].tid);
        if (cycle)
            return cycle;
    }
    if (evidence->fault->tid || !scene->actors.count)
        return evidence->fault->tid;
    int main_tid = evidence->profile.threads.at[scene->actors.at[0].thread].pid;
    return swi_scene_find(scene, main_tid) ? main_tid : scene->actors.at[0].tid;
}

static void conclude(struct swi_evidence *evidence)
{
    const struct swi_fault_event *fault = evidence->fault;
    int tid = choose_subject(evidence);
    evidence->subject = swi_scene_find(&evidence->scene, tid);
    evidence->cycle = swi_scene_cycle(&evidence->scene, tid);
    evidence->window = (struct swi_filter){
        .thread = evidence->subject ? evidence->subject->thread : 0,
        .tid = tid,
        .from_ns =
            fault->since_ns ? fault->since_ns : swi_sub_saturating(fault->at_ns, RECENT_PAST),
        .to_ns = fault->at_ns};

    struct swi_writer out = swi_writer_to_buffer(evidence->verdict, sizeof evidence->verdict);
    swi_put_verdict(&out, evidence);
    out = swi_writer_to_buffer(evidence->signature, sizeof evidence->signature);
    swi_put_signature(&out, evidence);
    swi_profile_add_note(&evidence->profile, "verdict", evidence->verdict);
    swi_profile_add_note(&evidence->profile, "signature", evidence->signature);
}

int swi_evidence_gather(struct swi_evidence *evidence, const struct swi_fault_event *fault,
                        struct swi_runtime_threads *threads, const struct swi_sampler *preferred,
                        struct swi_symbolizer *symbolizer)
{
    *evidence = (struct swi_evidence){.fault = fault};
    struct swi_profile *profile = &evidence->profile;
    if (!fetch_history(profile, threads, preferred)) {
        if (swi_profile_init(profile) < 0)
            return -ENOMEM;
        swi_profile_add_note(
            profile, "warning",
            "there is no history: sampling had not begun, or its thread was stuck");
    }
    swi_export_process(profile);
    profile->realtime_offset_ns = swi_realtime_offset();
    swi_notes_export(profile);
    if (fault->regs.known)
        drop_aftermath(profile, fault);
    swi_scene_take(&evidence->scene, profile, fault, symbolizer);
    sample_scene(evidence);
    if (symbolizer)
        swi_name_frames(profile, symbolizer, &swi_own_memory);
    conclude(evidence);
    return 0;
}

void swi_evidence_deinit(struct swi_evidence *evidence)
{
    swi_profile_deinit(&evidence->profile);
    swi_vec_deinit(&evidence->scene.actors);
}

static bool starts_with_any(const char *name, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

/* A static program has libc inside it, where only names tell it apart. */
static bool is_runtime_function(const char *name)
{
    static const char *const prefixes[] = {"__",       "_IO_", "_int_",
                                           "pthread_", "sem_", "libc_start_main"};
    return starts_with_any(name, prefixes, SWI_COUNT_OF(prefixes));
}

bool swi_is_programs_frame(const struct swi_profile *profile, uint32_t frame)
{
    static const char *const libraries[] = {"libc.so", "libc-",     "libpthread",   "ld-",
                                            "libm.so", "libstdc++", "libc++",       "libgcc_s",
                                            "[vdso]",  "libasan",   "libstackwatch"};
    uint32_t module = profile->frames.at[frame].module;
    return module &&
           !starts_with_any(swi_module_name(profile, module), libraries, SWI_COUNT_OF(libraries)) &&
           !is_runtime_function(swi_profile_string(profile, profile->frames.at[frame].name));
}

uint32_t swi_programs_part(const struct swi_profile *profile, uint32_t stack)
{
    for (uint32_t part = stack; part; part = profile->stacks.at[part].caller)
        if (swi_is_programs_frame(profile, profile->stacks.at[part].frame))
            return part;
    return stack;
}
