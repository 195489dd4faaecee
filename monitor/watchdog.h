/* The threads that have registered a deadline, and the collector's poll of them. */
#ifndef SWI_MONITOR_WATCHDOG_H
#define SWI_MONITOR_WATCHDOG_H

#include "fault/event.h"
#include "monitor/stall.h"
#include "process/tasks.h"

enum { SWI_WATCHES_MAX = 256 };

/* Aligned, so that threads which beat fast share no cache line. */
struct sw_watch {
    _Alignas(64) uint64_t pulse;
    uint32_t state;
    int tid;
    uintptr_t self; /* the thread's pthread_t, by which a forked child knows its own */
    uint64_t deadline_ns;
    char name[SWI_LABEL_BYTES];
    struct swi_stall stall; /* the collector's */
    uint64_t began_ns;      /* stall.since_ns by the real clock */
};

/* For the calling thread. NULL if all are taken. Signal-safe, as are the next two. */
struct sw_watch *swi_watch_claim(const char *name, uint64_t deadline_ns);
void swi_watch_release(struct sw_watch *watch);

/* For a forked child: keeps the forking thread's watches, idle, and silences the others. */
void swi_watches_reset_after_fork(void);

struct swi_stall_event {
    enum swi_stall_news news;
    unsigned watch; /* below SWI_WATCHES_MAX */
    int tid;
    char name[SWI_LABEL_BYTES];
    uint64_t began_ns;
    uint64_t length_ns;
    uint64_t deadline_ns;
};

struct swi_watchdog {
    struct swi_awake_clock clock;
    const struct swi_tasks *tasks;
    void (*tell)(const struct swi_stall_event *event);
};

/* Starts every watch's count afresh. */
void swi_watchdog_begin(struct swi_watchdog *watchdog, uint64_t now_ns);

/* Returns when it next wants to run. */
uint64_t swi_watchdog_poll(struct swi_watchdog *watchdog, uint64_t now_ns);

#endif
