/* Stands in for dlclose(), so that a library is known by name however briefly it was loaded.
 * dlopen() cannot have a stand-in, because it searches the paths of its caller. */
#include "tools/preload/preload.h"

#include <stackwatch/stackwatch.h>

SWI_NEXT(dlclose)

SWI_EXPORT int dlclose(void *handle)
{
    if (swi_preload_is_running())
        sw_libraries_remember();
    return next_dlclose()(handle);
}
