/* Growth and replacement in the cache of code addresses. */
#include "unwind/cache.h"

#include "base/search.h"

void swi_cache_clear(struct swi_cache *cache)
{
    memset(cache->sets, 0, (cache->set_mask + 1) * sizeof cache->sets[0]);
    /* Writing only what is set leaves untouched pages so. */
    for (size_t i = 0; i < SWI_CACHE_FACTS; i++)
        if (cache->facts[i].question)
            cache->facts[i].question = 0;
    for (size_t i = 0; i < SWI_CACHE_RULES; i++)
        if (cache->rules[i].role)
            cache->rules[i].role = 0;
    cache->set_mask = SWI_CACHE_MIN_SETS - 1;
    cache->insertions = 0;
    cache->range_count = 0;
    cache->scan_count = 0;
}

static struct swi_fact *fact_for(struct swi_cache *cache, uint64_t instruction, uint64_t question)
{
    uint64_t hash = (3 * instruction + question + (question >> 60)) * UINT64_C(0x9e3779b97f4a7c15);
    return &cache->facts[(hash >> 32) % SWI_CACHE_FACTS];
}

bool swi_cache_recall(struct swi_cache *cache, uint64_t instruction, uint64_t question,
                      void *answer, size_t size)
{
    const struct swi_fact *fact = fact_for(cache, instruction, question);
    memcpy(answer, fact->answer, size);
    return fact->instruction == instruction && fact->question == question;
}

void swi_cache_remember(struct swi_cache *cache, uint64_t instruction, uint64_t question,
                        const void *answer, size_t size)
{
    struct swi_fact *fact = fact_for(cache, instruction, question);
    *fact = (struct swi_fact){.instruction = instruction, .question = question};
    memcpy(fact->answer, answer, size);
}

/* A free way, or else one of a leaf: return addresses are fewer, and each serves many samples. */
static struct swi_site *choose_way(struct swi_cache *cache, const struct swi_site *newcomer)
{
    struct swi_site *set = cache->sets[swi_cache_hash(newcomer->pc) & cache->set_mask];
    for (size_t way = 0; way < SWI_CACHE_WAYS; way++)
        if (!set[way].role)
            return &set[way];
    for (size_t i = 0; i < SWI_CACHE_WAYS; i++) {
        struct swi_site *site = &set[(cache->insertions + i) % SWI_CACHE_WAYS];
        if (site->role == SWI_ROLE_INSTRUCTION)
            return site;
    }
    return &set[cache->insertions % SWI_CACHE_WAYS];
}

static void double_sets(struct swi_cache *cache)
{
    size_t old_count = cache->set_mask + 1;
    cache->set_mask = 2 * old_count - 1;
    for (size_t set = 0; set < old_count; set++) {
        for (size_t way = 0; way < SWI_CACHE_WAYS; way++) {
            struct swi_site site = cache->sets[set][way];
            cache->sets[set][way].role = 0;
            if (site.role)
                *choose_way(cache, &site) = site;
        }
    }
}

void swi_cache_insert(struct swi_cache *cache, const struct swi_site *site)
{
    size_t sets = cache->set_mask + 1;
    if (++cache->insertions > sets && sets < SWI_CACHE_MAX_SETS)
        double_sets(cache);
    *choose_way(cache, site) = *site;
}

static bool ends_by(const void *item, const void *key)
{
    return ((const struct swi_site_range *)item)->end <= *(const uint64_t *)key;
}

/* The first range that ends after pc, or the count. */
static size_t search_ranges(const struct swi_cache *cache, uint64_t pc)
{
    return swi_partition_point(cache->ranges, cache->range_count, sizeof *cache->ranges, ends_by,
                               &pc);
}

const struct swi_site *swi_cache_find_range(const struct swi_cache *cache, uint64_t pc)
{
    size_t i = search_ranges(cache, pc);
    return i < cache->range_count && cache->ranges[i].site.pc <= pc ? &cache->ranges[i].site : NULL;
}

static void drop_every_other_range(struct swi_cache *cache)
{
    cache->range_count /= 2;
    for (size_t i = 0; i < cache->range_count; i++)
        cache->ranges[i] = cache->ranges[2 * i + cache->insertions % 2];
}

void swi_cache_insert_range(struct swi_cache *cache, const struct swi_site_range *range)
{
    if (cache->range_count == SWI_CACHE_RANGES)
        drop_every_other_range(cache);
    size_t i = search_ranges(cache, range->site.pc);
    if (i < cache->range_count && cache->ranges[i].site.pc < range->end)
        return;
    memmove(cache->ranges + i + 1, cache->ranges + i, (cache->range_count++ - i) * sizeof *range);
    cache->ranges[i] = *range;
}
