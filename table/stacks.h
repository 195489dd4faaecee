/* The unique stack table: a tree of frames in fixed memory, in which stacks share the frames at
 * their root end. A stack's id is its leaf node, and stays valid while someone holds it. A lone
 * mark is always there, and its id is its swi_mark. Signal-safe; not thread-safe. */
#ifndef SWI_TABLE_STACKS_H
#define SWI_TABLE_STACKS_H

#include "table/frame.h"

enum { SWI_TABLE_BYTES_DEFAULT = 1 << 20, SWI_TABLE_BYTES_MIN = 4096 };

struct swi_stack_node {
    struct swi_raw_frame frame;
    uint32_t caller; /* 0 at the root */
    uint32_t next;   /* in its bucket, or among the free nodes */
    uint32_t hash;   /* of the whole stack that ends here */
    uint32_t refs;   /* callees and holders */
};

struct swi_stack_table {
    struct swi_stack_node *nodes;
    uint32_t *buckets;
    size_t bytes;
    uint32_t bucket_shift;
    uint32_t capacity; /* nodes; every id is below this */
    uint32_t used;
    uint32_t untouched; /* nodes from here on have never been used, so are not resident */
    uint32_t free;
};

/* Returns 0 or -ENOMEM. A forked child does not inherit the memory. */
int swi_stack_table_init(struct swi_stack_table *table, size_t bytes);
void swi_stack_table_deinit(struct swi_stack_table *table);

/* Takes at least one frame, leaf first. Returns an id that the caller holds, or 0 if the stack
 * does not fit; the table is then as it was. */
uint32_t swi_stack_table_insert(struct swi_stack_table *table, const struct swi_raw_frame *frames,
                                size_t count);

static inline void swi_stack_table_hold(struct swi_stack_table *table, uint32_t id)
{
    if (id >= SWI_MARK_END)
        table->nodes[id].refs++;
}

/* Frees the frames that no other stack uses. Takes 0 too. */
void swi_stack_table_release(struct swi_stack_table *table, uint32_t id);

#endif
