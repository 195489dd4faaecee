/* Learns what kind of frame stands at a code address, and keeps that in the cache. */
#include "unwind/sites.h"

/* The most ranges that one miss adds, and the most rows that it reads for them. */
enum { RANGES_A_MISS = 32, ROWS_A_MISS = 4096 };

/* What was read to learn of a site. */
struct lesson {
    struct swi_code_region region;
    struct swi_fde fde; /* if the site is tabled */
    struct swi_rule rule;
};

static bool find_region(struct swi_unwinder *unwinder, uint64_t pc, struct swi_code_region *region)
{
    return pc >= SWI_MARK_LIMIT && unwinder->view->find(unwinder->view->context, pc, region);
}

static bool find_fde(struct swi_unwinder *unwinder, const struct swi_code_region *region,
                     uint64_t pc, struct swi_fde *fde)
{
    return swi_ehframe_find(&unwinder->code.view, region, &unwinder->index, pc, fde);
}

bool swi_code_function(struct swi_unwinder *unwinder, uint64_t pc, struct swi_span *function)
{
    struct swi_code_region region;
    struct swi_fde fde;
    if (!find_region(unwinder, pc, &region) || !find_fde(unwinder, &region, pc, &fde))
        return false;
    *function = fde.code;
    return true;
}

bool swi_code_function_before(struct swi_unwinder *unwinder, uint64_t pc, struct swi_span *function)
{
    struct swi_code_region region;
    struct swi_fde fde;
    if (!find_region(unwinder, pc, &region) || !find_fde(unwinder, &region, pc, &fde) ||
        !swi_ehframe_previous(&unwinder->code.view, &fde))
        return false;
    *function = fde.code;
    return true;
}

bool swi_code_call_before(struct swi_unwinder *unwinder, uint64_t pc, struct swi_instruction *call)
{
    for (const uint8_t *size = swi_convention.call_sizes; *size; size++) {
        uint8_t byte;
        if (!swi_decode_at(&unwinder->code.view, pc - *size, call) || call->flow != SWI_FLOW_CALL ||
            call->size != *size)
            continue;
        /* The end of one instruction and a short indirect call can look like a direct call. */
        bool dubious = call->target && swi_convention.call_sizes[1] &&
                       !swi_memory_read(&unwinder->code.view, call->target, &byte, 1);
        if (!dubious)
            return true;
    }
    return false;
}

static bool fits_site(struct swi_place place)
{
    return swi_place_is(place, SWI_PLACE_MEMORY, SWI_BASE_CFA) && place.offset <= -SWI_WORD &&
           place.offset >= INT16_MIN;
}

static void summarize(const struct swi_rule *rule, struct swi_site *site)
{
    struct swi_place cfa = rule->cfa.place;
    struct swi_place fp = rule->saved[SWI_REG_FP];
    struct swi_place pc = rule->saved[SWI_REG_PC];
    site->kind = pc.kind == SWI_PLACE_UNDEFINED ? SWI_SITE_ROOT : SWI_SITE_COMPLEX;
    if (rule->signal_frame) {
        site->frame_flags = 0; /* the handler returns to the trampoline's first instruction */
        return;
    }
    site->delivers_exception = swi_rule_delivers_exception(rule);
    if (site->delivers_exception || cfa.kind != SWI_PLACE_VALUE ||
        (cfa.base != SWI_REG_SP && cfa.base != SWI_REG_FP) || rule->cfa.scale || cfa.vg_factor ||
        !fits_site(pc) || (fp.kind != SWI_PLACE_SAME && !fits_site(fp)) ||
        rule->saved[SWI_REG_SP].kind != SWI_PLACE_SAME)
        return;
    site->kind = cfa.base == SWI_REG_SP ? SWI_SITE_SP : SWI_SITE_FP;
    site->cfa_offset = cfa.offset;
    site->return_offset = (int16_t)pc.offset;
    site->fp_offset = (int16_t)(fp.kind == SWI_PLACE_SAME ? 0 : fp.offset);
}

static bool table_rule(struct swi_unwinder *unwinder, uint64_t pc, struct swi_site *site,
                       struct lesson *lesson)
{
    const struct swi_memory *memory = &unwinder->code.view;
    const struct swi_fde *fde = &lesson->fde;
    site->tabled = find_fde(unwinder, &lesson->region, pc, &lesson->fde);
    if (!site->tabled)
        return false;
    bool found = swi_cfi_rule(memory, fde, pc, &lesson->rule);
    /* libunwind cannot give a rule in terms of VG, and some versions read another register. Nor is
     * it asked about registers that a call may change. */
    bool is_special =
        found && (swi_rule_reads_vg(&lesson->rule) || swi_rule_delivers_exception(&lesson->rule));
    struct swi_rule theirs;
    if (!unwinder->uses_libunwind || is_special || !swi_libunwind_rule(memory, fde, pc, &theirs))
        return found;
    lesson->rule = theirs;
    return true;
}

/* Code that cannot be read gets the benefit of the doubt. */
static bool follows_call(struct swi_unwinder *unwinder, uint64_t pc)
{
    struct swi_instruction call;
    uint8_t byte;
    return swi_code_call_before(unwinder, pc, &call) ||
           !swi_memory_read(&unwinder->code.view, pc - 1, &byte, 1);
}

/* makecontext and its like plant a return address that is the start of an outermost function. */
static void classify_planted(struct swi_unwinder *unwinder, struct swi_site *site,
                             struct lesson *lesson)
{
    bool is_root = swi_machine_is_root(&unwinder->code.view, site->pc) ||
                   (table_rule(unwinder, site->pc, site, lesson) &&
                    lesson->rule.saved[SWI_REG_PC].kind == SWI_PLACE_UNDEFINED &&
                    site->pc - lesson->fde.code.start < SWI_INSTRUCTION_MAX_BYTES);
    site->kind = is_root ? SWI_SITE_ROOT : SWI_SITE_NOT_CALL;
    site->frame_flags = 0;
}

static void classify(struct swi_unwinder *unwinder, struct swi_site *site, struct lesson *lesson)
{
    struct swi_rule *rule = &lesson->rule;
    const struct swi_memory *memory = &unwinder->code.view;
    bool is_return = site->role == SWI_ROLE_RETURN;
    site->follows_clone = !is_return && swi_machine_follows_clone(memory, site->pc);
    if (swi_machine_signal_rule(memory, site->pc, rule)) {
        summarize(rule, site);
        return;
    }
    bool has_rule = table_rule(unwinder, swi_site_instruction(site->pc, site->role), site, lesson);
    if (is_return && !(has_rule && rule->signal_frame) && !follows_call(unwinder, site->pc))
        classify_planted(unwinder, site, lesson);
    else if (is_return && swi_machine_is_root(memory, site->pc))
        site->kind = SWI_SITE_ROOT;
    else if (has_rule ||
             swi_rule_from_epilogue(&unwinder->explorer, memory, site->pc, is_return, rule))
        summarize(rule, site);
}

static bool learn(struct swi_unwinder *unwinder, uint64_t pc, enum swi_role role,
                  struct swi_site *site, struct lesson *lesson)
{
    struct swi_code_region *region = &lesson->region;
    /* A signal trampoline may be the first thing in its mapping. */
    if (!find_region(unwinder, swi_site_instruction(pc, role), region) &&
        (role != SWI_ROLE_RETURN || pc % SWI_BLOCK_BYTES || !find_region(unwinder, pc, region)))
        return false;
    *site = (struct swi_site){.pc = pc,
                              .module = region->module,
                              .role = (uint8_t)role,
                              .kind = SWI_SITE_NO_RULE,
                              .frame_flags = role == SWI_ROLE_RETURN ? SWI_FRAME_RETURN : 0};
    classify(unwinder, site, lesson);
    /* JIT code is rewritten without notice. A return address that is met again is very likely the
     * same call; of any other address that cannot be said. */
    site->lasting = region->eh_frame_hdr || region->eh_frame ||
                    (role == SWI_ROLE_RETURN && site->kind != SWI_SITE_NOT_CALL);
    return true;
}

static void keep_rule(struct swi_unwinder *unwinder, const struct swi_site *site,
                      const struct swi_rule *rule)
{
    *swi_cache_rule(&unwinder->cache, site->pc) =
        (struct swi_cached_rule){site->pc, site->role, *rule};
}

struct likeness {
    struct swi_cache *cache;
    const struct swi_code_region *region;
    struct swi_site_range range; /* the one being put together */
    size_t rows;
    size_t ranges;
};

static void end_range(struct likeness *likeness)
{
    if (likeness->range.end > likeness->range.site.pc && likeness->ranges++ < RANGES_A_MISS)
        swi_cache_insert_range(likeness->cache, &likeness->range);
}

static bool visit_row(void *context, struct swi_span code, const struct swi_rule *rule)
{
    struct likeness *likeness = context;
    struct swi_site *site = &likeness->range.site;
    struct swi_site row = {0};
    summarize(rule, &row);
    if (row.kind == site->kind && row.cfa_offset == site->cfa_offset &&
        row.return_offset == site->return_offset && row.fp_offset == site->fp_offset &&
        code.start >= likeness->region->start && code.end <= likeness->region->end) {
        if (code.start != likeness->range.end) {
            end_range(likeness);
            site->pc = code.start;
        }
        likeness->range.end = code.end;
    }
    return likeness->ranges < RANGES_A_MISS && ++likeness->rows < ROWS_A_MISS;
}

/* One rule serves nearly all of a function's body, where the next samples and calls will be. */
static void keep_like_rows(struct swi_unwinder *unwinder, const struct swi_site *site,
                           const struct lesson *lesson)
{
    struct likeness likeness = {&unwinder->cache, &lesson->region, .range.site = *site};
    swi_cfi_each_row(&unwinder->code.view, &lesson->fde, visit_row, &likeness);
    end_range(&likeness);
}

static void keep_site(struct swi_unwinder *unwinder, const struct swi_site *site,
                      const struct lesson *lesson)
{
    if (site->kind <= SWI_SITE_FP && site->tabled && !site->follows_clone)
        keep_like_rows(unwinder, site, lesson);
    if (site->role == SWI_ROLE_RETURN || !swi_cache_find_range(&unwinder->cache, site->pc))
        swi_cache_insert(&unwinder->cache, site);
}

/* A range gives the rule. That a return address follows a call still has to be read. */
static bool find_in_ranges(struct swi_unwinder *unwinder, uint64_t pc, enum swi_role role,
                           struct swi_site *site)
{
    const struct swi_memory *memory = &unwinder->code.view;
    const struct swi_site *range =
        swi_cache_find_range(&unwinder->cache, swi_site_instruction(pc, role));
    bool is_return = role == SWI_ROLE_RETURN;
    struct swi_rule rule;
    if (!range || (is_return && (!follows_call(unwinder, pc) || swi_machine_is_root(memory, pc) ||
                                 swi_machine_signal_rule(memory, pc, &rule))))
        return false;
    *site = *range;
    site->pc = pc;
    site->role = (uint8_t)role;
    site->frame_flags = is_return ? SWI_FRAME_RETURN : 0;
    if (is_return)
        swi_cache_insert(&unwinder->cache, site);
    return true;
}

bool swi_site_find(struct swi_unwinder *unwinder, uint64_t pc, enum swi_role role,
                   struct swi_site *site)
{
    const struct swi_site *cached = swi_cache_find(&unwinder->cache, pc, role);
    if (cached)
        *site = *cached;
    if (cached || find_in_ranges(unwinder, pc, role, site)) {
        unwinder->counters.cache_hits++;
        return true;
    }
    struct lesson lesson;
    if (!learn(unwinder, pc, role, site, &lesson))
        return false;
    unwinder->counters.cache_misses++;
    if (site->lasting)
        keep_site(unwinder, site, &lesson);
    if (site->kind == SWI_SITE_COMPLEX)
        keep_rule(unwinder, site, &lesson.rule);
    return true;
}

bool swi_site_rule(struct swi_unwinder *unwinder, const struct swi_site *site,
                   struct swi_rule *rule)
{
    const struct swi_cached_rule *cached = swi_cache_rule(&unwinder->cache, site->pc);
    /* A complex rule has just been kept if its site is not lasting. */
    if (cached->pc == site->pc && cached->role == site->role &&
        (site->lasting || site->kind == SWI_SITE_COMPLEX)) {
        *rule = cached->rule;
        return true;
    }
    struct swi_site fresh;
    struct lesson lesson;
    if (!learn(unwinder, site->pc, site->role, &fresh, &lesson) || fresh.kind > SWI_SITE_COMPLEX)
        return false;
    *rule = lesson.rule;
    keep_rule(unwinder, site, rule);
    return true;
}
