/* Times a watched thread's heartbeat, and a scope, beside a read of the vDSO's clock. */
#include "bench/loads/load.h"

#include <stackwatch/stackwatch.h>

enum { BATCHES = 101, CALLS = 20000 };

static double time_scopes(void)
{
    int64_t start = now_ns();
    for (int i = 0; i < CALLS; i++) {
        struct sw_scope scope;
        sw_scope_begin(&scope, "task", 2000);
        sw_scope_end(&scope);
    }
    return (double)(now_ns() - start) / CALLS;
}

int main(void)
{
    static double beats[BATCHES], reads[BATCHES], scopes[BATCHES];
    struct sw_watch *watch = NULL;
    int failure = sw_monitor_start(NULL) || sw_watch_create("main", 2000, &watch);
    require(!failure, sw_last_error());
    sw_watch_begin(watch);
    for (int batch = 0; batch < BATCHES; batch++) {
        int64_t start = now_ns();
        for (int i = 0; i < CALLS; i++)
            sw_watch_beat(watch);
        int64_t middle = now_ns();
        for (int i = 0; i < CALLS; i++)
            now_ns();
        reads[batch] = (double)(now_ns() - middle) / CALLS;
        beats[batch] = (double)(middle - start) / CALLS;
        scopes[batch] = time_scopes();
    }
    sw_watch_destroy(watch);
    result("beat_ns", median(beats, BATCHES));
    result("scope_ns", median(scopes, BATCHES));
    result("clock_ns", median(reads, BATCHES));
    return 0;
}
