/* Shares a thread's wall time out into sampling periods. */
#include "sampler/time_account.h"

static uint64_t off_cpu_due(const struct swi_time_account *account)
{
    int64_t off = (int64_t)(account->seen_ns - account->next_ns) - account->cpu_due;
    return off > 0 ? (uint64_t)off : 0;
}

static uint32_t whole_periods(const struct swi_time_account *account, uint64_t ns)
{
    uint64_t period = SWI_MAX(account->period_ns, 1);
    return ns < period ? 0 : (uint32_t)SWI_MIN(ns / period, UINT32_MAX);
}

void swi_time_account_see(struct swi_time_account *account, uint64_t now_ns, uint64_t cpu_clock)
{
    account->cpu_due += (int64_t)swi_sub_saturating(cpu_clock, account->cpu_clock);
    /* perf's clock counts time that a hypervisor stole and the CPU clock does not. Left alone,
     * that debt would grow, and the stolen time would be given out twice. */
    account->cpu_due = SWI_MAX(account->cpu_due, -(int64_t)account->period_ns);
    account->cpu_clock = cpu_clock;
    account->seen_ns = now_ns;
}

void swi_time_account_waited(struct swi_time_account *account, uint64_t wait_ns)
{
    uint64_t news = swi_sub_saturating(wait_ns, account->wait_ahead);
    if (wait_ns)
        account->wait_ahead = 0;
    /* A thread that was woken looks blocked until it runs, so some may be given out already. */
    account->wait_due = SWI_MIN(account->wait_due + news, off_cpu_due(account));
}

void swi_time_account_not_blocked(struct swi_time_account *account, uint64_t ns)
{
    uint64_t unexplained = swi_sub_saturating(off_cpu_due(account), account->wait_due);
    account->wait_due += SWI_MIN(ns, unexplained);
    account->wait_ahead += SWI_MIN(ns, unexplained);
}

void swi_time_account_catch_up(struct swi_time_account *account)
{
    if (account->cpu_due <= 3 * (int64_t)account->period_ns)
        account->cpu_due = 0;
    if (account->wait_due < account->period_ns)
        account->wait_due = 0;
}

uint32_t swi_time_account_due(const struct swi_time_account *account, enum swi_due kind,
                              uint64_t slack_ns)
{
    uint64_t off = off_cpu_due(account);
    uint64_t due = kind == SWI_DUE_CPU    ? (uint64_t)SWI_MAX(account->cpu_due, 0)
                   : kind == SWI_DUE_WAIT ? SWI_MIN(account->wait_due, off)
                                          : swi_sub_saturating(off, account->wait_due);
    return whole_periods(account, swi_sub_saturating(due, slack_ns));
}

uint32_t swi_time_account_gap(const struct swi_time_account *account, uint64_t time_ns,
                              uint32_t count)
{
    return whole_periods(
        account, swi_sub_saturating(time_ns, account->next_ns + count * account->period_ns));
}

uint64_t swi_time_account_middle(const struct swi_time_account *account, uint64_t time_ns)
{
    uint64_t period = account->period_ns;
    return time_ns + period / 2 - (time_ns + period - account->next_ns % period) % period;
}

uint64_t swi_time_account_take(struct swi_time_account *account, enum swi_due kind, uint32_t count)
{
    uint64_t start_ns = account->next_ns;
    uint64_t ns = count * account->period_ns;
    account->next_ns += ns;
    if (kind == SWI_DUE_CPU)
        account->cpu_due -= (int64_t)ns;
    else if (kind == SWI_DUE_WAIT)
        account->wait_due = swi_sub_saturating(account->wait_due, ns);
    return start_ns;
}
