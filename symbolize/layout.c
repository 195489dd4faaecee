/* Reads the maps into ranges of code and data, and gives each range of code its module. */
#include "symbolize/layout.h"

#include "base/ranges.h"
#include "process/proc.h"

/* Sixteen times the kernel's default limit on mappings. */
enum { MAX_RANGES = 1 << 20 };

struct reading {
    struct swi_layout_reader *reader;
    const struct swi_layout *before;
    struct swi_layout *layout;
    uint64_t reached;
    uint32_t last_image;
    bool last_code_is_anonymous; /* and no file has been mapped since */
    int result;
};

size_t swi_ranges_search(const swi_ranges *ranges, uint64_t address)
{
    return swi_range_after(ranges->at, ranges->count, sizeof *ranges->at, address);
}

struct swi_range *swi_ranges_find(const swi_ranges *ranges, uint64_t address)
{
    size_t i = swi_ranges_search(ranges, address);
    return i < ranges->count && ranges->at[i].start <= address ? &ranges->at[i] : NULL;
}

static int append(swi_ranges *ranges, const struct swi_mapping *mapping, uint32_t module)
{
    struct swi_range *range = ranges->count ? &ranges->at[ranges->count - 1] : NULL;
    if (!range || range->end != mapping->start || range->module != module) {
        range = ranges->count < MAX_RANGES ? swi_vec_push(ranges) : NULL;
        if (!range)
            return -ENOMEM;
        *range = (struct swi_range){.start = mapping->start, .module = module};
    }
    range->end = mapping->end;
    return 0;
}

static bool holds(const struct swi_module_record *record, const struct swi_mapping *mapping)
{
    const struct swi_image *image = record ? &record->image : NULL;
    return image && image->whole && mapping->start >= image->module.code.start &&
           mapping->end <= image->module.code.end &&
           (!mapping->inode ||
            (mapping->inode == image->inode && mapping->device == image->device));
}

/* The module of the previous executable mapping, or the one that was here last time. */
static struct swi_module_record *known_module(const struct reading *reading,
                                              const struct swi_mapping *mapping)
{
    const struct swi_layout_reader *reader = reading->reader;
    struct swi_module_record *record = swi_records_get(&reader->records, reading->last_image);
    if (holds(record, mapping))
        return record;
    const struct swi_range *range = swi_ranges_find(&reading->before->code, mapping->start);
    record = range ? swi_records_get(&reader->records, range->module) : NULL;
    if (!holds(record, mapping) || !swi_image_in_place(&reader->memory, &record->image))
        return NULL;
    /* Without a build id, a new file may have taken over both the inode and the fingerprint. */
    const struct swi_loaded_module *module = &record->image.module;
    return *module->build_id || strcmp(module->path, reader->path) == 0 ? record : NULL;
}

static struct swi_module_record *jit_module(struct swi_layout_reader *reader,
                                            const struct swi_mapping *mapping)
{
    struct swi_module_record *record = swi_records_get(&reader->records, reader->jit);
    if (!record) {
        struct swi_image image = {.module.code = {.start = mapping->start, .end = mapping->end}};
        record = swi_records_intern(&reader->records, &image, "[jit]", reader->scan);
    }
    if (record) {
        struct swi_code_region *code = &record->image.module.code;
        code->start = SWI_MIN(code->start, mapping->start);
        code->end = SWI_MAX(code->end, mapping->end);
        reader->jit = code->module;
    }
    return record;
}

static struct swi_module_record *module_of(struct reading *reading,
                                           const struct swi_mapping *mapping)
{
    struct swi_layout_reader *reader = reading->reader;
    swi_maps_path(mapping, reader->path, sizeof reader->path);
    struct swi_module_record *record = known_module(reading, mapping);
    if (record)
        return record;
    struct swi_image image;
    bool is_elf =
        swi_image_identify(&reader->memory, reader->exe, &reader->candidates, mapping, &image);
    if (!is_elf && swi_maps_is_anonymous(reader->path))
        return jit_module(reader, mapping);
    const char *path = image.inode && !mapping->inode ? reader->candidate_path : reader->path;
    return swi_records_intern(&reader->records, &image, path, reader->scan);
}

static int add_code(struct reading *reading, const struct swi_mapping *mapping)
{
    struct swi_module_record *record = module_of(reading, mapping);
    uint32_t id = record ? record->image.module.code.module : 0;
    if (record)
        record->seen = reading->reader->scan;
    reading->last_image = id;
    return append(&reading->layout->code, mapping, id);
}

/* Huge pages, memfds and shared memory have an inode, but no file of their own. */
static bool has_no_file(struct swi_layout_reader *reader, const struct swi_mapping *mapping)
{
    swi_maps_path(mapping, reader->path, sizeof reader->path);
    return swi_maps_is_anonymous(reader->path) || strstr(reader->path, "/libhugetlbfs.tmp.");
}

/* Code in such memory that stands in for part of the last file counts as plainly anonymous. */
static void see_through_copy(struct swi_layout_reader *reader, struct swi_mapping *mapping)
{
    struct swi_image image;
    struct swi_mapping plain = *mapping;
    plain.inode = plain.device = 0;
    if (swi_image_identify(&reader->memory, reader->exe, &reader->candidates, &plain, &image))
        *mapping = plain;
}

/* A file whose start is not mapped may have been moved to the anonymous code before it. */
static void adopt_moved_start(struct reading *reading, const struct swi_mapping *rest)
{
    struct swi_layout_reader *reader = reading->reader;
    struct swi_range *range = &reading->layout->code.at[reading->layout->code.count - 1];
    struct swi_image image;
    if (!swi_image_identify_moved(&reader->memory, reader->exe, range->start, rest, &image))
        return;
    struct swi_module_record *record =
        swi_records_intern(&reader->records, &image, reader->candidate_path, reader->scan);
    if (record) {
        record->seen = reader->scan;
        range->module = reading->last_image = record->image.module.code.module;
    }
}

static void note_mapping(struct reading *reading, struct swi_mapping *mapping)
{
    struct swi_layout_reader *reader = reading->reader;
    bool is_anonymous_code = mapping->executable && has_no_file(reader, mapping);
    if (is_anonymous_code && mapping->inode && mapping->inode != reader->candidates.inode)
        see_through_copy(reader, mapping);
    if (mapping->inode && mapping->readable && mapping->inode != reader->candidates.inode) {
        swi_maps_path(mapping, reader->candidate_path, sizeof reader->candidate_path);
        if (mapping->offset && reading->last_code_is_anonymous && !is_anonymous_code)
            adopt_moved_start(reading, mapping);
    }
    if (mapping->executable || (mapping->inode && mapping->readable))
        reading->last_code_is_anonymous = is_anonymous_code;
    swi_image_note_mapping(&reader->candidates, mapping);
}

static bool visit_line(void *context, struct swi_cursor line)
{
    struct reading *reading = context;
    struct swi_mapping mapping;
    /* Mappings that change between two reads of the file can show twice. */
    if (!swi_maps_parse_line(line, &mapping) || mapping.end <= reading->reached)
        return true;
    uint64_t repeated = swi_sub_saturating(reading->reached, mapping.start);
    mapping.start += repeated;
    mapping.offset += repeated;
    reading->reached = mapping.end;
    note_mapping(reading, &mapping);
    if (mapping.executable)
        reading->result = add_code(reading, &mapping);
    else if (mapping.readable)
        reading->result = append(&reading->layout->data, &mapping, 0);
    return reading->result == 0;
}

int swi_layout_read(struct swi_layout_reader *reader, int fd, const struct swi_layout *before,
                    struct swi_layout *layout)
{
    struct reading reading = {.reader = reader, .before = before, .layout = layout};
    reader->scan++;
    reader->candidates = (struct swi_image_candidates){0};
    layout->code.count = 0;
    layout->data.count = 0;
    int result = swi_each_line(fd, reader->line, sizeof reader->line, visit_line, &reading);
    if (result < 0 || reading.result < 0)
        return result < 0 ? result : reading.result;
    /* The maps of a process that has ended are empty. */
    return reading.reached ? 0 : -ESRCH;
}
