/* The table of probes. */
#include "fault/waits/probes.h"

#include "base/arch/syscalls.h"

/* Outside a system call, as in a page fault, and in disk sleep, the kernel's function tells most.
 */
static void add_channel(const struct swi_wait_query *query, struct swi_wait *wait)
{
    char channel[64];
    wait->disk_sleep = query->state == 'D';
    if ((!wait->syscall || wait->disk_sleep) &&
        swi_task_read(query->tasks, query->proc_tid, "wchan", channel, sizeof channel) > 1)
        wait->channel = swi_profile_add_string(query->profile, channel);
}

/* The first that recognizes a wait describes it. */
static const struct {
    swi_wait_probe *probe;
    bool is_cheap;
} probes[] = {
    {swi_probe_vm_lock, false},     {swi_probe_lock, true},   {swi_probe_musl_mutex, true},
    {swi_probe_ownerless, false},   {swi_probe_futex, false}, /* takes any futex that is left */
    {swi_probe_file_lock, false},   {swi_probe_child, false}, {swi_probe_open, false},
    {swi_probe_descriptors, false},
};

void swi_probe_wait(const struct swi_wait_query *query, struct swi_wait *wait)
{
    wait->syscall = swi_profile_add_string(query->profile, swi_syscall_name(query->call->number));
    if (!query->polling)
        add_channel(query, wait);
    for (size_t i = 0; i < SWI_COUNT_OF(probes); i++)
        if ((probes[i].is_cheap || !query->polling) && probes[i].probe(query, wait))
            return;
}

void swi_add_holder(const struct swi_wait_query *query, struct swi_wait *wait,
                    struct swi_holder holder)
{
    struct swi_holder *row = swi_rows_push(&query->profile->faults.holders, &wait->holders);
    if (row)
        *row = holder;
}
