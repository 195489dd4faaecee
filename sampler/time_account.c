/* Shares a thread's wall time out into sampling periods. */
#include "sampler/time_account.h"

static uint64_t off_cpu_due(const struct swi_ledger *ledger)
{
    int64_t off = (int64_t)(ledger->seen_ns - ledger->next_ns) - ledger->cpu_due;
    return off > 0 ? (uint64_t)off : 0;
}

static uint32_t whole_periods(const struct swi_ledger *ledger, uint64_t ns)
{
    uint64_t period = SWI_MAX(ledger->period_ns, 1);
    return ns < period ? 0 : (uint32_t)SWI_MIN(ns / period, UINT32_MAX);
}

void swi_ledger_see(struct swi_ledger *ledger, uint64_t now_ns, uint64_t cpu_clock)
{
    ledger->cpu_due += (int64_t)swi_minus(cpu_clock, ledger->cpu_clock);
    /* perf's clock counts time that a hypervisor stole and the CPU clock does not. Left alone,
     * that debt would grow, and the stolen time would be given out twice. */
    ledger->cpu_due = SWI_MAX(ledger->cpu_due, -(int64_t)ledger->period_ns);
    ledger->cpu_clock = cpu_clock;
    ledger->seen_ns = now_ns;
}

void swi_ledger_waited(struct swi_ledger *ledger, uint64_t wait_ns)
{
    uint64_t news = swi_minus(wait_ns, ledger->wait_ahead);
    if (wait_ns)
        ledger->wait_ahead = 0;
    /* A thread that was woken looks blocked until it runs, so some may be given out already. */
    ledger->wait_due = SWI_MIN(ledger->wait_due + news, off_cpu_due(ledger));
}

void swi_ledger_not_blocked(struct swi_ledger *ledger, uint64_t ns)
{
    uint64_t unexplained = swi_minus(off_cpu_due(ledger), ledger->wait_due);
    ledger->wait_due += SWI_MIN(ns, unexplained);
    ledger->wait_ahead += SWI_MIN(ns, unexplained);
}

uint32_t swi_ledger_due(const struct swi_ledger *ledger, enum swi_due kind, uint64_t slack_ns)
{
    uint64_t off = off_cpu_due(ledger);
    uint64_t due = kind == SWI_DUE_CPU    ? (uint64_t)SWI_MAX(ledger->cpu_due, 0)
                   : kind == SWI_DUE_WAIT ? SWI_MIN(ledger->wait_due, off)
                                          : swi_minus(off, ledger->wait_due);
    return whole_periods(ledger, swi_minus(due, slack_ns));
}

uint32_t swi_ledger_gap(const struct swi_ledger *ledger, uint64_t time_ns, uint32_t count)
{
    return whole_periods(ledger, swi_minus(time_ns, ledger->next_ns + count * ledger->period_ns));
}

uint64_t swi_ledger_take(struct swi_ledger *ledger, enum swi_due kind, uint32_t count)
{
    uint64_t start_ns = ledger->next_ns;
    uint64_t ns = count * ledger->period_ns;
    ledger->next_ns += ns;
    if (kind == SWI_DUE_CPU)
        ledger->cpu_due -= (int64_t)ns;
    else if (kind == SWI_DUE_WAIT)
        ledger->wait_due = swi_minus(ledger->wait_due, ns);
    return start_ns;
}
