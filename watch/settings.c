/* Holds the settings, and says who may ask their crew. */
#include "watch/settings.h"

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
