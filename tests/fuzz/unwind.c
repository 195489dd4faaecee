/* The target for the unwinder. The input is a struct scene, the code, its unwind table, and then
 * the stack. A register or stack word whose top byte is a tag points into the code or the stack,
 * so that mutations keep hitting both. */
#include "unwind/unwind.h"
#include "symbolize/elf.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

enum { CODE = 0x400000, STACK = 0x7000000, CAPACITY = 48, CODE_TAG = 0xc0, STACK_TAG = 0x50 };
enum { HAS_HEADER = 1, HAS_LIVE_STACK = 2, HAS_CALLCHAIN = 4, IS_JIT = 8 };

struct scene {
    uint16_t flags;
    uint16_t code_size;
    uint16_t table_size;
    uint16_t pc;    /* in the code */
    uint64_t known; /* the registers that are given besides sp and pc; each has the value `fp` */
    uint64_t fp;
};

struct placed {
    uint64_t address;
    struct swi_cursor bytes;
};

static size_t read_placed(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct placed *placed = context;
    struct swi_memory memory = swi_buffer_memory(&placed->bytes);
    return memory.read(memory.context, address - placed->address, buffer, size);
}

static bool find(void *context, uint64_t pc, struct swi_code_region *region)
{
    *region = *(const struct swi_code_region *)context;
    return pc >= region->start && pc < region->end;
}

static uint64_t untag(uint64_t word)
{
    uint64_t tag = word >> 56;
    return tag == CODE_TAG    ? CODE + (word & 0xffff)
           : tag == STACK_TAG ? STACK + (word & 0xfff)
                              : word;
}

static struct swi_code_region region_of(const struct scene *scene)
{
    struct swi_code_region region = {.start = CODE, .end = CODE + scene->code_size, .module = 1};
    if (scene->flags & HAS_HEADER) {
        region.eh_frame_hdr = region.end;
    } else if (!(scene->flags & IS_JIT)) {
        region.eh_frame = region.end;
        region.eh_frame_size = scene->table_size;
    }
    return region;
}

/* Twice, since the second walk goes by the cache. */
static bool walk(const struct swi_code_view *view, const struct swi_snapshot *snapshot)
{
    struct swi_unwinder *unwinder;
    struct swi_raw_frame frames[CAPACITY];
    struct swi_unwind_result result;
    REQUIRE(swi_unwinder_create(SWI_INTERPRETER_BUILTIN, &unwinder) == 0);
    for (int round = 0; round < 2; round++) {
        result = swi_unwind(unwinder, view, snapshot,
                            (struct swi_frame_buffer){frames, CAPACITY - 1, NULL});
        REQUIRE(result.count <= CAPACITY && result.stop <= SWI_UNWIND_TOO_DEEP);
        for (size_t i = 0; i < result.count; i++)
            REQUIRE(swi_pc_is_mark(frames[i].pc) ==
                    (i + 1 == result.count && result.stop != SWI_UNWIND_ROOT));
    }
    swi_unwinder_destroy(unwinder);
    return result.count > 0;
}

static struct swi_regs regs_of(const struct scene *scene)
{
    struct swi_regs regs = {0};
    for (unsigned reg = 0; reg < SWI_REG_COUNT; reg++)
        if (scene->known >> reg & 1)
            swi_regs_set(&regs, reg, untag(scene->fp));
    swi_regs_set(&regs, SWI_REG_SP, STACK);
    swi_regs_set(&regs, SWI_REG_PC, CODE + scene->pc);
    return regs;
}

bool fuzz_unwind(struct swi_cursor input)
{
    struct scene scene;
    if (!swi_take(&input, sizeof scene))
        return false;
    memcpy(&scene, input.start, sizeof scene);
    struct placed image = {CODE, swi_take_cursor(&input, scene.code_size + scene.table_size)};
    size_t count = swi_cursor_left(&input) / sizeof(uint64_t);
    uint64_t *words = count ? calloc(count, sizeof *words) : NULL;
    if (!words)
        return false;
    for (size_t i = 0; i < count; i++)
        words[i] = untag(swi_take_u64(&input));
    struct placed stack = {STACK, swi_cursor(words, count * sizeof *words)};
    struct swi_memory live = {read_placed, &stack};
    struct swi_snapshot snapshot = {.regs = regs_of(&scene),
                                    .stack = words,
                                    .stack_start = STACK,
                                    .stack_size = stack.bytes.size};
    if (scene.flags & HAS_LIVE_STACK) {
        snapshot.stack_size /= 3;
        snapshot.live_stack = &live;
    }
    if (scene.flags & HAS_CALLCHAIN) {
        snapshot.callchain = words + count / 2;
        snapshot.callchain_count = count - count / 2;
    }
    struct swi_code_region region = region_of(&scene);
    bool accepted = walk(&(struct swi_code_view){find, &region, {read_placed, &image}}, &snapshot);
    free(words);
    return accepted;
}
