/* Holds the settings, and says who may ask their threads. */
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
