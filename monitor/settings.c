/* Holds the settings and the count of dropped news, and says who may ask their threads. */
#include "monitor/settings.h"

#include "base/sys.h"

struct swi_monitor_settings swi_monitor_settings;

struct swi_runtime_threads *swi_own_runtime_threads(void)
{
    return swi_monitor_settings.threads_pid == swi_getpid() ? swi_monitor_settings.threads : NULL;
}

struct swi_runtime_threads *swi_runtime_threads_to_ask(void)
{
    struct swi_runtime_threads *threads = swi_own_runtime_threads();
    return threads && !swi_mailbox_is_mine(&threads->reporter_box) &&
                   !swi_mailbox_is_mine(&threads->collector_box)
               ? threads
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
