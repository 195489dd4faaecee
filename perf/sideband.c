/* Decodes the records that tell what samples mean. */
#include "perf/sideband.h"

#include <sys/mman.h>

static int32_t take_id(struct swi_cursor *body)
{
    return (int32_t)swi_take_u32(body);
}

uint64_t swi_perf_decode_time(const struct perf_event_attr *attr,
                              const struct swi_perf_record *record)
{
    const uint64_t trailer = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                             PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    uint64_t type = attr->sample_id_all ? attr->sample_type & trailer : 0;
    struct swi_cursor body = record->body;
    /* In a record that is too short the difference wraps, and the cursor fails. */
    swi_take(&body, swi_cursor_left(&body) - swi_count_bits(type) * sizeof(uint64_t));
    if (type & PERF_SAMPLE_TID)
        swi_take_u64(&body);
    return type & PERF_SAMPLE_TIME ? swi_take_u64(&body) : 0;
}

static void take_file_identity(struct swi_cursor *body, uint16_t misc, struct swi_perf_mmap *mmap)
{
    if (misc & SWI_PERF_MISC_MMAP_BUILD_ID) {
        mmap->build_id_size = swi_take_u32(body) & UINT8_MAX;
        mmap->build_id = swi_take(body, SWI_PERF_BUILD_ID_BYTES);
        body->failed |= mmap->build_id_size > SWI_PERF_BUILD_ID_BYTES;
        return;
    }
    mmap->major = swi_take_u32(body);
    mmap->minor = swi_take_u32(body);
    mmap->inode = swi_take_u64(body);
    mmap->generation = swi_take_u64(body);
}

bool swi_perf_decode_mmap(const struct swi_perf_record *record, struct swi_perf_mmap *mmap)
{
    struct swi_cursor body = record->body;
    *mmap = (struct swi_perf_mmap){0};
    mmap->pid = take_id(&body);
    mmap->tid = take_id(&body);
    mmap->start = swi_take_u64(&body);
    mmap->size = swi_take_u64(&body);
    mmap->file_offset = swi_take_u64(&body);
    if (record->type == PERF_RECORD_MMAP2) {
        take_file_identity(&body, record->misc, mmap);
        mmap->protection = swi_take_u32(&body);
        swi_take_u32(&body); /* MAP_* flags */
    } else if (!(record->misc & PERF_RECORD_MISC_MMAP_DATA)) {
        mmap->protection = PROT_EXEC;
    }
    mmap->path = swi_take_string(&body);
    return !body.failed;
}

bool swi_perf_decode_comm(const struct swi_perf_record *record, struct swi_perf_comm *comm)
{
    struct swi_cursor body = record->body;
    comm->pid = take_id(&body);
    comm->tid = take_id(&body);
    comm->name = swi_take_string(&body);
    comm->exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
    return !body.failed;
}

bool swi_perf_decode_task(const struct swi_perf_record *record, struct swi_perf_task *task)
{
    struct swi_cursor body = record->body;
    task->pid = take_id(&body);
    task->parent_pid = take_id(&body);
    task->tid = take_id(&body);
    task->parent_tid = take_id(&body);
    swi_take_u64(&body); /* its time */
    return !body.failed;
}
