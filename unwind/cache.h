/* What is known of each code address met so far, in bounded memory: single addresses in a
 * set-associative cache, and the rest of their functions as sorted ranges. */
#ifndef SWI_UNWIND_CACHE_H
#define SWI_UNWIND_CACHE_H

#include "table/frame.h"
#include "unwind/cfi/rule.h"

enum swi_site_kind {
    SWI_SITE_SP,       /* the CFA is sp + cfa_offset, and the other offsets say the rest */
    SWI_SITE_FP,       /* the same from the frame pointer */
    SWI_SITE_COMPLEX,  /* only the whole rule will do */
    SWI_SITE_ROOT,     /* there is no caller */
    SWI_SITE_NO_RULE,  /* neither a table nor the instructions give one */
    SWI_SITE_NOT_CALL, /* given as a return address, but no call comes before it */
};

/* An address has different rules as an instruction and as a return address. */
enum swi_role { SWI_ROLE_INSTRUCTION = 1, SWI_ROLE_RETURN };

struct swi_site {
    uint64_t pc;
    uint32_t module;
    int32_t cfa_offset;
    int16_t return_offset; /* from the CFA */
    int16_t fp_offset;     /* from the CFA; 0 if the frame pointer has not changed */
    uint8_t role;          /* 0 in a free entry */
    uint8_t kind;
    uint8_t frame_flags : 2;
    bool tabled : 1; /* an unwind table covers it */
    bool follows_clone : 1;
    bool delivers_exception : 1;
    bool lasting : 1; /* it may be cached */
};

enum {
    SWI_CACHE_WAYS = 4,
    SWI_CACHE_MIN_SETS = 128,
    SWI_CACHE_MAX_SETS = 2048,
    SWI_CACHE_RANGES = 8192,
    SWI_CACHE_RULES = 64,
    SWI_CACHE_FACTS = 1024,
    SWI_CACHE_SCANS = 32,
};

/* The instructions from site.pc up to `end`, which all have that site's plain rule. */
struct swi_site_range {
    struct swi_site site;
    uint64_t end;
};

struct swi_cached_rule {
    uint64_t pc;
    uint8_t role;
    struct swi_rule rule;
};

/* Questions about an instruction. Those that involve a second address hold it in the low bits. */
#define SWI_ASK_FRAME_SIZE (UINT64_C(1) << 60)
#define SWI_ASK_CALL_POINTER (UINT64_C(2) << 60)
#define SWI_ASK_LINK (UINT64_C(3) << 60)
#define SWI_ASK_LINK_FROM (UINT64_C(4) << 60)
#define SWI_ASK_CALL_OF_LEAF (UINT64_C(5) << 60)

/* An answer that was read from the code. */
struct swi_fact {
    uint64_t instruction;
    uint64_t question;
    uint64_t answer[2];
};

/* The result of reading a whole module, which costs too much to be done twice. */
struct swi_scan {
    uint64_t entry;
    bool only_called;
};

/* It starts with few sets and doubles them as it fills, so that unused pages stay untouched. */
struct swi_cache {
    size_t set_mask;
    size_t insertions;
    size_t range_count;
    size_t scan_count;
    struct swi_scan scans[SWI_CACHE_SCANS];
    union {
        struct swi_site sets[SWI_CACHE_MAX_SETS][SWI_CACHE_WAYS];
        struct swi_site entries[SWI_CACHE_MAX_SETS * SWI_CACHE_WAYS];
    };
    /* For each entry, the one that came after it in the last walk. A guess, which may be stale. */
    uint16_t callers[SWI_CACHE_MAX_SETS * SWI_CACHE_WAYS];
    struct swi_cached_rule rules[SWI_CACHE_RULES];
    struct swi_fact facts[SWI_CACHE_FACTS];
    struct swi_site_range ranges[SWI_CACHE_RANGES];
};

/* Makes a zeroed cache ready, and touches only its first page. */
static inline void swi_cache_init(struct swi_cache *cache)
{
    cache->set_mask = SWI_CACHE_MIN_SETS - 1;
}

void swi_cache_clear(struct swi_cache *cache);

static inline size_t swi_cache_hash(uint64_t pc)
{
    return (size_t)(pc ^ pc >> 11);
}

/* The entry, or NULL. It lasts until the next insertion. */
static inline const struct swi_site *swi_cache_find(const struct swi_cache *cache, uint64_t pc,
                                                    enum swi_role role)
{
    const struct swi_site *set = cache->sets[swi_cache_hash(pc) & cache->set_mask];
    for (size_t way = 0; way < SWI_CACHE_WAYS; way++)
        if (set[way].pc == pc && set[way].role == role)
            return &set[way];
    return NULL;
}

/* The same for a return address, given the entry of the frame below, which it moves on. A hash of
 * pc cannot start until pc has been loaded; a guess that is only checked against it can. */
static inline const struct swi_site *swi_cache_find_caller(struct swi_cache *cache, uint64_t pc,
                                                           size_t *entry)
{
    size_t guess = cache->callers[*entry];
    const struct swi_site *site = &cache->entries[guess];
    if (__builtin_expect(site->pc != pc || site->role != SWI_ROLE_RETURN, 0)) {
        site = swi_cache_find(cache, pc, SWI_ROLE_RETURN);
        if (!site)
            return NULL;
        guess = (size_t)(site - cache->entries);
        cache->callers[*entry] = (uint16_t)guess;
    }
    *entry = guess;
    return site;
}

/* The range that holds an instruction, or NULL. */
const struct swi_site *swi_cache_find_range(const struct swi_cache *cache, uint64_t pc);

void swi_cache_insert(struct swi_cache *cache, const struct swi_site *site);

/* Does nothing if the range overlaps a known one. */
void swi_cache_insert_range(struct swi_cache *cache, const struct swi_site_range *range);

/* The one entry that may hold the whole rule of pc. */
static inline struct swi_cached_rule *swi_cache_rule(struct swi_cache *cache, uint64_t pc)
{
    return &cache->rules[swi_cache_hash(pc) % SWI_CACHE_RULES];
}

bool swi_cache_recall(struct swi_cache *cache, uint64_t instruction, uint64_t question,
                      void *answer, size_t size);
void swi_cache_remember(struct swi_cache *cache, uint64_t instruction, uint64_t question,
                        const void *answer, size_t size);

#define SWI_RECALL(cache, instruction, question, answer)                                           \
    swi_cache_recall(cache, instruction, question, answer, sizeof *(answer))
#define SWI_REMEMBER(cache, instruction, question, answer)                                         \
    do {                                                                                           \
        _Static_assert(sizeof *(answer) <= 2 * sizeof(uint64_t), "an answer fits a fact");         \
        swi_cache_remember(cache, instruction, question, answer, sizeof *(answer));                \
    } while (0)

#endif
