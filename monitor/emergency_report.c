/* Makes a log for a thread that cannot wait long. */
#include "monitor/emergency_report.h"

#include "base/arch/stack.h"
#include "base/clock.h"
#include "base/lock.h"
#include "base/map.h"
#include "base/reserve.h"
#include "base/sys.h"
#include "fault/text/log_text.h"
#include "monitor/crash/pause_threads.h"
#include "monitor/fault_report.h"
#include "monitor/state.h"

#include <sys/mman.h>

#define REPORTER_PATIENCE (3 * SWI_SECOND)

enum { STACK_BYTES = SWI_SYMBOLS_STACK_BYTES + (256 << 10) };

struct swi_workspace {
    char stack[STACK_BYTES];
    void (*work)(struct swi_emergency_report *log, void *context);
    void *context;
    struct swi_emergency_report log;
};

static void unmap_workspace(struct swi_workspace *space)
{
    swi_unmap((char *)space - swi_page_size(), swi_page_size() + sizeof *space);
}

/* With a guard page below its stack. */
static struct swi_workspace *map_workspace(void)
{
    size_t guard = swi_page_size();
    char *memory = swi_map(guard + sizeof(struct swi_workspace), NULL);
    if (!memory)
        return NULL;
    if (!swi_reserve_holds(memory) && swi_sys(SYS_mprotect, memory, guard, PROT_NONE) == 0)
        return (struct swi_workspace *)(memory + guard);
    swi_unmap(memory, guard + sizeof(struct swi_workspace));
    return NULL;
}

void swi_emergency_report_reserve(void)
{
    swi_reserve_create();
    /* Release, and acquire in borrow_spare(): the guard is in space before the stack is used. */
    if (!swi_monitor.spare_workspace)
        __atomic_store_n(&swi_monitor.spare_workspace, map_workspace(), __ATOMIC_RELEASE);
}

static struct swi_workspace *borrow_spare(void)
{
    struct swi_workspace *space = __atomic_load_n(&swi_monitor.spare_workspace, __ATOMIC_ACQUIRE);
    if (!space || !swi_lock_until(&swi_monitor.spare_lock, swi_now() + REPORTER_PATIENCE))
        return NULL;
    memset(&space->log, 0, sizeof space->log);
    return space;
}

static void run_work(void *argument)
{
    struct swi_workspace *space = argument;
    int ticket = swi_reserve_open();
    space->work(&space->log, space->context);
    swi_reserve_close(ticket);
}

bool swi_with_emergency_report(void (*work)(struct swi_emergency_report *log, void *context),
                               void *context)
{
    struct swi_workspace *own = map_workspace();
    struct swi_workspace *space = own ? own : borrow_spare();
    if (!space)
        return false;
    swi_unpause_threads();
    space->work = work;
    space->context = context;
    swi_call_on_stack(space, run_work, space->stack + STACK_BYTES);
    if (own)
        unmap_workspace(own);
    else
        swi_unlock(&swi_monitor.spare_lock);
    return true;
}

static void make(struct swi_emergency_report *log, struct swi_symbolizer *symbolizer)
{
    const struct swi_monitor_settings *settings = &swi_monitor_settings;
    struct swi_fault_report report;
    log->error = swi_fault_report_init(&report, &log->fault, symbolizer);
    if (log->error == 0)
        log->error = swi_write_log(&log->text, &report.analysis,
                                   settings->max_log_bytes ? settings->max_log_bytes
                                                           : SWI_LOG_BYTES_DEFAULT);
    swi_format(log->verdict, sizeof log->verdict, "%s", report.analysis.verdict);
    swi_fault_report_deinit(&report);
    if (log->error == 0 && log->save)
        log->error =
            swi_log_save(&settings->dir, &log->fault, log->text.at, log->text.count, &log->name);
}

static void make_on_reporter(void *argument)
{
    struct swi_emergency_report *log = argument;
    struct swi_runtime_threads *threads = swi_monitor_settings.threads;
    /* Without a context, the asker's stack can be read only once it is blocked. */
    if (!log->fault.regs.known)
        swi_mailbox_let_asker_sleep(&threads->reporter_box, swi_now() + 200 * SWI_MS);
    int ticket = swi_reserve_open();
    make(log, threads->symbolizer);
    swi_reserve_close(ticket);
}

/* The reporter gets a copy of its own, which it may still be using after we have given up. */
static bool ask_reporter(struct swi_emergency_report *log)
{
    struct swi_runtime_threads *threads = swi_runtime_threads_to_ask();
    if (!threads)
        return false;
    struct swi_emergency_report *copy = swi_map(sizeof *copy, NULL);
    if (!copy)
        return false;
    *copy = *log;
    int result = swi_mailbox_call(&threads->reporter_box, make_on_reporter, copy,
                                  swi_now() + REPORTER_PATIENCE);
    if (result == 0)
        *log = *copy;
    if (result != -EINPROGRESS)
        swi_unmap(copy, sizeof *copy);
    return result == 0;
}

void swi_make_emergency_report(struct swi_emergency_report *log)
{
    log->fault.omits_messages |= swi_monitor_settings.omits_messages;
    if (ask_reporter(log))
        return;
    struct swi_symbolizer *symbolizer = NULL;
    swi_symbolizer_create(NULL, &symbolizer);
    make(log, symbolizer);
    if (symbolizer)
        swi_symbolizer_destroy(symbolizer);
}

void swi_flush_before_death(void)
{
    struct swi_runtime_threads *threads = swi_runtime_threads_to_ask();
    if (threads)
        swi_mailbox_call(&threads->reporter_box, swi_monitor_settings.flush_captures, NULL,
                         swi_now() + SWI_SECOND);
}
