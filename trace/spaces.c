/* Follows the executable mappings of traced processes, and shows them to the unwinder. */
#include "trace/spaces.h"

#include "base/ranges.h"
#include "base/writer.h"
#include "process/proc.h"

/* Past either limit, what we know is dropped and read from /proc again. */
enum { MAX_SPACES = 4096, MAX_RANGES = 16384 };

static void clear_ranges(struct swi_spaces *spaces, struct swi_code_space *space)
{
    for (size_t i = 0; i < space->ranges.count; i++)
        swi_images_drop(&spaces->images, space->ranges.at[i].image);
    swi_vec_deinit(&space->ranges);
    space->layout = ++spaces->layouts;
    space->stale = false;
}

static struct swi_code_space *find_space(const struct swi_spaces *spaces, int pid)
{
    for (size_t i = spaces->all.count; i-- > 0;)
        if (spaces->all.at[i].pid == pid)
            return &spaces->all.at[i];
    return NULL;
}

static struct swi_code_space *empty_space(struct swi_spaces *spaces, int pid)
{
    struct swi_code_space *space = find_space(spaces, pid);
    if (!space && spaces->all.count >= MAX_SPACES)
        swi_spaces_deinit(spaces);
    if (!space && !(space = swi_vec_push(&spaces->all)))
        return NULL;
    space->pid = space->tid = pid;
    clear_ranges(spaces, space);
    return space;
}

static size_t range_after(const struct swi_code_space *space, uint64_t address)
{
    return swi_range_after(space->ranges.at, space->ranges.count, sizeof *space->ranges.at,
                           address);
}

/* A range that the mapping covers stops using its image, and one that it splits uses it twice. */
static void recount_users(struct swi_spaces *spaces, const struct swi_code_space *space,
                          const struct swi_mapping *mapping)
{
    for (size_t i = range_after(space, mapping->start);
         i < space->ranges.count && space->ranges.at[i].start < mapping->end; i++) {
        const struct swi_code_range *range = &space->ranges.at[i];
        if (mapping->start <= range->start && range->end <= mapping->end)
            swi_images_drop(&spaces->images, range->image);
        else if (range->start < mapping->start && mapping->end < range->end)
            range->image->users++;
    }
}

static void add_range(struct swi_spaces *spaces, struct swi_code_space *space,
                      const struct swi_mapping *mapping)
{
    space->stale |= space->ranges.count >= MAX_RANGES;
    if (space->ranges.count >= MAX_RANGES || mapping->start >= mapping->end ||
        !swi_vec_grow(&space->ranges, 2))
        return;
    space->ranges.count -= 2; /* that was only to make room */
    const struct swi_code_range range = {mapping->start, mapping->end, mapping->offset,
                                         .image = swi_images_take(&spaces->images, mapping)};
    if (!range.image)
        return;
    recount_users(spaces, space, mapping);
    if (swi_range_map(space->ranges.at, &space->ranges.count, sizeof range, &range, false))
        space->layout = ++spaces->layouts;
}

struct reading {
    struct swi_spaces *spaces;
    struct swi_code_space fresh;
};

static bool read_line(void *context, struct swi_cursor line)
{
    struct reading *reading = context;
    struct swi_mapping mapping;
    if (swi_maps_parse_line(line, &mapping) && mapping.executable)
        add_range(reading->spaces, &reading->fresh, &mapping);
    return true;
}

/* A process that has ended keeps what we knew of it. */
static void read_maps(struct swi_spaces *spaces, struct swi_code_space *space)
{
    char buffer[2 * SWI_PATH_BYTES];
    struct reading reading = {.spaces = spaces};
    swi_format(buffer, sizeof buffer, "/proc/%d/task/%d/maps", space->pid, space->tid);
    swi_each_line_at(buffer, buffer, sizeof buffer, read_line, &reading);
    if (reading.fresh.ranges.count) {
        clear_ranges(spaces, space);
        space->ranges = reading.fresh.ranges;
    }
    space->stale = false;
}

struct swi_code_space *swi_spaces_get(struct swi_spaces *spaces, int pid, int tid)
{
    struct swi_code_space *space = find_space(spaces, pid);
    bool known = space;
    if (!known && !(space = empty_space(spaces, pid)))
        return NULL;
    space->stale |= !known || (!space->ranges.count && space->tid != tid);
    space->tid = tid;
    if (space->stale)
        read_maps(spaces, space);
    return space;
}

void swi_spaces_map(struct swi_spaces *spaces, int pid, int tid, const struct swi_mapping *mapping)
{
    struct swi_code_space *space = swi_spaces_get(spaces, pid, tid);
    if (space)
        add_range(spaces, space, mapping);
}

void swi_spaces_fork(struct swi_spaces *spaces, int parent, int parent_tid, int child)
{
    swi_spaces_get(spaces, parent, parent_tid);
    struct swi_code_space *to = empty_space(spaces, child);
    const struct swi_code_space *from = find_space(spaces, parent);
    if (!to)
        return;
    to->stale = !from || !from->ranges.count || !swi_vec_grow(&to->ranges, from->ranges.count);
    for (size_t i = 0; !to->stale && i < to->ranges.count; i++) {
        to->ranges.at[i] = from->ranges.at[i];
        to->ranges.at[i].image->users++;
    }
}

void swi_spaces_exec(struct swi_spaces *spaces, int pid)
{
    empty_space(spaces, pid);
}

void swi_spaces_remove(struct swi_spaces *spaces, int pid)
{
    struct swi_code_space *space = find_space(spaces, pid);
    if (!space)
        return;
    clear_ranges(spaces, space);
    *space = spaces->all.at[--spaces->all.count];
}

void swi_spaces_distrust(struct swi_spaces *spaces)
{
    for (size_t i = 0; i < spaces->all.count; i++)
        spaces->all.at[i].stale = true;
}

void swi_spaces_deinit(struct swi_spaces *spaces)
{
    for (size_t i = 0; i < spaces->all.count; i++)
        clear_ranges(spaces, &spaces->all.at[i]);
    swi_vec_deinit(&spaces->all);
}

const struct swi_code_range *swi_code_space_find(struct swi_code_space *space, uint64_t pc)
{
    size_t i = range_after(space, pc);
    if (i == space->ranges.count || pc < space->ranges.at[i].start)
        return NULL;
    struct swi_code_range *range = &space->ranges.at[i];
    uint64_t address;
    if (!range->placed && swi_images_open(range->image, space->tid, range->start, range->end) &&
        swi_elf_offset_to_address(&range->image->elf, range->offset, &address)) {
        range->bias = range->start - address;
        range->placed = true;
    }
    return range;
}

static uint64_t moved(uint64_t address, uint64_t bias)
{
    return address ? address + bias : 0;
}

static bool find_region(void *context, uint64_t pc, struct swi_code_region *region)
{
    const struct swi_code_range *range = swi_code_space_find(context, pc);
    if (!range)
        return false;
    *region = (struct swi_code_region){.start = range->start, .end = range->end, .module = 1};
    if (range->placed) {
        const struct swi_code_region *code = &range->image->code;
        region->eh_frame_hdr = moved(code->eh_frame_hdr, range->bias);
        region->eh_frame = moved(code->eh_frame, range->bias);
        region->eh_frame_size = code->eh_frame_size;
    }
    return true;
}

/* Unwind tables lie outside the code's range, so each image is asked for the address. */
static size_t read_images(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct swi_code_space *space = context;
    const struct swi_code_range *code = swi_code_space_find(context, address);
    size_t got = 0;
    for (size_t i = space->ranges.count; !got && i-- > 0;) {
        const struct swi_code_range *range = &space->ranges.at[i];
        if (!range->placed || (code && code != range))
            continue;
        struct swi_memory file = swi_elf_memory(&range->image->elf);
        got = file.read(file.context, address - range->bias, buffer, size);
    }
    return got;
}

struct swi_code_view swi_code_space_view(struct swi_code_space *space)
{
    return (struct swi_code_view){find_region, space, {read_images, space}};
}
