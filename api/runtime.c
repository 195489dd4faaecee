/* The public calls that start, suspend and flush the library. */
#include "runtime/runtime.h"

#include "api/public.h"
#include "unwind/vm/tracker.h"

#include <stackwatch/stackwatch.h>

SWI_EXPORT int sw_prepare(void)
{
    struct swi_error error;
    return swi_publish(swi_runtime_prepare(&error), &error);
}

SWI_EXPORT int sw_suspend(void)
{
    int result = swi_runtime_suspend();
    if (result < 0)
        return swi_refuse(result, "sw_suspend() cannot be called from a stackwatch callback");
    return result;
}

SWI_EXPORT int sw_resume(void)
{
    return sw_prepare();
}

SWI_EXPORT int sw_flush(void)
{
    return swi_runtime_flush() ? 0
                               : swi_refuse(-ETIMEDOUT, "the captures were not written in time");
}

SWI_EXPORT int sw_release_sigurg(void)
{
    return swi_release_sigurg();
}

SWI_EXPORT void sw_set_python_frames(int enabled)
{
    swi_set_script_frames(enabled != 0);
}

int swi_on_reporter(swi_fallible_job *job, void *argument)
{
    struct swi_error error;
    struct swi_fallible_call call = {job, argument, &error, 0};
    int result = swi_runtime_call(swi_make_fallible_call, &call, &error);
    return swi_publish(result < 0 ? result : call.result, &error);
}
