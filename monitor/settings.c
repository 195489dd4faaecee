/* Holds the settings and the count of dropped news, and says who may ask their crew. */
#include "monitor/settings.h"

#include "base/sys.h"

struct swi_watch_settings swi_watch_settings;

struct swi_crew *swi_own_crew(void)
{
    return swi_watch_settings.crew_pid == swi_getpid() ? swi_watch_settings.crew : NULL;
}

struct swi_crew *swi_crew_to_ask(void)
{
    struct swi_crew *crew = swi_own_crew();
    return crew && !swi_mailbox_is_mine(&crew->reporter_box) &&
                   !swi_mailbox_is_mine(&crew->collector_box)
               ? crew
               : NULL;
}

/* A statistic, which orders no other memory. */
static uint64_t dropped_news;

void swi_count_dropped_news(void)
{
    __atomic_fetch_add(&dropped_news, 1, __ATOMIC_RELAXED);
}

uint64_t swi_dropped_news(void)
{
    return __atomic_load_n(&dropped_news, __ATOMIC_RELAXED);
}

void swi_reset_dropped_news(void)
{
    __atomic_store_n(&dropped_news, 0, __ATOMIC_RELAXED);
}
