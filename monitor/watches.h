/* The table of watches. A handle is no address: it names a row and one use of that row, so a handle
 * whose watch is gone does nothing. NULL is such a handle. All signal-safe. */
#ifndef SWI_MONITOR_WATCHES_H
#define SWI_MONITOR_WATCHES_H

#include "monitor/marks.h"

enum { SWI_WATCHES_MAX = 256 };

struct sw_watch;

/* With the table full, it takes a watch whose threads have ended. NULL if there is none. */
struct sw_watch *swi_watch_create(const char *name, uint64_t deadline_ns);
void swi_watch_destroy(struct sw_watch *handle);

/* Work that begins is the calling thread's. A beat leaves work with the thread that began it. */
void swi_watch_begin(struct sw_watch *handle, bool is_beat);
void swi_watch_end(struct sw_watch *handle);

/* As sw_watch_infer(). */
void swi_watch_infer(struct sw_watch *handle, int fd);

/* Whether the descriptor that the loop waited for is known to have been closed. */
bool swi_loop_has_ended(struct swi_inferred_loop loop);

void swi_watches_visit(const struct swi_work_visitor *visitor);

/* For a forked child, in which every watch is idle. */
void swi_watches_reset_after_fork(void);

#endif
