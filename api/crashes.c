/* The public calls that tell a later crash log more. */
#include "api/public.h"
#include "fault/crash/library_history.h"
#include "fault/crash/own_reason.h"

#include <stackwatch/stackwatch.h>

SWI_EXPORT void sw_crash_reason_set(const char *message)
{
    swi_own_reason_set(message);
}

SWI_EXPORT void sw_libraries_remember(void)
{
    swi_library_history_update();
}
