/* Notices hangs, deadlocks and requests for dumps on the collector. */
#include "monitor/monitor.h"

#include "base/clock.h"
#include "base/reserve.h"
#include "base/sys.h"
#include "fault/crash/library_history.h"
#include "monitor/crash/actions.h"
#include "monitor/crash/handler.h"
#include "monitor/emergency_report.h"
#include "monitor/incident.h"
#include "monitor/state.h"
#include "process/dump_signal_names.h"

/* The check wakes nobody: it waits for the collector's next turn. */
#define HANDLER_CHECK_INTERVAL (250 * SWI_MS)

static void raise_stall(struct swi_incident *incident, enum swi_news_kind kind)
{
    const struct swi_stall *stall = incident->stall;
    incident->kind = kind;
    incident->work = stall->work;
    incident->fault = (struct swi_fault_event){.kind = SWI_FAULT_HANG,
                                               .tid = stall->tid,
                                               .at_ns = stall->reports ? swi_monitor.polls.now_ns
                                                                       : stall->settled_ns,
                                               .since_ns = stall->since_ns,
                                               .length_ns = stall->length_ns,
                                               .deadline_ns = stall->work.deadline_ns};
    memcpy(incident->fault.label, stall->name, sizeof stall->name);
    if (!swi_incident_raise(incident))
        swi_count_dropped_news();
}

static void tell_of_stall(enum swi_stall_news news, const struct swi_marked_work *marked)
{
    struct swi_incident incident = {.stall = marked->stall,
                                    .loop = marked->loop,
                                    .is_lock_wait = marked->is_lock_wait,
                                    .was_missed = news == SWI_STALL_MISSED};
    if (news == SWI_STALL_BEGAN || news == SWI_STALL_MISSED)
        raise_stall(&incident, SWI_NEWS_HANG);
    if (news == SWI_STALL_GOES_ON)
        raise_stall(&incident, SWI_NEWS_HANG_GOES_ON);
    if (news == SWI_STALL_ENDED || news == SWI_STALL_MISSED)
        raise_stall(&incident, SWI_NEWS_RECOVERED);
}

static bool tell_of_deadlock(int tid, uint64_t since_ns)
{
    return swi_incident_raise(
        &(struct swi_incident){.kind = SWI_NEWS_DEADLOCK,
                               .fault = {SWI_FAULT_DEADLOCK, tid, .since_ns = since_ns,
                                         .length_ns = swi_now() - since_ns}});
}

static void answer_dump_request(void)
{
    struct swi_dump_request_page *page = swi_monitor.polls.dump_request.page;
    uint32_t asked =
        page ? __atomic_load_n(&page->asked, __ATOMIC_RELAXED) : swi_monitor.polls.dumps_asked;
    if (asked != swi_monitor.polls.dumps_asked &&
        swi_incident_raise(
            &(struct swi_incident){.kind = SWI_NEWS_DUMP,
                                   .dump_request = page,
                                   .ticket = asked,
                                   .fault = {.kind = SWI_FAULT_DUMP, .label = "dump on request"}}))
        swi_monitor.polls.dumps_asked = asked;
}

static void dump_on_pending_signal(void)
{
    int number =
        swi_find_pending_signal(&swi_monitor.polls.pending_signals, swi_monitor.polls.now_ns);
    if (!number)
        return;
    struct swi_incident incident = {.kind = SWI_NEWS_DUMP, .fault.kind = SWI_FAULT_DUMP};
    swi_dump_signal_label(incident.fault.label, number);
    swi_incident_raise(&incident);
}

static uint64_t watch(uint64_t now_ns)
{
    const struct swi_monitor_settings *settings = &swi_monitor_settings;
    swi_monitor.polls.now_ns = now_ns;
    uint64_t wake = swi_watchdog_poll(&swi_monitor.polls.watchdog, now_ns);
    if (settings->deadlock_after_ns && settings->sampler) {
        int ticket = swi_reserve_open();
        uint64_t due = swi_find_deadlocks(&swi_monitor.polls.deadlocks, settings->sampler, now_ns);
        swi_reserve_close(ticket);
        wake = SWI_MIN(wake, due);
    }
    if (settings->lock_hang_after_ns && settings->sampler) {
        uint64_t due = swi_lock_waits_poll(&swi_monitor.polls.lock_waits, now_ns);
        wake = SWI_MIN(wake, due);
    }
    answer_dump_request();
    dump_on_pending_signal();
    /* Libraries and handlers change only while a thread runs. */
    bool may_change = settings->crashes && !swi_host_is_quiet(swi_monitor.polls.watchdog.collector);
    if (may_change)
        swi_library_history_poll(now_ns);
    if (may_change && now_ns >= swi_monitor.polls.next_handler_check_ns) {
        swi_monitor.polls.next_handler_check_ns = now_ns + HANDLER_CHECK_INTERVAL;
        swi_crash_cover_reporters();
    }
    return wake;
}

static void begin_watching(void *argument)
{
    struct swi_collector *collector = argument;
    swi_monitor.polls.watchdog =
        (struct swi_watchdog){collector, swi_monitor_settings.sampler, .tell = tell_of_stall};
    swi_watchdog_begin(&swi_monitor.polls.watchdog);
    swi_monitor.polls.deadlocks = (struct swi_deadlock_finder){
        .after_ns = swi_monitor_settings.deadlock_after_ns, .tell = tell_of_deadlock};
    swi_monitor.polls.lock_waits = (struct swi_lock_waits){swi_monitor_settings.lock_hang_after_ns,
                                                           .watchdog = &swi_monitor.polls.watchdog};
    swi_monitor.polls.dumps_asked = 0;
    collector->watcher = watch;
    swi_reserve_set_helper(swi_gettid());
    if (swi_monitor_settings.crashes)
        swi_crash_catch_own_faults(NULL);
}

static void end_watching(void *argument)
{
    struct swi_collector *collector = argument;
    swi_monitor.polls.now_ns = collector->stops.checked_ns;
    if (swi_watchdog_is_behind(&swi_monitor.polls.watchdog))
        swi_watchdog_poll(&swi_monitor.polls.watchdog, swi_monitor.polls.now_ns);
    collector->watcher = NULL;
    swi_watchdog_end();
    swi_reserve_set_helper(0);
}

void swi_monitor_start(void)
{
    struct swi_runtime_threads *threads = swi_monitor_settings.threads;
    swi_emergency_report_reserve();
    if (swi_monitor_settings.dumps && threads->reporter_has_own_fds)
        swi_dump_request_open(&swi_monitor.polls.dump_request);
    if (swi_monitor_settings.crashes)
        swi_crash_catch_own_faults(NULL);
    swi_mailbox_call(&threads->collector_box, begin_watching, &threads->collector, SWI_NEVER);
    swi_monitor.polls.running = true;
}

void swi_monitor_stop(void)
{
    if (!swi_monitor.polls.running)
        return;
    struct swi_runtime_threads *threads = swi_monitor_settings.threads;
    swi_mailbox_call(&threads->collector_box, end_watching, &threads->collector, SWI_NEVER);
    swi_incidents_cancel();
    swi_dump_request_close(&swi_monitor.polls.dump_request);
    swi_monitor.polls.running = false;
}

void swi_monitor_catch_up(uint64_t deadline_ns)
{
    /* A thread that ends work late has woken the collector already. */
    while (__atomic_load_n(&swi_polled_deadline_ns, __ATOMIC_RELAXED) &&
           swi_watchdog_is_behind(&swi_monitor.polls.watchdog) && swi_now() < deadline_ns)
        swi_sleep_until(swi_now() + SWI_MS);
}
