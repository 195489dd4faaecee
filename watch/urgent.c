/* Makes a log for a thread that cannot wait long. */
#include "watch/urgent.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/stack.h"
#include "watch/log_text.h"
#include "watch/standstill.h"

#define REPORTER_PATIENCE (3 * SWI_SECOND)

enum { STACK_BYTES = SWI_SYMBOLS_STACK_BYTES + (256 << 10) };

struct workplace {
    char stack[STACK_BYTES];
    void (*work)(struct swi_urgent_log *log, void *context);
    void *context;
    struct swi_urgent_log log;
};

static void run_work(void *argument)
{
    struct workplace *place = argument;
    place->work(&place->log, place->context);
}

bool swi_with_urgent_log(void (*work)(struct swi_urgent_log *log, void *context), void *context)
{
    struct workplace *place = swi_map(sizeof *place, NULL);
    if (!place)
        return false;
    swi_standstill_end();
    place->work = work;
    place->context = context;
    swi_call_on_stack(place, run_work, place->stack + STACK_BYTES);
    swi_unmap(place, sizeof *place);
    return true;
}

static void make(struct swi_urgent_log *log, struct swi_symbolizer *symbolizer)
{
    const struct swi_watch_settings *settings = &swi_watch_settings;
    struct swi_evidence evidence;
    log->error =
        swi_evidence_gather(&evidence, &log->fault, swi_own_crew(), settings->sampler, symbolizer);
    if (log->error == 0)
        log->error = swi_write_log(&log->text, &evidence,
                                   settings->max_log_bytes ? settings->max_log_bytes
                                                           : SWI_LOG_BYTES_DEFAULT);
    swi_format(log->verdict, sizeof log->verdict, "%s", evidence.verdict);
    swi_evidence_deinit(&evidence);
    if (log->error == 0 && log->save)
        log->error =
            swi_log_save(&settings->dir, &log->fault, log->text.at, log->text.count, &log->name);
}

static void make_on_reporter(void *log)
{
    make(log, swi_watch_settings.crew->symbolizer);
}

/* The reporter gets a copy of its own, which it may still be using after we have given up. */
static bool ask_reporter(struct swi_urgent_log *log)
{
    struct swi_crew *crew = swi_crew_to_ask();
    if (!crew)
        return false;
    struct swi_urgent_log *copy = swi_map(sizeof *copy, NULL);
    if (!copy)
        return false;
    *copy = *log;
    int result = swi_mailbox_call(&crew->reporter_box, make_on_reporter, copy,
                                  swi_now() + REPORTER_PATIENCE);
    if (result == 0)
        *log = *copy;
    if (result != -EINPROGRESS)
        swi_unmap(copy, sizeof *copy);
    return result == 0;
}

void swi_make_urgent_log(struct swi_urgent_log *log)
{
    if (ask_reporter(log))
        return;
    struct swi_symbolizer *symbolizer = NULL;
    swi_symbolizer_create(NULL, &symbolizer);
    make(log, symbolizer);
    if (symbolizer)
        swi_symbolizer_destroy(symbolizer);
}
