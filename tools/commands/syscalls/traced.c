/* Sums a child's system calls from their tracepoints. */
#include "stackwatch/pmu.h"
#include "tools/cli.h"
#include "tools/commands/syscalls/methods.h"

#include <sys/resource.h>

#define READ_PERIOD_NS (20 * SWI_MS)

enum { MAX_ERRNO = 4095 };

static uint32_t add_known(struct swi_profile *profile, const char *text)
{
    return strcmp(text, "UNKNOWN") != 0 ? swi_profile_add_string(profile, text) : 0;
}

static uint32_t add_frame(struct swi_profile *profile, int pid, const struct Symbol *symbol)
{
    const struct swi_module module = {.bias = symbol->addr - symbol->codeMapAddr,
                                      .path = add_known(profile, symbol->module),
                                      .build_id = add_known(profile, symbol->buildId),
                                      .pid = pid};
    uint32_t name = add_known(profile, symbol->symbolName);
    const struct swi_frame frame = {
        .pc = symbol->addr,
        .module = module.path ? swi_profile_add_module(profile, &module) : 0,
        .function = name && module.path ? symbol->codeMapAddr - symbol->offset : 0,
        .name = name,
    };
    return swi_profile_add_frame(profile, &frame);
}

static uint32_t add_stack(struct swi_profile *profile, const struct PmuTraceData *call)
{
    const struct Stack *link = call->stack;
    while (link && link->next)
        link = link->next;
    uint32_t stack = 0;
    for (; link; link = link->prev)
        stack = swi_profile_add_stack(profile, stack, add_frame(profile, call->pid, link->symbol));
    return profile->out_of_memory ? 0 : stack;
}

static void add_call(struct swi_syscall_sums *sums, struct swi_syscall_row *row,
                     const struct PmuTraceData *call)
{
    uint64_t duration_ns = (uint64_t)(call->elapsedTime * (double)SWI_MS + 0.25);
    swi_row_add(row, duration_ns, call->returnValue < 0 && call->returnValue >= -MAX_ERRNO);
    struct swi_slow_call *slow = swi_sums_rank(sums, duration_ns);
    if (!slow)
        return;
    memcpy(slow->name, row->name, sizeof slow->name);
    memcpy(slow->comm, call->comm, strnlen(call->comm, sizeof slow->comm - 1));
    slow->result = call->returnValue;
    slow->pid = call->pid;
    slow->tid = call->tid;
    slow->stack = add_stack(&sums->profile, call);
}

/* A read that fails has counted its calls as lost. */
static void read_calls(int pd, struct swi_syscall_sums *sums)
{
    struct PmuTraceData *calls;
    struct swi_syscall_row *row = NULL;
    int count = PmuTraceRead(pd, &calls);
    for (int i = 0; i < count; i++) {
        if (!i || calls[i].funcs != calls[i - 1].funcs)
            row = swi_sums_row(sums, calls[i].funcs);
        if (row)
            add_call(sums, row, &calls[i]);
        else
            sums->lost++;
    }
    PmuTraceDataFree(calls);
}

/* The child has its own limit already. We need a few descriptors for each CPU. */
static int open_with_room(const struct PmuTraceAttr *attr)
{
    struct rlimit given = {0};
    if (!getrlimit(RLIMIT_NOFILE, &given))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){given.rlim_max, given.rlim_max});
    const struct sw_trace_opts opts = {.size = sizeof opts, .slow_stacks = true};
    int pd = sw_trace_open(attr, &opts);
    if (pd < 0 && given.rlim_max)
        setrlimit(RLIMIT_NOFILE, &given);
    return pd;
}

static int open_trace(int pid, const struct swi_syscall_set *calls, bool stacks)
{
    const char *names[SWI_SYSCALL_LIMIT];
    struct PmuTraceAttr attr = {.funcs = names,
                                .pidList = &pid,
                                .numPid = 1,
                                .callStack = stacks,
                                .symbolMode = RESOLVE_ELF};
    for (int number = 0; calls && number < SWI_SYSCALL_LIMIT; number++)
        if (calls->has[number])
            names[attr.numFuncs++] = swi_syscall_name(number);
    return open_with_room(&attr);
}

static void follow(int pd, struct swi_child *child, struct swi_syscall_sums *sums)
{
    PmuTraceEnable(pd);
    swi_child_resume(child);
    while (!swi_child_wait(child, READ_PERIOD_NS))
        read_calls(pd, sums);
    PmuTraceDisable(pd);
    read_calls(pd, sums);
    struct sw_trace_counts counts = {.size = sizeof counts};
    sw_trace_get_counts(pd, &counts);
    sums->lost += counts.lost;
    sums->unfinished = counts.unfinished;
}

int swi_trace_child(struct swi_child *child, const struct swi_syscall_set *calls,
                    struct swi_syscall_sums *sums)
{
    if (swi_child_start(child, NULL))
        return SWI_EXIT_FAILURE;
    int pd = open_trace(child->pid, calls, sums->slow_wanted != 0);
    if (pd >= 0) {
        follow(pd, child, sums);
        PmuTraceClose(pd);
        return SWI_EXIT_OK;
    }
    swi_child_discard(child);
    if (Perrorno() != LIBPERF_ERR_NO_PERMISSION && Perrorno() != LIBPERF_ERR_INVALID_EVENT)
        return swi_complain("%s", Perror());
    sums->sampled = true;
    swi_format(sums->why_sampled, sizeof sums->why_sampled, "%s", Perror());
    return SWI_EXIT_OK;
}
