/* Watches a GLib main loop. It idles, and then one callback is slow. */
#include <glib.h>
#include <stackwatch/stackwatch.h>

static struct sw_watch *watch;

static gint watched_poll(GPollFD *fds, guint count, gint timeout)
{
    sw_watch_end(watch);
    gint result = g_poll(fds, count, timeout);
    sw_watch_begin(watch);
    return result;
}

static gboolean slow_callback(gpointer loop)
{
    g_usleep(G_USEC_PER_SEC);
    g_main_loop_quit(loop);
    return G_SOURCE_REMOVE;
}

int main(void)
{
    if (sw_monitor_start(NULL) < 0 || sw_watch_create("main", 500, &watch) < 0)
        g_error("stackwatch: %s", sw_last_error());
    GMainLoop *loop = g_main_loop_new(NULL, FALSE);
    g_timeout_add(800, slow_callback, loop);

    g_main_context_set_poll_func(NULL, watched_poll);
    g_main_loop_run(loop);
    sw_watch_end(watch);

    g_main_loop_unref(loop);
    return 0;
}
