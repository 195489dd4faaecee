/* Follows each candidate for a caller up the stack, and finds where they all meet. */
#include "unwind/recover/search.h"

#include "unwind/recover/pointers.h"
#include "unwind/recover/recover.h"

enum { MAX_SEARCH_BYTES = 1 << 20, MAX_TRIAL_NESTING = 3 };

void swi_search_init(struct swi_search *search, struct swi_walk *walk, const struct swi_site *site)
{
    *search = (struct swi_search){.walk = walk, .site = site, .top = UINT64_MAX};
}

bool swi_search_read(struct swi_search *search, uint64_t address, uint64_t *word)
{
    struct swi_walk *walk = search->walk;
    if (address >= search->top || address - swi_walk_sp(walk) > MAX_SEARCH_BYTES ||
        !walk->unwinder->trial_steps_left)
        return false;
    if (swi_walk_read(walk, address, word))
        return true;
    search->copy_ended |= walk->stop == SWI_UNWIND_COPY_ENDED;
    return false;
}

static uint64_t sp_of(const struct swi_trial *trial)
{
    return swi_walk_sp(&trial->walk);
}

static bool fail(struct swi_trial *trial, enum swi_unwind_stop stop)
{
    trial->walk.stop = stop;
    return false;
}

/* Checks the frame that the trial has just come to. */
static bool arrive(struct swi_trial *trial, uint64_t callee)
{
    struct swi_walk *walk = &trial->walk;
    trial->callee = walk->left_gap ? 0 : callee;
    bool is_code = walk->role == SWI_ROLE_RETURN
                       ? swi_is_return_address(walk, swi_walk_pc(walk), &trial->site)
                       : swi_site_find(walk->unwinder, swi_walk_pc(walk), walk->role, &trial->site);
    if (!is_code || (trial->callee &&
                     swi_link_between(walk->unwinder, &trial->site, callee) == SWI_LINK_IMPOSSIBLE))
        return fail(trial, SWI_UNWIND_BAD_FRAME);
    return true;
}

/* False at the root too. */
static bool advance(struct swi_trial *trial)
{
    struct swi_walk *walk = &trial->walk;
    if (!walk->unwinder->trial_steps_left || walk->trial_nesting > MAX_TRIAL_NESTING)
        return fail(trial, SWI_UNWIND_NO_RULE);
    walk->unwinder->trial_steps_left--;
    walk->left_gap = false;
    uint64_t callee = swi_site_instruction(trial->site.pc, walk->role);
    enum swi_step step = swi_step_or_recover(walk, &trial->site);
    if (step != SWI_STEP_DONE)
        return fail(trial, step == SWI_STEP_STOPPED ? walk->stop : SWI_UNWIND_NO_RULE);
    return arrive(trial, callee);
}

/* A candidate that was not followed to its end has not been disproved. `top` is the highest sp that
 * it came to on this stack. */
static void give_up(struct swi_search *search, const struct swi_trial *trial, uint64_t top)
{
    search->copy_ended |= trial->walk.stop == SWI_UNWIND_COPY_ENDED && !search->found;
    if (trial->walk.stop == SWI_UNWIND_NO_RULE)
        search->lost_sp = SWI_MAX(search->lost_sp, top);
}

static bool reaches_root(struct swi_search *search, struct swi_trial trial, uint64_t *top)
{
    *top = sp_of(&trial);
    while (advance(&trial))
        if (trial.walk.changed_stack == search->walk->changed_stack)
            *top = sp_of(&trial);
    if (trial.walk.stop != SWI_UNWIND_ROOT)
        give_up(search, &trial, *top);
    return trial.walk.stop == SWI_UNWIND_ROOT;
}

static bool same_frame(const struct swi_trial *a, const struct swi_trial *b)
{
    return sp_of(a) == sp_of(b) && a->site.pc == b->site.pc;
}

static uint64_t fp_of(const struct swi_trial *trial)
{
    const struct swi_regs *regs = &trial->walk.regs;
    return swi_regs_has(regs, SWI_REG_FP) ? regs->value[SWI_REG_FP] : 0;
}

/* Whether the two cannot part again. */
static bool have_merged(const struct swi_trial *a, const struct swi_trial *b)
{
    return same_frame(a, b) &&
           (a->site.kind == SWI_SITE_ROOT || (fp_of(a) == fp_of(b) && a->walk.vg == b->walk.vg));
}

/* A dead frame of the same call, below a caller of another size, makes no difference. */
static bool have_same_pcs(struct swi_trial a, struct swi_trial b)
{
    while (a.site.pc == b.site.pc) {
        if (have_merged(&a, &b))
            return true;
        if (!advance(&a) || !advance(&b))
            break;
    }
    return false;
}

/* Moves `agreed` up to the frame from which it goes the same way as `other`. */
static void meet(struct swi_search *search, struct swi_trial other)
{
    struct swi_trial known = search->agreed;
    struct swi_trial met = known;
    for (bool together = false;;) {
        if (!together)
            met = known;
        together = same_frame(&known, &other);
        if (have_merged(&known, &other))
            break;
        bool known_moves = together || sp_of(&known) < sp_of(&other);
        uint64_t top = sp_of(&other);
        if (known_moves && !advance(&known)) {
            search->conflict |= reaches_root(search, other, &top);
            return;
        }
        if ((together || !known_moves) && !advance(&other)) {
            search->conflict |= other.walk.stop == SWI_UNWIND_ROOT;
            give_up(search, &other, top);
            return;
        }
    }
    search->agreed = met;
    search->differ = true;
    search->found++;
}

static bool is_start_up_call(const struct swi_trial *trial)
{
    return trial->site.kind == SWI_SITE_ROOT && trial->site.frame_flags & SWI_FRAME_RETURN;
}

static bool calls_start_routine(struct swi_trial trial)
{
    return advance(&trial) && is_start_up_call(&trial);
}

static enum swi_link pointer_link(const struct swi_trial *trial, uint64_t callee)
{
    uint64_t target = callee ? swi_reload_call_pointer(&trial->walk) : 0;
    return target ? swi_link_from(trial->walk.unwinder, target, callee) : SWI_LINK_POSSIBLE;
}

/* Whether the candidate is an outer frame of the latest one, and has called the frame that lies
 * below it there. */
static bool calls_elsewhere(struct swi_search *search, const struct swi_trial *trial)
{
    struct swi_trial *latest = &search->latest;
    while (sp_of(latest) < sp_of(trial))
        if (!advance(latest))
            return false;
    if (!same_frame(latest, trial))
        return false;
    if (pointer_link(latest, latest->callee) == SWI_LINK_PROVEN)
        return !trial->callee || pointer_link(latest, trial->callee) == SWI_LINK_IMPOSSIBLE;
    /* A thread's start routine is often reached by a tail call, which leaves no pointer. But it is
     * called once, so only an earlier thread could have left frames of that call. */
    return (search->any_shown || !trial->callee) && calls_start_routine(*trial);
}

static bool is_direct(const struct swi_trial *trial)
{
    return trial->callee &&
           swi_link_between(trial->walk.unwinder, &trial->site, trial->callee) == SWI_LINK_PROVEN;
}

/* _start and clone call only libc's own start-up code. */
static bool is_ruled_out(struct swi_search *search, const struct swi_trial *trial)
{
    if (is_direct(trial))
        return false;
    if (search->found && (is_start_up_call(trial) || calls_elsewhere(search, trial)))
        return true;
    return !swi_may_be_called_indirectly(search->walk->unwinder, search->entry);
}

bool swi_search_offer(struct swi_search *search, const struct swi_walk *guess)
{
    struct swi_trial trial = {.walk = *guess};
    trial.walk.trial_nesting++;
    if (!arrive(&trial, swi_site_instruction(search->site->pc, search->walk->role)) ||
        is_ruled_out(search, &trial))
        return false;
    struct swi_trial with_registers = trial;
    trial.walk.all_registers = search->walk->all_registers;
    size_t before = search->found;
    uint64_t top;
    if (!search->found && reaches_root(search, trial, &top)) {
        search->agreed = trial;
        search->found = 1;
        search->copy_ended = false; /* what ran off the copy has gone past the root */
        /* The root's address alone may be a mere copy, as backtrace() leaves it. */
        search->top = is_start_up_call(&trial) ? UINT64_MAX : top;
    } else if (search->found && !search->differ && have_same_pcs(search->agreed, trial)) {
        search->found++;
    } else if (search->found) {
        meet(search, trial);
    }
    if (search->found == before)
        return false;
    search->latest = with_registers;
    search->any_shown |=
        is_direct(&trial) || pointer_link(&with_registers, trial.callee) == SWI_LINK_PROVEN;
    return true;
}

bool swi_search_offer_register(struct swi_search *search, unsigned reg, uint64_t value)
{
    struct swi_walk guess = *search->walk;
    guess.all_registers = true; /* an outer call may have gone through one of them */
    swi_regs_set(&guess.regs, reg, value);
    return swi_step(&guess, search->site) == SWI_STEP_DONE && swi_search_offer(search, &guess);
}

enum swi_step swi_search_conclude(struct swi_search *search)
{
    struct swi_walk *walk = search->walk;
    if (search->copy_ended)
        return swi_walk_stop(walk, SWI_UNWIND_COPY_ENDED);
    if (!search->found || search->conflict || !walk->unwinder->trial_steps_left)
        return swi_walk_stop(walk, SWI_UNWIND_NO_RULE);
    search->differ |= search->lost_sp != 0;
    while (sp_of(&search->agreed) <= search->lost_sp)
        if (!advance(&search->agreed))
            return swi_walk_stop(walk, SWI_UNWIND_NO_RULE);
    *walk = search->agreed.walk;
    walk->trial_nesting--;
    walk->left_gap |= search->differ;
    return SWI_STEP_DONE;
}
