/* The CPU time that a sampler may spend on looking at threads. */
#include "sampler/cpu_budget.h"

/* A round spends the income of this time. Shorter rounds would spend more of it on waking up. */
#define ROUND_TIME (80 * SWI_MS)

/* The debt that rounds may pay off bit by bit, as the income of this time. It leaves a little of
 * SWI_BUDGET_BURST for the other buckets, each of which can be overdrawn by its last look. */
#define OVERDRAFT (3900 * SWI_MS)

/* What each bucket holds, as the income of this time. */
static const uint64_t capacities[SWI_EXPENSES] = {
    [SWI_FOR_FOCUS] = 8 * SWI_SECOND,
    [SWI_FOR_NEW_THREADS] = 5 * SWI_SECOND,
    [SWI_FOR_ROUNDS] = 3 * SWI_SECOND,
};

static uint64_t income(const struct swi_cpu_budget *budget, uint64_t time_ns)
{
    return time_ns / SWI_US * budget->us_a_second / 1000;
}

static int64_t capacity(const struct swi_cpu_budget *budget, enum swi_expense expense)
{
    return (int64_t)income(budget, capacities[expense]);
}

struct swi_cpu_budget swi_cpu_budget(uint64_t us_a_second, uint64_t now_ns)
{
    struct swi_cpu_budget budget = {.us_a_second = us_a_second, .filled_ns = now_ns};
    for (unsigned expense = 0; expense < SWI_EXPENSES; expense++)
        budget.balance_ns[expense] = capacity(&budget, expense);
    return budget;
}

/* Returns how much of `offered` the bucket took. */
static int64_t fill(struct swi_cpu_budget *budget, enum swi_expense expense, int64_t offered)
{
    int64_t taken = SWI_MIN(offered, capacity(budget, expense) - budget->balance_ns[expense]);
    budget->balance_ns[expense] += taken;
    return taken;
}

void swi_budget_refill(struct swi_cpu_budget *budget, uint64_t now_ns)
{
    const uint64_t longest = 3600 * SWI_SECOND; /* keeps the product in range */
    uint64_t elapsed = swi_sub_saturating(now_ns, budget->filled_ns);
    int64_t earned = (int64_t)income(budget, SWI_MIN(elapsed, longest));
    budget->filled_ns += elapsed;
    int64_t left = earned - fill(budget, SWI_FOR_FOCUS, earned / 3);
    left -= fill(budget, SWI_FOR_NEW_THREADS, earned / 3);
    left -= fill(budget, SWI_FOR_ROUNDS, left);
    left -= fill(budget, SWI_FOR_FOCUS, left);
    fill(budget, SWI_FOR_NEW_THREADS, left);
}

void swi_budget_spend(struct swi_cpu_budget *budget, enum swi_expense expense, uint64_t cpu_ns)
{
    budget->balance_ns[expense] -= (int64_t)cpu_ns;
    budget->spent_ns += cpu_ns;
    if (expense != SWI_FOR_ROUNDS)
        return;
    budget->round_costs_ns[1] = budget->round_costs_ns[0];
    budget->round_costs_ns[0] = cpu_ns;
}

unsigned swi_budget_level(const struct swi_cpu_budget *budget, enum swi_expense expense)
{
    int64_t balance = budget->balance_ns[expense];
    return balance <= 0 ? 0 : (unsigned)SWI_MAX(balance * 100 / capacity(budget, expense), 1);
}

uint64_t swi_focus_age(unsigned level, uint64_t deadline_ns)
{
    /* Most work ends young, and looks at it would use up the bucket. */
    uint64_t lack = swi_sub_saturating(SWI_AMPLE_PERCENT, level) * 100 / SWI_AMPLE_PERCENT;
    return SWI_MAX(deadline_ns / 10, deadline_ns / 10000 * lack * lack * 3 / 4);
}

uint64_t swi_budget_for_round(const struct swi_cpu_budget *budget)
{
    return income(budget, ROUND_TIME) + (uint64_t)SWI_MAX(budget->balance_ns[SWI_FOR_ROUNDS], 0);
}

uint64_t swi_budget_time_to_earn(const struct swi_cpu_budget *budget, uint64_t cpu_ns)
{
    return cpu_ns * 1000 / budget->us_a_second * SWI_US;
}

uint64_t swi_budget_delay(const struct swi_cpu_budget *budget)
{
    uint64_t debt = (uint64_t)SWI_MAX(-budget->balance_ns[SWI_FOR_ROUNDS], 0);
    /* One dear round, such as the first to meet a large library, must not blind us for seconds. */
    uint64_t usual = SWI_MIN(budget->round_costs_ns[0], budget->round_costs_ns[1]);
    uint64_t due = SWI_MAX(SWI_MIN(debt, usual + usual / 2),
                           swi_sub_saturating(debt, income(budget, OVERDRAFT)));
    return swi_budget_time_to_earn(budget, due);
}
