/* Deadlines that nest. The watchdog reads a level while its thread may change it. It trusts what it
 * has read only if the level's mark, which is stored last with release order, is still the same. */
#include "monitor/scopes.h"

#include "base/clock.h"
#include "base/writer.h"
#include "process/memory.h"
#include "process/thread_slots.h"

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)

struct level {
    uint64_t began_ns; /* 0 once it has ended */
    uint64_t deadline_ns;
    const char *name;
    uint64_t serial;
};

struct swi_thread_scopes {
    struct swi_thread_slot slot;
    uint64_t opened;
    uint64_t checked_ns; /* when the slot's tid was last checked */
    uint64_t depth;      /* no level from here on is open */
    struct swi_stall stall;
    struct level levels[SWI_SCOPES_KEPT];
};

static struct swi_thread_slots slots;

static void release(void *slot)
{
    STORE(((struct swi_thread_scopes *)slot)->depth, 0);
    swi_thread_slot_free(slot);
}

__attribute__((constructor(101))) static void create_slots(void)
{
    swi_thread_slots_init(&slots, sizeof(struct swi_thread_scopes), release);
}

__attribute__((destructor(101))) static void delete_slots(void)
{
    swi_thread_slots_deinit(&slots);
}

static uint64_t open_depth(const struct swi_thread_scopes *thread)
{
    uint64_t depth = LOAD(thread->depth);
    while (depth && !LOAD(thread->levels[depth - 1].began_ns))
        depth--;
    return depth;
}

static struct swi_work work_of(const struct level *level)
{
    uint64_t began_ns = LOAD(level->began_ns);
    return (struct swi_work){began_ns, LOAD(level->deadline_ns)};
}

void swi_scope_begin(struct swi_scope *scope, const char *name, uint64_t deadline_ns)
{
    struct swi_thread_scopes *thread = deadline_ns ? swi_thread_slot_get(&slots) : NULL;
    scope->thread = NULL;
    if (!thread)
        return;
    uint64_t now = swi_coarse_now();
    uint64_t depth = open_depth(thread);
    if (depth) {
        struct swi_work outer = work_of(&thread->levels[depth - 1]);
        if (depth == SWI_SCOPES_KEPT || outer.began_ns + outer.deadline_ns <= now + deadline_ns)
            return;
    } else if (now != thread->checked_ns) {
        /* A fork before sw_prepare() has run no handler of ours. */
        thread->checked_ns = now;
        STORE(thread->slot.tid, swi_cached_tid());
    }
    struct level *level = &thread->levels[depth];
    STORE(level->deadline_ns, deadline_ns);
    STORE(level->name, name);
    STORE(level->serial, ++thread->opened);
    STORE(level->began_ns, now);
    STORE(thread->depth, depth + 1);
    *scope = (struct swi_scope){thread, level->serial, depth};
    swi_work_has_begun(deadline_ns);
}

static __attribute__((noinline)) void add_overrun(struct swi_thread_scopes *thread,
                                                  const struct level *level)
{
    struct swi_marked_work marked = {&thread->stall, work_of(level),
                                     .tid = swi_thread_slot_tid(&thread->slot)};
    swi_format(marked.name, sizeof marked.name, "%s", LOAD(level->name));
    swi_add_overrun(&marked);
}

void swi_scope_end(const struct swi_scope *scope)
{
    struct swi_thread_scopes *thread = scope->thread;
    if (!thread)
        return;
    struct level *level = &thread->levels[scope->level];
    uint64_t depth = LOAD(thread->depth);
    if (scope->level >= depth || LOAD(level->serial) != scope->serial)
        return;
    if (swi_is_overdue(work_of(level), swi_coarse_now()))
        add_overrun(thread, level);
    while (depth > scope->level)
        STORE(thread->levels[--depth].began_ns, 0);
}

/* The scope may end, and its name be freed, at any moment. */
static void read_name(const char *name, char label[SWI_LABEL_BYTES])
{
    char text[SWI_LABEL_BYTES] = "";
    swi_own_memory.read(swi_own_memory.context, (uintptr_t)name, text, sizeof text - 1);
    swi_format(label, SWI_LABEL_BYTES, "%s", *text ? text : "scope");
}

void swi_scopes_visit(const struct swi_work_visitor *visitor)
{
    for (struct swi_thread_slot *slot = swi_thread_slots_first(&slots); slot; slot = slot->next) {
        struct swi_thread_scopes *thread = (struct swi_thread_scopes *)slot;
        uint64_t depth = open_depth(thread);
        const struct level *level = &thread->levels[depth ? depth - 1 : 0];
        struct swi_marked_work marked = {&thread->stall, work_of(level),
                                         .tid = swi_thread_slot_tid(slot)};
        if (depth && !thread->stall.reports && swi_is_overdue(marked.work, visitor->now_ns))
            read_name(LOAD(level->name), marked.name);
        if (!depth || LOAD(level->began_ns) != marked.work.began_ns)
            marked.work = (struct swi_work){0};
        visitor->visit(visitor->context, &marked);
    }
}

void swi_scopes_reset_after_fork(void)
{
    struct swi_thread_scopes *own = swi_thread_slots_reset_after_fork(&slots);
    if (own)
        own->depth = 0;
}
