/* Each thread's last error from a call of pmu.h. */
#include "api/pmu_error.h"

#include "base/writer.h"
#include "stackwatch/pmu.h"

#include <pthread.h>

static _Thread_local struct swi_error last; /* its code is Perrorno()'s */
static _Thread_local int warning;           /* its text is last.text */

void swi_pmu_succeed(void)
{
    last.code = warning = SUCCESS;
}

void swi_pmu_warn(int code, const char *text)
{
    swi_format(last.text, sizeof last.text, "%s", text);
    warning = code;
}

int swi_pmu_fail(int code, const char *format, ...)
{
    struct swi_writer out = swi_writer_to_buffer(last.text, sizeof last.text);
    va_list args;
    va_start(args, format);
    swi_vprint(&out, format, args);
    va_end(args);
    last.code = code;
    warning = SUCCESS;
    return -1;
}

struct swi_pmu_guard swi_pmu_enter(void)
{
    struct swi_pmu_guard guard = {.saved_errno = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard.cancel_state);
    return guard;
}

void swi_pmu_leave(const struct swi_pmu_guard *guard)
{
    int ignored;
    pthread_setcancelstate(guard->cancel_state, &ignored);
    errno = guard->saved_errno;
}

SWI_EXPORT int Perrorno(void)
{
    return last.code;
}

SWI_EXPORT const char *Perror(void)
{
    return last.code == SUCCESS ? "success" : last.text;
}

SWI_EXPORT int GetWarn(void)
{
    return warning;
}

SWI_EXPORT const char *GetWarnMsg(void)
{
    return warning == SUCCESS ? "success" : last.text;
}
