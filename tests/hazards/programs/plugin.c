/* A plugin that holds libstackwatch.a. Its host calls one of these, and then unloads it. */
#include <stackwatch/stackwatch.h>
#include <stdlib.h>

#define ENTRY(name)                                                                                \
    __attribute__((visibility("default"))) void name(void);                                        \
    void name(void)

ENTRY(does_nothing)
{
}

ENTRY(starts)
{
    if (sw_monitor_start(NULL) != 0)
        abort();
}

ENTRY(starts_and_stops)
{
    starts();
    sw_monitor_stop();
}

ENTRY(starts_and_suspends)
{
    starts_and_stops();
    sw_suspend();
}
