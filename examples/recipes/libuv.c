/* Watches a libuv loop. It idles, and then one callback is slow. */
#include <stackwatch/stackwatch.h>
#include <stdio.h>
#include <uv.h>

static void beat(uv_timer_t *timer)
{
    sw_watch_beat(timer->data);
}

static void run_watched(uv_loop_t *loop, struct sw_watch *watch)
{
    static uv_timer_t timer;
    uv_timer_init(loop, &timer);
    timer.data = watch;
    uv_timer_start(&timer, beat, 0, 50);
    uv_unref((uv_handle_t *)&timer);
    uv_run(loop, UV_RUN_DEFAULT);
    sw_watch_end(watch);
}

static void work(uv_work_t *request)
{
    (void)request;
    uv_sleep(800);
}

static void slow_callback(uv_work_t *request, int status)
{
    uv_sleep(1000);
    *(int *)request->data = status;
}

int main(void)
{
    struct sw_watch *watch;
    if (sw_monitor_start(NULL) < 0 || sw_watch_create("main", 500, &watch) < 0) {
        fprintf(stderr, "stackwatch: %s\n", sw_last_error());
        return 1;
    }
    int status = 1;
    uv_work_t request = {.data = &status};
    uv_queue_work(uv_default_loop(), &request, work, slow_callback);
    run_watched(uv_default_loop(), watch);
    return status;
}
