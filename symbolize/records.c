/* The bounded store of module records, which gives them their ids. */
#include "symbolize/records.h"

/* An id is 1 + slot + SWI_MAX_MODULES * the times that the slot has been reused. */
enum { ID_LIMIT = 1 << 28 };

void swi_records_deinit(struct swi_module_records *records)
{
    swi_vec_deinit(&records->all);
    swi_vec_deinit(&records->paths);
}

struct swi_module_record *swi_records_get(const struct swi_module_records *records, uint32_t id)
{
    size_t slot = (id - 1) % SWI_MAX_MODULES;
    if (slot >= records->all.count || records->all.at[slot].image.module.code.module != id)
        return NULL;
    return &records->all.at[slot];
}

static bool is_same(const struct swi_image *known, const struct swi_image *image, const char *path)
{
    const struct swi_loaded_module *a = &known->module;
    const struct swi_loaded_module *b = &image->module;
    /* A build id outranks the inode, which a copy of the same file does not keep. */
    return a->code.start == b->code.start && a->code.end == b->code.end && a->bias == b->bias &&
           strcmp(a->build_id, b->build_id) == 0 && strcmp(a->path, path) == 0 &&
           (*a->build_id || (known->inode == image->inode && known->device == image->device)) &&
           memcmp(known->fingerprint.bytes, image->fingerprint.bytes, SWI_FINGERPRINT_BYTES) == 0;
}

static void remove_path(struct swi_module_records *records, size_t at)
{
    struct swi_bytes *paths = &records->paths;
    size_t size = strlen(paths->at + at) + 1;
    paths->count -= size;
    memmove(paths->at + at, paths->at + at + size, paths->count - at);
    for (size_t i = 0; i < records->all.count; i++)
        if (records->all.at[i].path_at > at)
            records->all.at[i].path_at -= size;
}

static struct swi_module_record *oldest_unloaded(struct swi_module_records *records, uint64_t scan)
{
    struct swi_module_record *record = NULL;
    if (records->all.count < SWI_MODULES_REMEMBERED || records->full_in_scan == scan)
        return NULL;
    for (size_t i = 0; i < records->all.count; i++) {
        struct swi_module_record *other = &records->all.at[i];
        if (!other->image.module.loaded && other->seen < (record ? record->seen : scan))
            record = other;
    }
    if (!record)
        records->full_in_scan = scan;
    return record;
}

/* Returns a record with only its id set. */
static struct swi_module_record *take_slot(struct swi_module_records *records, uint64_t scan)
{
    struct swi_module_record *record = oldest_unloaded(records, scan);
    if (!record) {
        record = records->all.count < SWI_MAX_MODULES ? swi_vec_push(&records->all) : NULL;
        if (record)
            record->image.module.code.module = (uint32_t)records->all.count;
        return record;
    }
    remove_path(records, record->path_at);
    uint32_t id = record->image.module.code.module + SWI_MAX_MODULES;
    *record = (struct swi_module_record){0};
    record->image.module.code.module = id < ID_LIMIT ? id : (id - 1) % SWI_MAX_MODULES + 1;
    return record;
}

static struct swi_module_record *add(struct swi_module_records *records, const char *path,
                                     uint64_t scan)
{
    size_t size = strlen(path) + 1;
    const struct swi_bytes before = records->paths;
    if (!swi_vec_copy_in(&records->paths, 1, path, size))
        return NULL;
    struct swi_module_record *record = take_slot(records, scan);
    if (record)
        record->path_at = records->paths.count - size;
    else
        records->paths.count -= size;
    bool have_moved = records->paths.at != before.at || records->paths.count != before.count + size;
    for (size_t i = have_moved ? 0 : records->all.count - 1; i < records->all.count; i++)
        records->all.at[i].image.module.path = records->paths.at + records->all.at[i].path_at;
    return record;
}

struct swi_module_record *swi_records_intern(struct swi_module_records *records,
                                             const struct swi_image *image, const char *path,
                                             uint64_t scan)
{
    struct swi_module_record *record = NULL;
    bool may_be_known = image->module.code.start <= records->highest_start;
    records->highest_start = SWI_MAX(records->highest_start, image->module.code.start);
    for (size_t i = 0; may_be_known && i < records->all.count && !record; i++)
        if (is_same(&records->all.at[i].image, image, path))
            record = &records->all.at[i];
    if (!record)
        record = add(records, path, scan);
    if (!record)
        return NULL;
    struct swi_loaded_module before = record->image.module;
    record->image = *image;
    record->image.module.code.module = before.code.module;
    record->image.module.path = before.path;
    record->image.module.loaded = before.loaded;
    return record;
}
