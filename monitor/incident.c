/* The way of a hang, a deadlock or a dump, from notice to log to callback. */
#include "monitor/incident.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/reserve.h"
#include "fault/analysis/false_alarms.h"
#include "fault/text/log_text.h"
#include "monitor/crash/handler.h"
#include "monitor/fault_report.h"
#include "monitor/state.h"
#include "monitor/watches.h"
#include "report/text/words.h"

/* A stuck callback must not hold up an abort, or pile up work. */
#define CALLBACK_PATIENCE SWI_SECOND

/* A look that leads to no new log does not count against the rate limit, up to one this often. */
#define FREE_LOOK_INTERVAL (100 * SWI_MS)

enum {
    CALLBACKS_WAITING_MAX = 4 * SWI_WATCHES_MAX,
    UNDER_WAY_MAX = CALLBACKS_WAITING_MAX + 2 * SWI_WATCHES_MAX, /* the rest are still logged */
    TEXTS_WAITING_MAX = 16,
};

struct swi_open_incident {
    struct swi_open_incident *next; /* in a queue */
    struct swi_incident incident;
    unsigned generation;
    struct swi_log_name name;
    bool is_shared; /* that log is of another stall with the same cause */
    struct swi_holder cause;
    bool logs_crashes; /* a copy for the courier, since a stop changes that setting */
    int error;
    struct swi_bytes text; /* kept only for stderr */
    char verdict[SWI_VERDICT_BYTES];
};

/* Returns them oldest first. Acquire, and release in enqueue(): this hands the incidents over. */
static struct swi_open_incident *take_all(struct swi_incident_queue *queue)
{
    struct swi_open_incident *oldest = NULL;
    struct swi_open_incident *rest = __atomic_exchange_n(&queue->newest, NULL, __ATOMIC_ACQUIRE);
    while (rest) {
        struct swi_open_incident *item = rest;
        rest = item->next;
        item->next = oldest;
        oldest = item;
    }
    return oldest;
}

static void drain(struct swi_incident_queue *queue, swi_job *each)
{
    for (struct swi_open_incident *next = take_all(queue); next;) {
        struct swi_open_incident *item = next;
        next = item->next;
        each(item);
    }
}

/* False if the incident is still the caller's. A queue that is not empty has its job already. */
static bool enqueue(struct swi_incident_queue *queue, struct swi_mailbox *box, swi_job *job,
                    struct swi_open_incident *item)
{
    struct swi_open_incident *before = __atomic_load_n(&queue->newest, __ATOMIC_RELAXED);
    do
        item->next = before;
    while (!__atomic_compare_exchange_n(&queue->newest, &before, item, false, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED));
    return before || swi_mailbox_post(box, job, queue) || !take_all(queue);
}

static bool is_current(const struct swi_open_incident *item)
{
    return item->generation == __atomic_load_n(&swi_monitor.incidents.generation, __ATOMIC_RELAXED);
}

static void close_incident(struct swi_open_incident *item)
{
    swi_vec_deinit(&item->text);
    swi_unmap(item, sizeof *item);
    __atomic_fetch_sub(&swi_monitor.incidents.under_way, 1, __ATOMIC_RELAXED);
    swi_futex_wake(&swi_monitor.incidents.under_way);
}

static void deliver(void *argument)
{
    struct swi_open_incident *item = argument;
    const struct swi_monitor_settings *settings = &swi_monitor_settings;
    enum swi_news_kind kind = item->incident.kind;
    bool is_of_signal = kind == SWI_NEWS_DUMP && !item->incident.dump_request;
    bool is_new_fault = kind == SWI_NEWS_HANG || kind == SWI_NEWS_DEADLOCK || is_of_signal;
    if (is_current(item) && (item->error || (settings->announce && is_new_fault &&
                                             item->name.text[0] && !item->is_shared)))
        swi_log_to_stderr(&settings->dir, &item->name, item->error, item->verdict, &item->text);
    if (is_current(item) && settings->tell && !is_of_signal) {
        char path[SWI_LOG_DIR_BYTES + SWI_LOG_NAME_BYTES];
        swi_log_path(path, sizeof path, &settings->dir, &item->name);
        if (item->logs_crashes)
            swi_crash_catch_own_faults(NULL);
        settings->tell(&(struct swi_news){kind, &item->incident.fault, item->verdict, path,
                                          swi_dropped_news()});
    }
    close_incident(item);
}

static void count_waiting(const struct swi_open_incident *item, int change)
{
    __atomic_fetch_add(&swi_monitor.incidents.callbacks_waiting, (uint32_t)change,
                       __ATOMIC_RELAXED);
    if (item->text.at)
        __atomic_fetch_add(&swi_monitor.incidents.texts_waiting, (uint32_t)change,
                           __ATOMIC_RELAXED);
}

static void deliver_waiting(void *item)
{
    count_waiting(item, -1);
    deliver(item);
}

static void deliver_all(void *queue)
{
    drain(queue, deliver_waiting);
}

static void send_to_courier(struct swi_open_incident *item)
{
    bool has_room = __atomic_load_n(&swi_monitor.incidents.callbacks_waiting, __ATOMIC_RELAXED) <
                        CALLBACKS_WAITING_MAX &&
                    (!item->text.at || __atomic_load_n(&swi_monitor.incidents.texts_waiting,
                                                       __ATOMIC_RELAXED) < TEXTS_WAITING_MAX);
    count_waiting(item, 1);
    if (has_room && enqueue(&swi_monitor.incidents.to_courier,
                            &swi_monitor_settings.threads->courier_box, deliver_all, item))
        return;
    count_waiting(item, -1);
    swi_count_dropped_news();
    close_incident(item);
}

/* A deadlock may be noticed twice: by its cycle, and by the deadline of a thread in it. */
static bool cycle_was_logged(const struct swi_analysis *analysis)
{
    uint64_t hash = swi_wait_graph_cycle_id(&analysis->graph, analysis->cycle);
    for (size_t i = 0; i < SWI_COUNT_OF(swi_monitor.incidents.logged.cycles); i++)
        if (swi_monitor.incidents.logged.cycles[i] == hash)
            return true;
    swi_monitor.incidents.logged.cycles[swi_monitor.incidents.logged.next_cycle++ %
                                        SWI_COUNT_OF(swi_monitor.incidents.logged.cycles)] = hash;
    return false;
}

static void save(struct swi_open_incident *item, const struct swi_analysis *analysis)
{
    const struct swi_monitor_settings *settings = &swi_monitor_settings;
    /* Follow-ups get the last eighth. */
    size_t room = settings->max_log_bytes - settings->max_log_bytes / 8;
    item->error = swi_write_log(&item->text, analysis, room);
    if (!item->error)
        item->error = swi_log_save(&settings->dir, &item->incident.fault, item->text.at,
                                   item->text.count, &item->name);
    if (!item->error)
        swi_vec_deinit(&item->text);
}

static void follow_up(struct swi_open_incident *item, const struct swi_analysis *analysis)
{
    struct swi_bytes text = {0};
    swi_write_follow_up(&text, analysis, swi_monitor_settings.max_log_bytes / 64);
    swi_log_append(&swi_monitor_settings.dir, &item->name, &text,
                   swi_monitor_settings.max_log_bytes);
    swi_vec_deinit(&text);
}

/* The collector's looks may have been stale, and it cannot tell all kinds of idleness. */
static bool is_confirmed(const struct swi_incident *incident, const struct swi_analysis *analysis)
{
    if (incident->kind == SWI_NEWS_DEADLOCK)
        return analysis->cycle;
    if (incident->kind != SWI_NEWS_HANG)
        return true;
    if (incident->is_lock_wait)
        return swi_is_lock_hang(analysis);
    return !incident->loop.fd || !(swi_idles_unseen(analysis) || swi_is_in_next_loop(analysis));
}

static void save_or_share(struct swi_open_incident *item, const struct swi_analysis *analysis)
{
    const struct swi_chain *chain = &analysis->chain;
    const struct swi_stall_log *same = NULL;
    if (item->incident.kind == SWI_NEWS_HANG && !analysis->record->late_ns && chain->count) {
        item->cause = (struct swi_holder){.pid = chain->at[chain->count - 1]->pid,
                                          .tid = chain->at[chain->count - 1]->tid};
        same = swi_stall_logs_find_cause(&swi_monitor.stall_logs, analysis,
                                         item->incident.is_lock_wait);
    }
    item->is_shared = same != NULL;
    if (same)
        item->name = same->name;
    else
        save(item, analysis);
}

/* Returns whether the program is to be told. */
static bool investigate(struct swi_open_incident *item, bool may_log)
{
    const struct swi_monitor_settings *settings = &swi_monitor_settings;
    enum swi_news_kind kind = item->incident.kind;
    struct swi_fault_report report;
    const struct swi_analysis *analysis = &report.analysis;
    bool gathered =
        swi_fault_report_init(&report, &item->incident.fault, settings->threads->symbolizer) == 0;
    memcpy(item->verdict, analysis->verdict, sizeof item->verdict);
    bool first_news = kind == SWI_NEWS_HANG || kind == SWI_NEWS_DEADLOCK;
    bool repeat = first_news && analysis->cycle && cycle_was_logged(analysis);
    bool real = is_confirmed(&item->incident, analysis) &&
                !(repeat && (kind == SWI_NEWS_DEADLOCK || item->incident.is_lock_wait));
    if (!gathered)
        item->error = -ENOMEM;
    else if (item->name.text[0])
        follow_up(item, analysis);
    else if (may_log && real && !repeat)
        save_or_share(item, analysis);
    swi_fault_report_deinit(&report);
    return real;
}

static bool take_turn_to_log(struct swi_fault_event *fault)
{
    if (!swi_rate_limit_take(&swi_monitor.incidents.logged.limit, fault->at_ns,
                             swi_monitor_settings.log_interval_ns)) {
        swi_monitor.incidents.logged.held_back++;
        return false;
    }
    fault->logs_held_back = swi_monitor.incidents.logged.held_back;
    swi_monitor.incidents.logged.held_back = 0;
    return true;
}

static void answer(const struct swi_open_incident *item)
{
    struct swi_dump_request_page *page = item->incident.dump_request;
    page->error = item->error;
    swi_log_path(page->path, sizeof page->path, &swi_monitor_settings.dir, &item->name);
    if (item->error)
        memcpy(page->path, swi_monitor_settings.dir.path, sizeof swi_monitor_settings.dir.path);
    __atomic_store_n(&page->answered, item->incident.ticket, __ATOMIC_RELEASE);
}

/* A stall may end before we get to it, as when a fork holds up all our threads. */
static void note_lateness(struct swi_incident *incident)
{
    struct swi_fault_event *fault = &incident->fault;
    uint64_t ended_ns =
        incident->was_missed ? fault->at_ns : swi_overrun_end(incident->stall, incident->work);
    if (!ended_ns)
        return;
    fault->length_ns += swi_sub_saturating(ended_ns, fault->at_ns);
    fault->at_ns = ended_ns;
    fault->late_ns = swi_now() - ended_ns;
}

static bool begin_stall(struct swi_open_incident *item)
{
    struct swi_incident *incident = &item->incident;
    struct swi_stall_log log = {incident->stall, incident->fault.since_ns,
                                .is_false_alarm = swi_loop_has_ended(incident->loop)};
    const struct swi_rate_limit limit = swi_monitor.incidents.logged.limit;
    note_lateness(incident);
    /* A stall that the rate limit holds back must cost little, so it is not looked into. */
    if (!log.is_false_alarm && !take_turn_to_log(&incident->fault))
        return !incident->is_lock_wait;
    log.is_false_alarm = log.is_false_alarm || !investigate(item, true);
    if ((log.is_false_alarm || item->is_shared) &&
        swi_rate_limit_take(&swi_monitor.incidents.logged.free_looks, swi_now(),
                            FREE_LOOK_INTERVAL)) {
        swi_monitor.incidents.logged.limit = limit;
        swi_monitor.incidents.logged.held_back += incident->fault.logs_held_back;
    }
    log.name = item->name;
    log.is_shared = item->is_shared;
    log.is_lock_wait = incident->is_lock_wait;
    log.cause = item->cause;
    /* The program has heard of that cause, and has not asked about this thread. */
    log.is_false_alarm |= log.is_shared && log.is_lock_wait;
    swi_stall_logs_add(&swi_monitor.stall_logs, &log);
    return !log.is_false_alarm;
}

static bool follow_stall(struct swi_open_incident *item)
{
    struct swi_incident *incident = &item->incident;
    struct swi_stall_log *entry =
        swi_stall_logs_find(&swi_monitor.stall_logs, incident->stall, incident->fault.since_ns);
    if (!entry)
        return !incident->is_lock_wait;
    const struct swi_stall_log log = *entry;
    if (incident->kind == SWI_NEWS_RECOVERED)
        *entry = (struct swi_stall_log){0};
    else
        note_lateness(incident);
    item->name = log.name;
    if (log.name.text[0] && !log.is_shared)
        investigate(item, false);
    return !log.is_false_alarm;
}

static bool handle_stall(struct swi_open_incident *item)
{
    const struct swi_fault_event *fault = &item->incident.fault;
    bool has_ended = item->incident.kind == SWI_NEWS_RECOVERED;
    bool tell = item->incident.kind == SWI_NEWS_HANG ? begin_stall(item) : follow_stall(item);
    struct swi_words length;
    if (has_ended || !item->verdict[0])
        swi_format(item->verdict, sizeof item->verdict, "%s %s %s", fault->label,
                   has_ended ? "recovered after" : "stalled",
                   swi_duration_words(&length, (double)fault->length_ns));
    return tell;
}

static void handle(void *argument)
{
    struct swi_open_incident *item = argument;
    const struct swi_monitor_settings *settings = &swi_monitor_settings;
    enum swi_news_kind kind = item->incident.kind;
    int tid = item->incident.fault.tid;
    item->logs_crashes = settings->crashes;
    int reserve = swi_reserve_open();
    bool tell =
        is_current(item) && (item->incident.fault.kind == SWI_FAULT_HANG ? handle_stall(item)
                                                                         : investigate(item, true));
    swi_reserve_close(reserve);
    if (tell && item->incident.dump_request)
        answer(item);
    if (tell && settings->abort_on_hang && !item->incident.was_missed &&
        (kind == SWI_NEWS_HANG || kind == SWI_NEWS_DEADLOCK)) {
        settings->flush_captures(NULL);
        swi_mailbox_call(&settings->threads->courier_box, deliver, item,
                         swi_now() + CALLBACK_PATIENCE);
        swi_abort_on(tid);
    } else if (tell) {
        send_to_courier(item);
    } else {
        close_incident(item);
    }
}

static void handle_all(void *queue)
{
    drain(queue, handle);
}

bool swi_incident_raise(const struct swi_incident *incident)
{
    if (__atomic_load_n(&swi_monitor.incidents.under_way, __ATOMIC_RELAXED) >= UNDER_WAY_MAX)
        return false;
    int reserve = swi_reserve_open();
    struct swi_open_incident *item = swi_map(sizeof *item, NULL);
    swi_reserve_close(reserve);
    if (!item)
        return false;
    item->incident = *incident;
    if (!incident->fault.at_ns)
        item->incident.fault.at_ns = swi_now();
    item->incident.fault.stage = incident->kind == SWI_NEWS_RECOVERED      ? SWI_STAGE_ENDED
                                 : incident->kind == SWI_NEWS_HANG_GOES_ON ? SWI_STAGE_GOES_ON
                                                                           : SWI_STAGE_FIRST;
    item->generation = __atomic_load_n(&swi_monitor.incidents.generation, __ATOMIC_RELAXED);
    if (incident->kind == SWI_NEWS_HANG || incident->kind == SWI_NEWS_DEADLOCK)
        swi_fault_add_calls(&item->incident.fault);
    __atomic_fetch_add(&swi_monitor.incidents.under_way, 1, __ATOMIC_RELAXED);
    if (enqueue(&swi_monitor.incidents.to_reporter, &swi_monitor_settings.threads->reporter_box,
                handle_all, item))
        return true;
    close_incident(item);
    return false;
}

/* A program may stop the monitor right after a stall, whose log must still be complete. */
static void log_untold(void *argument)
{
    struct swi_open_incident *item = argument;
    if (is_current(item) && item->incident.fault.kind == SWI_FAULT_HANG)
        handle_stall(item);
    close_incident(item);
}

void swi_incidents_cancel(void)
{
    drain(&swi_monitor.incidents.to_reporter, log_untold);
    __atomic_fetch_add(&swi_monitor.incidents.generation, 1, __ATOMIC_RELAXED);
    swi_monitor.incidents.logged = (struct swi_logged){0};
    swi_monitor.stall_logs.added = 0;
}

void swi_incidents_await(uint64_t deadline_ns)
{
    for (uint32_t count;
         (count = __atomic_load_n(&swi_monitor.incidents.under_way, __ATOMIC_RELAXED));)
        if (!swi_futex_wait(&swi_monitor.incidents.under_way, count, deadline_ns))
            return;
}
