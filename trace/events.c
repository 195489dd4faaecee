/* Opens a trace's rings, and its events on each thread and CPU. */
#include "trace/events.h"

#include "base/clock.h"
#include "base/index.h"
#include "base/map.h"
#include "base/sys.h"
#include "trace/targets.h"
#include "trace/worker.h"

#include <sys/ioctl.h>

enum {
    /* At a million calls a second, the calls' ring lasts 40 ms without the drainer. */
    CALL_RING_BYTES = 8 << 20,
    CALL_RINGS_TOTAL_BYTES = 128 << 20,
    STACK_RING_FACTOR = 4,
    LEAST_RING_BYTES = 64 << 10,
    STACK_COPY_BYTES = 65528, /* the kernel trims this to what a record can hold */
    FILTER_BYTES = 4096,      /* the kernel takes a page */
    LISTING_ROUNDS = 16,
};

/* perf_event_attr.inherit_thread, of Linux 5.13, in the word that follows read_format. */
#define INHERIT_THREAD (UINT64_C(1) << 35)

struct opening {
    struct swi_trace_events *events;
    const struct swi_trace_options *options;
    struct swi_error *error;
    size_t roles;
    size_t lanes_per_cpu;
    char filters[2][FILTER_BYTES]; /* for entries and for exits */
    struct swi_index attached;     /* tids */
    int result;
};

static int explain(int code, struct swi_error *error)
{
    if (code == -EACCES || code == -EPERM)
        return swi_fail(error, -EACCES, "no permission to trace system calls: " SWI_TRACE_REMEDY);
    if (code == -EMFILE || code == -ENFILE)
        return swi_fail(error, -EMFILE,
                        "too many open files: a trace takes 2 descriptors (3 or 5 with stacks) for "
                        "each thread on each CPU; raise ulimit -n");
    return swi_fail(error, code == -ENODEV ? -ENOENT : code,
                    "cannot open the system call tracepoints: %s", swi_strerror(code));
}

static struct perf_event_attr common_attr(uint32_t type, uint64_t config)
{
    return (struct perf_event_attr){
        .type = type,
        .size = sizeof(struct perf_event_attr),
        .config = config,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW,
        .disabled = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}

static struct perf_event_attr stack_attr(uint32_t type, uint64_t config)
{
    struct perf_event_attr attr = common_attr(type, config);
    attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr.sample_regs_user = SWI_PERF_REGS_MASK;
    attr.sample_stack_user = STACK_COPY_BYTES;
    return attr;
}

static void describe_events(struct swi_trace_events *events, bool stacks)
{
    struct perf_event_attr *attr = &events->attrs[SWI_EVENT_EXIT];
    *attr = common_attr(PERF_TYPE_TRACEPOINT, events->leave.id);
    attr->task = attr->comm = attr->comm_exec = 1;
    attr->mmap = attr->mmap2 = stacks;

    /* Any one register comes with the ABI, which tells a 32-bit program's calls apart. */
    attr = &events->attrs[SWI_EVENT_ENTER];
    *attr = common_attr(PERF_TYPE_TRACEPOINT, events->enter.id);
    attr->sample_type |= PERF_SAMPLE_REGS_USER;
    attr->sample_regs_user = 1;

    events->attrs[SWI_EVENT_ENTER_STACK] = stack_attr(PERF_TYPE_TRACEPOINT, events->enter.id);
    events->attrs[SWI_EVENT_SWITCH_STACK] =
        stack_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
    attr = &events->attrs[SWI_EVENT_CLOCK_STACK];
    *attr = stack_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
    attr->sample_period = 4 * SWI_MS;
    attr->exclude_user = 1;
}

/* The ring belongs to an idle event of the calling thread, so it outlives any traced one. */
static int map_lane(struct swi_lane *lane, size_t size)
{
    struct perf_event_attr attr = common_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attr.watermark = 1;
    attr.wakeup_watermark = (uint32_t)(size / 8);
    lane->fd = swi_perf_open(&attr, 0, lane->cpu);
    return lane->fd < 0 ? lane->fd : swi_perf_ring_map(&lane->ring, lane->fd, size);
}

static int add_lane(struct opening *opening, int cpu, size_t size, bool for_stacks)
{
    struct swi_lane *lane = swi_vec_push(&opening->events->feed.lanes);
    if (lane)
        *lane = (struct swi_lane){
            .fd = -1, .cpu = cpu, .lossy = for_stacks, .wrap = swi_map(SWI_PERF_WRAP_BYTES, NULL)};
    if (!lane || !lane->wrap)
        return explain(-ENOMEM, opening->error);
    int result = map_lane(lane, size);
    if (result && lane->fd >= 0)
        return swi_fail(opening->error, -ENOMEM,
                        "cannot map a ring of %zu KiB: %s; raise ulimit -l or grant CAP_IPC_LOCK",
                        size >> 10, swi_strerror(result));
    return result ? explain(result, opening->error) : 0;
}

static size_t choose_ring_bytes(const struct opening *opening, size_t cpus)
{
    size_t wanted = opening->options->ring_bytes;
    if (!wanted)
        wanted = SWI_MIN((size_t)CALL_RING_BYTES, CALL_RINGS_TOTAL_BYTES / SWI_MAX(cpus, 1));
    size_t size = LEAST_RING_BYTES;
    while (size <= wanted / 2)
        size *= 2;
    return size;
}

static void close_lanes(struct swi_feed *feed)
{
    for (size_t i = 0; i < feed->lanes.count; i++) {
        swi_perf_ring_unmap(&feed->lanes.at[i].ring);
        swi_close(&feed->lanes.at[i].fd);
        swi_unmap(feed->lanes.at[i].wrap, SWI_PERF_WRAP_BYTES);
    }
    swi_vec_deinit(&feed->lanes);
}

static int add_lanes(struct opening *opening)
{
    struct swi_cpu_set cpus;
    swi_online_cpus(&cpus);
    for (size_t size = choose_ring_bytes(opening, cpus.count);; size /= 2) {
        int result = 0;
        for (int cpu = 0; cpu < SWI_CPUS_MAX && !result; cpu++)
            for (size_t i = 0; cpus.has[cpu] && i < opening->lanes_per_cpu && !result; i++)
                result = add_lane(opening, cpu, i ? size * STACK_RING_FACTOR : size, i != 0);
        /* Without CAP_IPC_LOCK, smaller rings may fit the limit on locked memory. */
        if (result != -ENOMEM || size == LEAST_RING_BYTES)
            return result;
        close_lanes(&opening->events->feed);
    }
}

static int open_inherited(struct perf_event_attr attr, int tid, int cpu, bool no_children)
{
    attr.inherit = tid > 0;
    if (no_children) {
        struct perf_event_attr narrow = attr;
        char *flags_at = (char *)&narrow + offsetof(struct perf_event_attr, read_format) + 8;
        uint64_t flags;
        memcpy(&flags, flags_at, sizeof flags);
        flags |= INHERIT_THREAD;
        memcpy(flags_at, &flags, sizeof flags);
        int fd = swi_perf_open(&narrow, tid, cpu);
        if (fd != -EINVAL)
            return fd;
    }
    return swi_perf_open(&attr, tid, cpu);
}

static int add_event(struct opening *opening, enum swi_event_role role, int tid,
                     const struct swi_lane *lane)
{
    const struct perf_event_attr *attr = &opening->events->attrs[role];
    struct swi_open_event *event = swi_vec_push(&opening->events->open);
    if (!event)
        return -ENOMEM;
    event->role = role;
    event->fd = open_inherited(*attr, tid, lane->cpu, opening->options->no_children);
    if (event->fd < 0)
        return event->fd;
    const char *filter = opening->filters[role == SWI_EVENT_EXIT];
    long result = swi_sys(SYS_ioctl, event->fd, PERF_EVENT_IOC_SET_OUTPUT, lane->fd);
    if (!result && *filter && attr->type == PERF_TYPE_TRACEPOINT)
        result = swi_sys(SYS_ioctl, event->fd, PERF_EVENT_IOC_SET_FILTER, filter);
    return (int)result;
}

static bool is_chosen(const struct swi_trace_options *options, int cpu)
{
    for (size_t i = 0; i < options->cpu_count; i++)
        if (options->cpus[i] == cpu)
            return true;
    return !options->cpu_count;
}

/* tid -1 is every thread. One that ends meanwhile is no failure. */
static int attach(struct opening *opening, int tid)
{
    const struct swi_feed *feed = &opening->events->feed;
    int result = 0;
    for (size_t i = 0; i < feed->lanes.count && !result; i += opening->lanes_per_cpu) {
        const struct swi_lane *calls = &feed->lanes.at[i];
        size_t roles = is_chosen(opening->options, calls->cpu) ? opening->roles : 1;
        for (enum swi_event_role role = 0; role < roles && !result; role++)
            result = add_event(opening, role, tid, calls + (role >= SWI_EVENT_ENTER_STACK));
    }
    return result && result != -ESRCH ? explain(result, opening->error) : 0;
}

static void attach_if_new(void *context, int pid, int tid)
{
    struct opening *opening = context;
    struct swi_index_probe probe = swi_index_probe(&opening->attached, (uint64_t)tid);
    if (opening->result || swi_index_next(&opening->attached, &probe) ||
        (pid == swi_getpid() && swi_thread_is_ours(tid)))
        return;
    opening->result = swi_index_add(&opening->attached, (uint64_t)tid, (uint32_t)tid)
                          ? attach(opening, tid)
                          : explain(-ENOMEM, opening->error);
}

/* A thread that we have not reached yet may start another, so list them until none is new. */
static int attach_process(struct opening *opening, int pid)
{
    size_t before = SIZE_MAX;
    for (int round = 0; round < LISTING_ROUNDS && before != opening->attached.count; round++) {
        before = opening->attached.count;
        int result = swi_each_thread(pid, attach_if_new, opening);
        if (result == -EMFILE)
            return explain(result, opening->error);
        if (result && !round)
            return swi_fail(opening->error, -ESRCH, "cannot list the threads of process %d: %s",
                            pid, swi_strerror(result));
    }
    return opening->result;
}

static void write_filter(const struct swi_trace_options *options, bool exits, char *filter)
{
    struct swi_writer out = swi_writer_to_buffer(filter, FILTER_BYTES);
    if (options->calls) {
        swi_put_char(&out, '(');
        swi_put_syscall_filter(&out, options->calls, exits);
        swi_put_string(&out, options->pid_count ? ")" : ")&&");
    }
    /* Draining makes calls too. With a list of processes, the drainer has no events. */
    if (!options->pid_count)
        swi_put_string(&out, "comm!=\"" SWI_TRACE_THREAD_NAME "\"");
}

int swi_events_open(struct swi_trace_events *events, const struct swi_trace_options *options,
                    struct swi_error *error)
{
    static const size_t roles[] = {[SWI_STACKS_NONE] = SWI_EVENT_ENTER + 1,
                                   [SWI_STACKS_ALL] = SWI_EVENT_ENTER_STACK + 1,
                                   [SWI_STACKS_SLOW] = SWI_EVENT_ROLES};
    struct opening opening = {.events = events,
                              .options = options,
                              .error = error,
                              .roles = roles[options->stacks],
                              .lanes_per_cpu = options->stacks ? 2 : 1};
    int result = swi_read_syscall_layouts(&events->enter, &events->leave, error);
    if (result)
        return result;
    describe_events(events, options->stacks != SWI_STACKS_NONE);
    write_filter(options, false, opening.filters[0]);
    write_filter(options, true, opening.filters[1]);
    events->feed.clock_offset_ns = swi_time_namespace_offset();
    result = add_lanes(&opening);
    if (!result && !options->pid_count)
        result = attach(&opening, -1);
    for (size_t i = 0; i < options->pid_count && !result; i++)
        result = attach_process(&opening, options->pids[i]);
    swi_index_deinit(&opening.attached);
    return result;
}

void swi_events_close(struct swi_trace_events *events)
{
    for (size_t i = 0; i < events->open.count; i++)
        swi_close(&events->open.at[i].fd);
    swi_vec_deinit(&events->open);
    close_lanes(&events->feed);
}

void swi_events_switch(const struct swi_trace_events *events, enum swi_event_role role, bool on)
{
    for (size_t i = 0; i < events->open.count; i++)
        if (events->open.at[i].role == role)
            swi_sys(SYS_ioctl, events->open.at[i].fd,
                    on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE);
}

/* Opening an event on a thread takes the lock that it holds while a child copies its events. */
static void await_birth(void *context, int pid, int tid)
{
    (void)context;
    (void)pid;
    struct perf_event_attr attr = common_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    int fd = swi_perf_open(&attr, tid, -1);
    swi_close(&fd);
}

void swi_events_await_births(int pid)
{
    swi_each_thread(pid, await_birth, NULL);
}

uint64_t swi_events_count_entries(const struct swi_trace_events *events)
{
    uint64_t total = 0;
    for (size_t i = 0; i < events->open.count; i++) {
        uint64_t count = 0;
        if (events->open.at[i].role == SWI_EVENT_ENTER)
            swi_sys(SYS_read, events->open.at[i].fd, &count, sizeof count);
        total += count;
    }
    return total;
}
