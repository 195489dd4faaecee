/* Words for what took a stall's time. */
#include "fault/analysis/share_words.h"

#include "fault/analysis/activity.h"
#include "fault/analysis/signature_frames.h"
#include "report/text/short_name.h"
#include "report/text/text.h"
#include "report/text/words.h"

static void put_percent(struct swi_writer *out, uint64_t count, uint64_t total)
{
    struct swi_words words;
    swi_print(out, "%s ", swi_share_words(&words, count, total));
}

static void put_callees(struct swi_writer *out, const struct swi_profile *profile,
                        const struct swi_activity *work, uint64_t total)
{
    for (size_t i = 0; i < SWI_COUNT_OF(work->callees); i++) {
        swi_put_string(out, i ? ", " : " (");
        put_percent(out, work->callees[i].count, total);
        swi_put_string(out, "in ");
        swi_put_short_label(out, profile, work->callees[i].frame);
    }
    swi_put_string(out, ")");
}

static void put_work(struct swi_writer *out, const struct swi_profile *profile,
                     const struct swi_activity *work, uint64_t total)
{
    bool is_starved = work->runnable * 2 > work->count;
    uint64_t lesser = is_starved ? work->count - work->runnable : work->runnable;
    put_percent(out, work->count - lesser, total);
    swi_put_string(out, swi_state_words(is_starved ? SWI_STATE_RUNNABLE : SWI_STATE_CPU));
    if (lesser * 10 >= total || (lesser && (work->count - lesser) * 2 <= total)) {
        swi_put_string(out, " and ");
        put_percent(out, lesser, total);
        swi_put_string(out, swi_state_words(is_starved ? SWI_STATE_CPU : SWI_STATE_RUNNABLE));
    }
    swi_put_place(out, profile, work->partly_seen ? ", seen in " : ", in ", work->stack);
    if (work->callees[0].count)
        put_callees(out, profile, work, total);
}

static void put_wait(struct swi_writer *out, const struct swi_profile *profile,
                     const struct swi_activity *activity, uint64_t total)
{
    const struct swi_wait wait = swi_wait_of_activity(profile, activity);
    put_percent(out, activity->count, total);
    swi_put_string(out, wait.kind ? "" : wait.syscall ? "blocked " : "blocked");
    if (wait.kind || wait.syscall)
        swi_put_resource(out, profile, &wait);
    if (!wait.kind && !wait.address && activity->object)
        swi_print(out, " on fd %lu", (unsigned long)(activity->object - 1));
    swi_put_string(out, activity->many_objects ? " (several in turn)" : "");
    if (activity->by_callers) {
        swi_put_string(out, ",");
        swi_put_signature_frames(out, profile, activity->stack);
        return;
    }
    swi_put_place(out, profile,
                  activity->many_places ? ", called from several functions, such as "
                  : wait.syscall        ? ", called from "
                                        : ", in ",
                  activity->stack);
}

static void put_activity(struct swi_writer *out, const struct swi_profile *profile,
                         const struct swi_activity *activity, uint64_t total)
{
    (activity->is_wait ? put_wait : put_work)(out, profile, activity, total);
}

void swi_put_main_share(struct swi_writer *out, const struct swi_profile *profile,
                        const struct swi_main_share *share)
{
    swi_put_string(out, share->second.count ? "no one thing took most of it: " : "");
    put_activity(out, profile, &share->first, share->total);
    if (share->second.count) {
        swi_put_string(out, "; ");
        put_activity(out, profile, &share->second, share->total);
    }
}
