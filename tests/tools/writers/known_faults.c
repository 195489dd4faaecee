/* Writes a capture with a made-up fault: known_faults hang|deadlock|crash|events OUT. */
#include "report/capture/capture.h"
#include "tests/fault/records.h"

#include <fcntl.h>
#include <signal.h>

#define HOSTILE "</script><img src=x onerror=alert(1)><!--"

enum { POOL_THREADS = 200, HELPER = 900 };

static void waits_for_mutex(struct swi_thread_state *state, int owner, const char *name)
{
    struct swi_lock_wait lock = {.kind = SWI_WAIT_MUTEX, .address = 0x1000, .owner = owner};
    waits(state, lock, name);
}

static void add_pool(void)
{
    for (int i = 0; i < POOL_THREADS; i++) {
        char name[16];
        thread(PID + 10 + i, swi_format(name, sizeof name, "pool-%d", i), "start;take_job", "futex",
               60000);
    }
}

static void add_helper(struct swi_thread_state *reader)
{
    reader->wait.kind = SWI_WAIT_PIPE;
    uses(reader, 4, "pipe:[77]");
    *swi_rows_push(&profile->faults.holders, &reader->wait.holders) =
        (struct swi_holder){HELPER, HELPER, .certain = true, .name = string("helper")};
    add_pool();
    struct swi_thread_state *helper = thread(HELPER, "helper", NULL, "clock_nanosleep", 0);
    helper->pid = HELPER;
    helper->stack = add_samples(profile, helper->thread, "main;nap", NOW, 1, "clock_nanosleep");
    profile->samples.count--;
}

static void add_context(void)
{
    struct swi_faults *faults = &profile->faults;
    *swi_rows_push(&faults->notes, &record->notes) =
        (struct swi_fault_note){string("version"), string("1.4 " HOSTILE)};
    *swi_rows_push(&faults->thread_notes, &record->thread_notes) =
        (struct swi_thread_note){PID + 1, string("request"), string("GET " HOSTILE)};
    *swi_rows_push(&faults->breadcrumbs, &record->breadcrumbs) =
        (struct swi_breadcrumb){-1500 * (int64_t)SWI_MS, PID, string("clicked " HOSTILE)};
}

static void follow_up(enum swi_fault_stage stage, uint64_t length_ms)
{
    struct swi_fault_record later = profile->faults.records.at[0];
    later.stage = (uint8_t)stage;
    later.at_ns += length_ms * SWI_MS - later.length_ns;
    later.length_ns = length_ms * SWI_MS;
    *swi_vec_push(&profile->faults.records) = later;
}

/* After a minute of two other waits, "app" waits 1 s for "db", which waits for another process. */
static void hang(void)
{
    stall(SWI_FAULT_HANG, PID, 1000);
    waits_for_mutex(thread(PID, "app", "main;on_click;~lookup", "futex", 1000), PID + 1, "db_lock");
    earlier(PID, "main;load_config", "read", 60000, 4000);
    earlier(PID, "main;next_event", "poll", 4000, 1000);
    add_helper(thread(PID + 1, "db", "start;[" HOSTILE "]", "read", 2000));
    add_context();
    swi_add_shares(profile, record);
    follow_up(SWI_STAGE_GOES_ON, 2000);
    follow_up(SWI_STAGE_ENDED, 3500);
}

static void deadlock(void)
{
    stall(SWI_FAULT_DEADLOCK, PID, 1000);
    waits_for_mutex(thread(PID, "app", "main;debit", "futex", 1000), PID + 1, "accounts");
    waits_for_mutex(thread(PID + 1, "audit", "start;check", "futex", 1000), PID, "journal");
}

static void abort_in_recursion(void)
{
    char stack[1024];
    struct swi_writer out = swi_writer_to_buffer(stack, sizeof stack);
    swi_put_string(&out, "main");
    for (int i = 0; i < 40; i++)
        swi_put_string(&out, ";walk;visit");
    swi_put_string(&out, ";~check_row;fail");
    crash(SIGABRT, SI_TKILL, 0, PID);
    record->reason = (struct swi_reason){SWI_REASON_ASSERTION, string("row > 0 " HOSTILE), 0, 0};
    thread(PID, "app", stack, NULL, 100)->stack_is_sample = false;
}

/* No fault: 30 samples of one event, and 10 of another in a namesake from another module. */
static void events(void)
{
    profile->faults.records.count = 0;
    uint32_t stack = add_samples(profile, add_thread(profile, PID, "app"), "poll", NOW, 30, NULL);
    struct swi_frame frame = profile->frames.at[profile->stacks.at[stack].frame];
    struct swi_module module = profile->modules.at[frame.module];
    module.path = string("/opt/app/libother.so");
    frame.module = swi_profile_add_module(profile, &module);
    struct swi_sample sample = profile->samples.at[0];
    sample.stack = swi_profile_add_stack(profile, 0, swi_profile_add_frame(profile, &frame));
    sample.thread = add_thread(profile, PID + 1, "loader");
    sample.event = swi_profile_add_event(profile, "page-faults", 0);
    sample.count = 10;
    swi_profile_add_sample(profile, &sample);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*make)(void);
    } scenes[] = {
        {"hang", hang}, {"deadlock", deadlock}, {"crash", abort_in_recursion}, {"events", events}};
    if (argc != 3)
        return 2;
    new_record(NULL);
    for (size_t i = 0; i < SWI_COUNT_OF(scenes); i++)
        if (strcmp(argv[1], scenes[i].name) == 0)
            scenes[i].make();
    char buffer[4096];
    struct swi_writer out =
        swi_writer_to_fd(open(argv[2], O_WRONLY | O_CREAT | O_TRUNC, 0600), buffer, sizeof buffer);
    return swi_write_capture(&out, profile) || swi_writer_flush(&out) || free_record(NULL);
}
