/* The way of a hang, a deadlock or a dump, from notice to log to callback. */
#include "monitor/incident.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/reserve.h"
#include "fault/text/log_text.h"
#include "monitor/crash/handler.h"
#include "monitor/fault_report.h"
#include "monitor/watchdog.h"
#include "report/text/words.h"

/* A stuck callback must not hold up an abort, or pile up work. */
#define CALLBACK_PATIENCE SWI_SECOND
enum {
    CALLBACKS_WAITING_MAX = 4 * SWI_WATCHES_MAX,
    UNDER_WAY_MAX = CALLBACKS_WAITING_MAX + 2 * SWI_WATCHES_MAX, /* the rest are still logged */
    TEXTS_WAITING_MAX = 16,
};

struct dossier {
    struct dossier *next; /* in a queue */
    struct swi_incident incident;
    unsigned generation;
    struct swi_log_name name;
    int error;
    struct swi_bytes text; /* kept only for stderr */
    char verdict[SWI_VERDICT_BYTES];
};

/* Shared by the three threads; none orders other memory, which the queues do. */
static uint32_t under_way;
static uint32_t callbacks_waiting;
static uint32_t texts_waiting;
static unsigned generation;

/* The reporter's. */
static struct {
    struct swi_rate_limit limit;
    uint64_t held_back;
    uint64_t logged_cycles[16];
    size_t next_cycle;
    uint64_t stall_began_ns[SWI_WATCHES_MAX];
} books;
static struct swi_log_name stall_logs[SWI_WATCHES_MAX];

/* A mailbox has few slots and keeps no order, and the end of a stall must not overtake its
 * beginning. So dossiers go through a queue from one thread to one other, and a job takes all. */
struct queue {
    struct dossier *newest;
};

static struct queue to_reporter;
static struct queue to_courier;

/* Returns them oldest first. Acquire, and release in enqueue(): this hands the dossiers over. */
static struct dossier *take_all(struct queue *queue)
{
    struct dossier *oldest = NULL;
    struct dossier *rest = __atomic_exchange_n(&queue->newest, NULL, __ATOMIC_ACQUIRE);
    while (rest) {
        struct dossier *dossier = rest;
        rest = dossier->next;
        dossier->next = oldest;
        oldest = dossier;
    }
    return oldest;
}

static void drain(struct queue *queue, swi_job *each)
{
    for (struct dossier *next = take_all(queue); next;) {
        struct dossier *dossier = next;
        next = dossier->next;
        each(dossier);
    }
}

/* False if the dossier is still the caller's. A queue that is not empty has its job already. */
static bool enqueue(struct queue *queue, struct swi_mailbox *box, swi_job *job,
                    struct dossier *dossier)
{
    struct dossier *before = __atomic_load_n(&queue->newest, __ATOMIC_RELAXED);
    do
        dossier->next = before;
    while (!__atomic_compare_exchange_n(&queue->newest, &before, dossier, false, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED));
    return before || swi_mailbox_post(box, job, queue) || !take_all(queue);
}

static bool is_current(const struct dossier *dossier)
{
    return dossier->generation == __atomic_load_n(&generation, __ATOMIC_RELAXED);
}

static void close_dossier(struct dossier *dossier)
{
    swi_vec_deinit(&dossier->text);
    swi_unmap(dossier, sizeof *dossier);
    __atomic_fetch_sub(&under_way, 1, __ATOMIC_RELAXED);
    swi_futex_wake(&under_way);
}

static void deliver(void *argument)
{
    struct dossier *dossier = argument;
    const struct swi_monitor_settings *settings = &swi_monitor_settings;
    enum swi_news_kind kind = dossier->incident.kind;
    bool is_new_fault = kind == SWI_NEWS_HANG || kind == SWI_NEWS_DEADLOCK;
    if (is_current(dossier) &&
        (dossier->error || (settings->announce && is_new_fault && dossier->name.text[0])))
        swi_log_to_stderr(&settings->dir, &dossier->name, dossier->error, dossier->verdict,
                          &dossier->text);
    if (is_current(dossier) && settings->tell) {
        char path[SWI_LOG_DIR_BYTES + SWI_LOG_NAME_BYTES];
        swi_log_path(path, sizeof path, &settings->dir, &dossier->name);
        if (settings->crashes)
            swi_crash_catch_own_faults(NULL);
        settings->tell(&(struct swi_news){kind, &dossier->incident.fault, dossier->verdict, path,
                                          swi_dropped_news()});
    }
    close_dossier(dossier);
}

static void count_waiting(const struct dossier *dossier, int change)
{
    __atomic_fetch_add(&callbacks_waiting, (uint32_t)change, __ATOMIC_RELAXED);
    if (dossier->text.at)
        __atomic_fetch_add(&texts_waiting, (uint32_t)change, __ATOMIC_RELAXED);
}

static void deliver_waiting(void *dossier)
{
    count_waiting(dossier, -1);
    deliver(dossier);
}

static void deliver_all(void *queue)
{
    drain(queue, deliver_waiting);
}

static void send_to_courier(struct dossier *dossier)
{
    bool has_room = __atomic_load_n(&callbacks_waiting, __ATOMIC_RELAXED) < CALLBACKS_WAITING_MAX &&
                    (!dossier->text.at ||
                     __atomic_load_n(&texts_waiting, __ATOMIC_RELAXED) < TEXTS_WAITING_MAX);
    count_waiting(dossier, 1);
    if (has_room &&
        enqueue(&to_courier, &swi_monitor_settings.threads->courier_box, deliver_all, dossier))
        return;
    count_waiting(dossier, -1);
    swi_count_dropped_news();
    close_dossier(dossier);
}

/* A deadlock may be noticed twice: by its cycle, and by the deadline of a thread in it. */
static bool cycle_was_logged(const struct swi_analysis *analysis)
{
    uint64_t hash = swi_wait_graph_cycle_id(&analysis->graph, analysis->cycle);
    for (size_t i = 0; i < SWI_COUNT_OF(books.logged_cycles); i++)
        if (books.logged_cycles[i] == hash)
            return true;
    books.logged_cycles[books.next_cycle++ % SWI_COUNT_OF(books.logged_cycles)] = hash;
    return false;
}

static void save(struct dossier *dossier, const struct swi_analysis *analysis)
{
    const struct swi_monitor_settings *settings = &swi_monitor_settings;
    /* Follow-ups get the last eighth. */
    size_t room = settings->max_log_bytes - settings->max_log_bytes / 8;
    dossier->error = swi_write_log(&dossier->text, analysis, room);
    if (!dossier->error)
        dossier->error = swi_log_save(&settings->dir, &dossier->incident.fault, dossier->text.at,
                                      dossier->text.count, &dossier->name);
    if (!dossier->error)
        swi_vec_deinit(&dossier->text);
}

static void follow_up(struct dossier *dossier, const struct swi_analysis *analysis)
{
    struct swi_bytes text = {0};
    swi_write_follow_up(&text, analysis, swi_monitor_settings.max_log_bytes / 64);
    swi_log_append(&swi_monitor_settings.dir, &dossier->name, &text,
                   swi_monitor_settings.max_log_bytes);
    swi_vec_deinit(&text);
}

/* Returns whether the program is to be told. */
static bool investigate(struct dossier *dossier, bool may_log)
{
    const struct swi_monitor_settings *settings = &swi_monitor_settings;
    enum swi_news_kind kind = dossier->incident.kind;
    struct swi_fault_report report;
    const struct swi_analysis *analysis = &report.analysis;
    bool gathered = swi_fault_report_init(&report, &dossier->incident.fault,
                                          settings->threads->symbolizer) == 0;
    memcpy(dossier->verdict, analysis->verdict, sizeof dossier->verdict);
    bool first_news = kind == SWI_NEWS_HANG || kind == SWI_NEWS_DEADLOCK;
    bool repeat = first_news && analysis->cycle && cycle_was_logged(analysis);
    /* The collector's looks may have been stale: only the snapshot confirms a deadlock. */
    bool real = kind != SWI_NEWS_DEADLOCK || (analysis->cycle && !repeat);
    if (!gathered)
        dossier->error = -ENOMEM;
    else if (dossier->name.text[0])
        follow_up(dossier, analysis);
    else if (may_log && real && !repeat)
        save(dossier, analysis);
    swi_fault_report_deinit(&report);
    return real;
}

static bool take_turn_to_log(struct swi_fault_event *fault)
{
    if (!swi_rate_limit_take(&books.limit, fault->at_ns, swi_monitor_settings.log_interval_ns)) {
        books.held_back++;
        return false;
    }
    fault->logs_held_back = books.held_back;
    books.held_back = 0;
    return true;
}

static void answer(const struct dossier *dossier)
{
    struct swi_dump_request_page *page = dossier->incident.dump_request;
    page->error = dossier->error;
    swi_log_path(page->path, sizeof page->path, &swi_monitor_settings.dir, &dossier->name);
    if (dossier->error)
        memcpy(page->path, swi_monitor_settings.dir.path, sizeof swi_monitor_settings.dir.path);
    __atomic_store_n(&page->answered, dossier->incident.ticket, __ATOMIC_RELEASE);
}

static bool handle_stall(struct dossier *dossier)
{
    struct swi_incident *incident = &dossier->incident;
    struct swi_fault_event *fault = &incident->fault;
    bool begins = incident->kind == SWI_NEWS_HANG;
    if (!begins && books.stall_began_ns[incident->watch] == fault->since_ns)
        dossier->name = stall_logs[incident->watch];
    bool may_log = begins && take_turn_to_log(fault);
    /* A stall that the rate limit holds back must cost little, so its verdict is bare. */
    if (may_log || dossier->name.text[0])
        investigate(dossier, may_log);
    struct swi_words length;
    if (incident->kind == SWI_NEWS_RECOVERED || !dossier->verdict[0])
        swi_format(dossier->verdict, sizeof dossier->verdict, "%s %s %s", fault->label,
                   incident->kind == SWI_NEWS_RECOVERED ? "recovered after" : "stalled",
                   swi_duration_words(&length, (double)fault->length_ns));
    if (begins) {
        books.stall_began_ns[incident->watch] = fault->since_ns;
        stall_logs[incident->watch] = dossier->name;
    }
    return true;
}

static void handle(void *argument)
{
    struct dossier *dossier = argument;
    const struct swi_monitor_settings *settings = &swi_monitor_settings;
    enum swi_news_kind kind = dossier->incident.kind;
    int tid = dossier->incident.fault.tid;
    int ticket = swi_reserve_open();
    bool tell = is_current(dossier) &&
                (dossier->incident.fault.kind == SWI_FAULT_HANG ? handle_stall(dossier)
                                                                : investigate(dossier, true));
    swi_reserve_close(ticket);
    if (tell && kind == SWI_NEWS_DUMP)
        answer(dossier);
    if (tell && settings->abort_on_hang && (kind == SWI_NEWS_HANG || kind == SWI_NEWS_DEADLOCK)) {
        settings->flush_captures(NULL);
        swi_mailbox_call(&settings->threads->courier_box, deliver, dossier,
                         swi_now() + CALLBACK_PATIENCE);
        swi_abort_on(tid);
    } else if (tell) {
        send_to_courier(dossier);
    } else {
        close_dossier(dossier);
    }
}

static void handle_all(void *queue)
{
    drain(queue, handle);
}

bool swi_incident_raise(const struct swi_incident *incident)
{
    if (__atomic_load_n(&under_way, __ATOMIC_RELAXED) >= UNDER_WAY_MAX)
        return false;
    int ticket = swi_reserve_open();
    struct dossier *dossier = swi_map(sizeof *dossier, NULL);
    swi_reserve_close(ticket);
    if (!dossier)
        return false;
    dossier->incident = *incident;
    dossier->incident.fault.at_ns = swi_now();
    dossier->incident.fault.stage = incident->kind == SWI_NEWS_RECOVERED      ? SWI_STAGE_ENDED
                                    : incident->kind == SWI_NEWS_HANG_GOES_ON ? SWI_STAGE_GOES_ON
                                                                              : SWI_STAGE_FIRST;
    dossier->generation = __atomic_load_n(&generation, __ATOMIC_RELAXED);
    if (incident->kind == SWI_NEWS_HANG || incident->kind == SWI_NEWS_DEADLOCK)
        swi_fault_add_calls(&dossier->incident.fault);
    __atomic_fetch_add(&under_way, 1, __ATOMIC_RELAXED);
    if (enqueue(&to_reporter, &swi_monitor_settings.threads->reporter_box, handle_all, dossier))
        return true;
    close_dossier(dossier);
    return false;
}

void swi_incidents_cancel(void)
{
    __atomic_fetch_add(&generation, 1, __ATOMIC_RELAXED);
    memset(&books, 0, sizeof books);
}

void swi_incidents_await(uint64_t deadline_ns)
{
    for (uint32_t count; (count = __atomic_load_n(&under_way, __ATOMIC_RELAXED));)
        if (!swi_futex_wait(&under_way, count, deadline_ns))
            return;
}

void swi_incidents_reset_after_fork(void)
{
    under_way = callbacks_waiting = texts_waiting = 0;
    swi_reset_dropped_news();
    to_reporter = to_courier = (struct queue){0};
    swi_incidents_cancel();
}
