/* Lists events from perf_event_open, sysfs and tracefs. */
#include "trace/lists.h"

#include "base/sys.h"
#include "perf/event_names.h"
#include "perf/ring.h"
#include "process/proc.h"
#include "trace/syscalls.h"
#include "trace/tracefs.h"

#define DEVICES "/sys/bus/event_source/devices"

enum { NAME_BYTES = 600 };

static void put_name(struct swi_writer *out, const char *name)
{
    swi_put(out, name, strlen(name) + 1);
}

static bool exists(int dir_fd, const char *path)
{
    return swi_sys(SYS_faccessat, dir_fd, path) == 0;
}

static void put_if_it_opens(struct swi_writer *out, const char *name, uint32_t type,
                            uint64_t config)
{
    struct perf_event_attr attr = {.type = type,
                                   .size = sizeof attr,
                                   .config = config,
                                   .disabled = 1,
                                   .exclude_kernel = 1,
                                   .exclude_hv = 1};
    int fd = swi_perf_open(&attr, 0, -1);
    if (fd >= 0)
        put_name(out, name);
    swi_close(&fd);
}

/* Names are perf's, in the order of the kernel's numbers. */
static void list_cache_events(struct swi_writer *out)
{
    static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                         "iTLB",      "branch",    "node"};
    static const char *const outcomes[][2] = {
        {"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}};
    char name[NAME_BYTES];
    for (uint64_t cache = 0; cache < SWI_COUNT_OF(caches); cache++)
        for (uint64_t operation = 0; operation < SWI_COUNT_OF(outcomes); operation++)
            for (uint64_t miss = 0; miss < 2; miss++)
                put_if_it_opens(out,
                                swi_format(name, sizeof name, "%s-%s", caches[cache],
                                           outcomes[operation][miss]),
                                PERF_TYPE_HW_CACHE, cache | operation << 8 | miss << 16);
}

int swi_list_core_events(struct swi_writer *out, struct swi_error *error)
{
    (void)error;
    /* `perf list` leads with the longer of this event's two names. */
    for (uint64_t config = 0; config <= PERF_COUNT_HW_REF_CPU_CYCLES; config++)
        put_if_it_opens(out,
                        config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS
                            ? "branch-instructions"
                            : swi_generic_event_name(PERF_TYPE_HARDWARE, config),
                        PERF_TYPE_HARDWARE, config);
    for (uint64_t config = 0; config < PERF_COUNT_SW_DUMMY; config++)
        put_if_it_opens(out, swi_generic_event_name(PERF_TYPE_SOFTWARE, config), PERF_TYPE_SOFTWARE,
                        config);
    list_cache_events(out);
    return 0;
}

/* A walk through two levels of directories. */
struct walk {
    struct swi_writer *out;
    int root;
    const char *group;
};

static void visit_directory(struct walk *walk, const char *path,
                            void (*visit)(void *walk, const char *name))
{
    int directory = swi_open(walk->root, path, O_RDONLY | O_DIRECTORY);
    if (directory >= 0)
        swi_each_entry(directory, visit, walk);
    swi_close(&directory);
}

/* Files such as "energy-pkg.unit" describe an event. */
static void visit_device_event(void *context, const char *event)
{
    const struct walk *walk = context;
    char name[NAME_BYTES];
    if (!strchr(event, '.'))
        put_name(walk->out, swi_format(name, sizeof name, "%s/%s/", walk->group, event));
}

/* A core's own unit is named "cpu", or has a file "cpus" where a machine may have several. */
static void visit_device(void *context, const char *device)
{
    struct walk *walk = context;
    char path[NAME_BYTES];
    walk->group = device;
    if (strcmp(device, "cpu") != 0 &&
        !exists(walk->root, swi_format(path, sizeof path, "%s/cpus", device)))
        visit_directory(walk, swi_format(path, sizeof path, "%s/events", device),
                        visit_device_event);
}

int swi_list_uncore_events(struct swi_writer *out, struct swi_error *error)
{
    struct walk walk = {.out = out, .root = swi_open(AT_FDCWD, DEVICES, O_RDONLY | O_DIRECTORY)};
    int result = walk.root < 0 ? walk.root : swi_each_entry(walk.root, visit_device, &walk);
    swi_close(&walk.root);
    return result ? swi_fail(error, result, "cannot read " DEVICES ": %s", swi_strerror(result))
                  : 0;
}

static void visit_tracepoint(void *context, const char *event)
{
    const struct walk *walk = context;
    char name[NAME_BYTES];
    if (exists(walk->root, swi_format(name, sizeof name, "%s/%s/id", walk->group, event)))
        put_name(walk->out, swi_format(name, sizeof name, "%s:%s", walk->group, event));
}

static void visit_subsystem(void *context, const char *subsystem)
{
    struct walk *walk = context;
    walk->group = subsystem;
    visit_directory(walk, subsystem, visit_tracepoint);
}

int swi_list_tracepoints(struct swi_writer *out, struct swi_error *error)
{
    struct walk walk = {.out = out, .root = swi_tracefs_open(error)};
    if (walk.root < 0)
        return walk.root;
    int result = swi_each_entry(walk.root, visit_subsystem, &walk);
    swi_close(&walk.root);
    return result ? swi_fail(error, result, "cannot read tracefs: %s", swi_strerror(result)) : 0;
}

int swi_list_all_events(struct swi_writer *out, struct swi_error *error)
{
    swi_list_core_events(out, error);
    int result = swi_list_uncore_events(out, error);
    if (!result || result == -ENOENT)
        result = swi_list_tracepoints(out, error);
    return result == -EACCES || result == -ENOENT ? 0 : result;
}

int swi_list_syscalls(struct swi_writer *out, struct swi_error *error)
{
    (void)error;
    int events = swi_tracefs_open(NULL);
    bool can_tell = events >= 0 && exists(events, "syscalls/sys_enter_read");
    for (int number = 0; number < SWI_SYSCALL_LIMIT; number++) {
        const char *name = swi_tracepoint_name(number);
        char path[NAME_BYTES];
        if (name && (!can_tell ||
                     exists(events, swi_format(path, sizeof path, "syscalls/sys_enter_%s", name))))
            put_name(out, name);
    }
    swi_close(&events);
    return 0;
}
