/* The way of a hang, a deadlock or a dump, from notice to log to callback. */
#include "watch/incident.h"

#include "base/clock.h"
#include "base/map.h"
#include "report/words.h"
#include "watch/crash.h"
#include "watch/log_text.h"

/* A stuck callback must not hold up an abort, or pile up work. */
#define CALLBACK_PATIENCE SWI_SECOND
enum { UNDER_WAY_MAX = 16 };

struct dossier {
    struct swi_incident incident;
    unsigned generation;
    struct swi_log_name name;
    int error;
    struct swi_bytes text; /* kept only for stderr */
    char verdict[sizeof((struct swi_evidence *)0)->verdict];
};

/* Shared by the three threads; neither orders other memory, which the mailboxes do. */
static uint32_t under_way;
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

/* A mailbox keeps no order, and the end of a stall must not overtake its beginning. So dossiers go
 * through a queue from one thread to one other, and each job takes the oldest. */
struct queue {
    struct dossier *dossiers[2 * SWI_MAILBOX_SLOTS]; /* more than can have jobs */
    unsigned sent;
    unsigned taken;
};

static struct queue to_reporter;
static struct queue to_courier;

static bool enqueue(struct queue *queue, struct swi_mailbox *box, swi_job *job,
                    struct dossier *dossier)
{
    /* Release and acquire: the job that takes it may have been posted for another. */
    __atomic_store_n(&queue->dossiers[queue->sent % SWI_COUNT_OF(queue->dossiers)], dossier,
                     __ATOMIC_RELEASE);
    bool posted = swi_mailbox_post(box, job, queue);
    queue->sent += posted;
    return posted;
}

static struct dossier *take_oldest(struct queue *queue)
{
    return __atomic_load_n(&queue->dossiers[queue->taken++ % SWI_COUNT_OF(queue->dossiers)],
                           __ATOMIC_ACQUIRE);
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
    const struct swi_watch_settings *settings = &swi_watch_settings;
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
        settings->tell(&(struct swi_news){kind, &dossier->incident.fault, dossier->verdict, path});
    }
    close_dossier(dossier);
}

static void deliver_oldest(void *queue)
{
    deliver(take_oldest(queue));
}

/* A deadlock may be noticed twice: by its cycle, and by the deadline of a thread in it. */
static bool cycle_was_logged(const struct swi_evidence *evidence)
{
    struct swi_actor *chain[SWI_CHAIN_MAX];
    uint64_t hash = 1;
    for (size_t i = swi_scene_chain(&evidence->scene, evidence->cycle, chain); i-- > 0;)
        hash = swi_hash_mix(swi_hash_mix(hash, chain[i]->lock.address), (uint64_t)chain[i]->tid);
    for (size_t i = 0; i < SWI_COUNT_OF(books.logged_cycles); i++)
        if (books.logged_cycles[i] == hash)
            return true;
    books.logged_cycles[books.next_cycle++ % SWI_COUNT_OF(books.logged_cycles)] = hash;
    return false;
}

static void save(struct dossier *dossier, const struct swi_evidence *evidence)
{
    const struct swi_watch_settings *settings = &swi_watch_settings;
    /* Follow-ups get the last eighth. */
    size_t room = settings->max_log_bytes - settings->max_log_bytes / 8;
    dossier->error = swi_write_log(&dossier->text, evidence, room);
    if (!dossier->error)
        dossier->error = swi_log_save(&settings->dir, evidence->fault, dossier->text.at,
                                      dossier->text.count, &dossier->name);
    if (!dossier->error)
        swi_vec_deinit(&dossier->text);
}

static void follow_up(struct dossier *dossier, const struct swi_evidence *evidence)
{
    struct swi_bytes text = {0};
    struct swi_writer out = swi_writer_to_bytes(&text);
    swi_write_follow_up(&out, evidence, dossier->incident.kind == SWI_NEWS_RECOVERED);
    swi_log_append(&swi_watch_settings.dir, &dossier->name, &text,
                   swi_watch_settings.max_log_bytes);
    swi_vec_deinit(&text);
}

/* Returns whether the program is to be told. */
static bool investigate(struct dossier *dossier, bool may_log)
{
    const struct swi_watch_settings *settings = &swi_watch_settings;
    enum swi_news_kind kind = dossier->incident.kind;
    struct swi_evidence evidence;
    bool gathered = swi_evidence_gather(&evidence, &dossier->incident.fault, settings->crew,
                                        settings->sampler, settings->crew->symbolizer) == 0;
    memcpy(dossier->verdict, evidence.verdict, sizeof dossier->verdict);
    bool first_news = kind == SWI_NEWS_HANG || kind == SWI_NEWS_DEADLOCK;
    bool repeat = first_news && evidence.cycle && cycle_was_logged(&evidence);
    /* The collector's looks may have been stale: only the scene confirms a deadlock. */
    bool real = kind != SWI_NEWS_DEADLOCK || (evidence.cycle && !repeat);
    if (!gathered)
        dossier->error = -ENOMEM;
    else if (dossier->name.text[0])
        follow_up(dossier, &evidence);
    else if (may_log && real && !repeat)
        save(dossier, &evidence);
    swi_evidence_deinit(&evidence);
    return real;
}

static bool take_turn_to_log(struct swi_fault *fault)
{
    if (!swi_rate_limit_take(&books.limit, fault->at_ns, swi_watch_settings.log_interval_ns)) {
        books.held_back++;
        return false;
    }
    fault->logs_held_back = books.held_back;
    books.held_back = 0;
    return true;
}

static void answer(const struct dossier *dossier)
{
    struct swi_doorbell_page *page = dossier->incident.doorbell;
    page->error = dossier->error;
    swi_log_path(page->path, sizeof page->path, &swi_watch_settings.dir, &dossier->name);
    if (dossier->error)
        memcpy(page->path, swi_watch_settings.dir.path, sizeof swi_watch_settings.dir.path);
    __atomic_store_n(&page->answered, dossier->incident.ticket, __ATOMIC_RELEASE);
}

static bool handle_stall(struct dossier *dossier)
{
    struct swi_incident *incident = &dossier->incident;
    struct swi_fault *fault = &incident->fault;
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

static void handle(void *queue)
{
    struct dossier *dossier = take_oldest(queue);
    const struct swi_watch_settings *settings = &swi_watch_settings;
    enum swi_news_kind kind = dossier->incident.kind;
    int tid = dossier->incident.fault.tid;
    bool tell = is_current(dossier) &&
                (dossier->incident.fault.kind == SWI_FAULT_HANG ? handle_stall(dossier)
                                                                : investigate(dossier, true));
    if (tell && kind == SWI_NEWS_DUMP)
        answer(dossier);
    if (tell && settings->abort_on_hang && (kind == SWI_NEWS_HANG || kind == SWI_NEWS_DEADLOCK)) {
        settings->flush_captures(NULL);
        swi_mailbox_call(&settings->crew->courier_box, deliver, dossier,
                         swi_now() + CALLBACK_PATIENCE);
        swi_abort_on(tid);
    } else if (!tell || __atomic_load_n(&under_way, __ATOMIC_RELAXED) > UNDER_WAY_MAX ||
               !enqueue(&to_courier, &settings->crew->courier_box, deliver_oldest, dossier)) {
        close_dossier(dossier);
    }
}

bool swi_incident_raise(const struct swi_incident *incident)
{
    struct dossier *dossier = swi_map(sizeof *dossier, NULL);
    if (!dossier)
        return false;
    dossier->incident = *incident;
    dossier->incident.fault.at_ns = swi_now();
    dossier->generation = __atomic_load_n(&generation, __ATOMIC_RELAXED);
    if (incident->kind == SWI_NEWS_HANG || incident->kind == SWI_NEWS_DEADLOCK)
        swi_fault_add_calls(&dossier->incident.fault);
    __atomic_fetch_add(&under_way, 1, __ATOMIC_RELAXED);
    if (enqueue(&to_reporter, &swi_watch_settings.crew->reporter_box, handle, dossier))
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

void swi_incidents_forget(void)
{
    under_way = 0;
    to_reporter = to_courier = (struct queue){0};
    swi_incidents_cancel();
}
