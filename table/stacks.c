/* The unique stack table. A node is hashed by its whole stack, not by (caller, pc): a known stack
 * then takes one probe and one walk, where the other way takes a probe for each frame. */
#include "table/stacks.h"

#include "base/map.h"

#include <errno.h>

/* A sum of terms that do not depend on each other, so the CPU works on several at once and the
 * leaf's term can be taken off again. `level` counts from the root. */
static uint64_t hash_term(const struct swi_raw_frame *frame, size_t level)
{
    return frame->pc * (UINT64_C(0x9e3779b97f4a7c15) + level * UINT64_C(0xd1b54a32d192ed02));
}

static uint32_t fold(uint64_t sum)
{
    return (uint32_t)(((sum ^ sum >> 32) * UINT64_C(0xbf58476d1ce4e5b9)) >> 32);
}

static uint32_t *bucket_of(const struct swi_stack_table *table, uint32_t hash)
{
    return &table->buckets[hash >> table->bucket_shift];
}

/* Equal hashes prove nothing: compare every frame. */
static bool matches(const struct swi_stack_table *table, uint32_t id,
                    const struct swi_raw_frame *frames, size_t count)
{
    const struct swi_stack_node *node = &table->nodes[id];
    for (const struct swi_raw_frame *frame = frames; frame < frames + count; frame++) {
        if (!id || __builtin_memcmp(&node->frame, frame, sizeof *frame) != 0)
            return false;
        /* A caller is mostly the node just before. As a branch, that lets the CPU run ahead
         * instead of waiting for each link to load. */
        if (__builtin_expect(node->caller == --id, 1)) {
            __asm__("" : "+r"(node)); /* keeps the compiler from merging the two arms */
            node--;
        } else {
            id = node->caller;
            node = &table->nodes[id];
        }
    }
    return !id;
}

static uint32_t find(const struct swi_stack_table *table, uint32_t hash,
                     const struct swi_raw_frame *frames, size_t count)
{
    /* Marks are in no bucket, so a new table touches one page. */
    if (count == 1 && frames->pc < SWI_MARK_END && matches(table, (uint32_t)frames->pc, frames, 1))
        return (uint32_t)frames->pc;
    uint32_t id = *bucket_of(table, hash);
    while (id && !(table->nodes[id].hash == hash && matches(table, id, frames, count)))
        id = table->nodes[id].next;
    return id;
}

static uint32_t add_node(struct swi_stack_table *table, const struct swi_raw_frame *frame,
                         uint32_t caller, uint32_t hash)
{
    uint32_t id = table->free ? table->free : table->untouched++;
    if (table->free)
        table->free = table->nodes[id].next;
    uint32_t *bucket = bucket_of(table, hash);
    table->nodes[id] = (struct swi_stack_node){*frame, caller, *bucket, hash, 0};
    *bucket = id;
    table->used++;
    swi_stack_table_hold(table, caller);
    return id;
}

int swi_stack_table_init(struct swi_stack_table *table, size_t bytes)
{
    /* Between one and two nodes a bucket. */
    uint32_t bucket_bits = 63 - (uint32_t)__builtin_clzll(bytes / (sizeof *table->nodes + 4));
    size_t bucket_bytes = sizeof *table->buckets << bucket_bits;
    *table = (struct swi_stack_table){
        .nodes = swi_map_unforked(bytes, "stackwatch stack table"),
        .bytes = bytes,
        .bucket_shift = 32 - bucket_bits,
        .capacity = (uint32_t)((bytes - bucket_bytes) / sizeof *table->nodes),
        .used = SWI_MARK_END,
        .untouched = SWI_MARK_END,
    };
    if (!table->nodes)
        return -ENOMEM;
    table->buckets = (uint32_t *)(table->nodes + table->capacity);
    for (uint64_t mark = 1; mark < SWI_MARK_END; mark++)
        table->nodes[mark].frame.pc = mark;
    return 0;
}

void swi_stack_table_deinit(struct swi_stack_table *table)
{
    swi_unmap(table->nodes, table->bytes);
    *table = (struct swi_stack_table){0};
}

uint32_t swi_stack_table_insert(struct swi_stack_table *table, const struct swi_raw_frame *frames,
                                size_t count)
{
    uint64_t sum = 0;
    for (size_t level = 0; level < count; level++)
        sum += hash_term(&frames[count - 1 - level], level);

    uint32_t id = 0;
    size_t missing = 0;
    while (missing < count && !(id = find(table, fold(sum), frames + missing, count - missing))) {
        sum -= hash_term(&frames[missing], count - 1 - missing);
        missing++;
    }
    if (missing > table->capacity - table->used)
        return 0;
    while (missing-- > 0) {
        sum += hash_term(&frames[missing], count - 1 - missing);
        id = add_node(table, &frames[missing], id, fold(sum));
    }
    swi_stack_table_hold(table, id);
    return id;
}

void swi_stack_table_release(struct swi_stack_table *table, uint32_t id)
{
    while (id >= SWI_MARK_END && --table->nodes[id].refs == 0) {
        struct swi_stack_node *node = &table->nodes[id];
        uint32_t *link = bucket_of(table, node->hash);
        while (*link != id)
            link = &table->nodes[*link].next;
        *link = node->next;
        node->next = table->free;
        table->free = id;
        table->used--;
        id = node->caller;
    }
}
