/* Joins the collector's history to a fresh record of a fault. */
#include "monitor/fault_report.h"

#include "base/clock.h"
#include "base/map.h"
#include "fault/collect.h"
#include "monitor/settings.h"
#include "monitor/state.h"
#include "sampler/sampler.h"

#define COLLECTOR_PATIENCE SWI_SECOND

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
        swi_sampler_export(best, &request->profile, 0, SWI_NEVER, SWI_EXPORT_FOR_LOG);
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

static void warn_of_dropped_news(struct swi_profile *profile)
{
    char text[128];
    uint64_t dropped = swi_dropped_news();
    if (dropped)
        swi_profile_add_note(profile, "warning",
                             swi_format(text, sizeof text,
                                        "events dropped for lack of room, with no callback: %lu",
                                        (unsigned long)dropped));
}

int swi_fault_report_init(struct swi_fault_report *report, const struct swi_fault_event *fault,
                          struct swi_symbolizer *symbolizer)
{
    *report = (struct swi_fault_report){0};
    struct swi_profile *profile = &report->profile;
    if (!fetch_history(profile, swi_own_runtime_threads(), swi_monitor_settings.sampler)) {
        if (swi_profile_init(profile) < 0)
            return -ENOMEM;
        swi_profile_add_note(
            profile, "warning",
            "there is no history: sampling had not begun, or its thread was stuck");
    }
    warn_of_dropped_news(profile);
    const struct swi_fault_record *record = swi_collect_fault(profile, fault, symbolizer);
    if (!record)
        return -ENOMEM;
    swi_analyse(&report->analysis, profile, record);
    /* A reader that knows no fault records shows these. */
    swi_profile_add_note(profile, "verdict", report->analysis.verdict);
    swi_profile_add_note(profile, "signature", report->analysis.signature);
    return 0;
}

void swi_fault_report_deinit(struct swi_fault_report *report)
{
    swi_analysis_deinit(&report->analysis);
    swi_profile_deinit(&report->profile);
}
