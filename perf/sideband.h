/* Decodes the records that tell what samples mean: mappings, names, births and deaths.
 * Each decoder returns false if the record is too short. Strings point into the record. Pure and
 * signal-safe. */
#ifndef SWI_PERF_SIDEBAND_H
#define SWI_PERF_SIDEBAND_H

#include "perf/record.h"

/* The time among what sample_id_all puts at the end of every kernel record but a sample. 0 if the
 * attr does not ask for it, or the record is too short. */
uint64_t swi_perf_decode_time(const struct perf_event_attr *attr,
                              const struct swi_perf_record *record);

enum { SWI_PERF_BUILD_ID_BYTES = 20 };

/* Newer than the oldest kernel headers that we build with. */
enum { SWI_PERF_MISC_MMAP_BUILD_ID = 1 << 14, SWI_PERF_MISC_BUILD_ID_SIZE = 1 << 15 };

struct swi_perf_mmap {
    int32_t pid;
    int32_t tid;
    uint64_t start;
    uint64_t size;
    uint64_t file_offset;
    const char *path;
    uint32_t protection; /* PROT_*; a plain MMAP tells only PROT_EXEC */
    /* An MMAP2 names its file by inode or by build id. The rest is 0. */
    uint32_t major;
    uint32_t minor;
    uint64_t inode;
    uint64_t generation;
    const uint8_t *build_id;
    size_t build_id_size;
};

/* PERF_RECORD_MMAP and PERF_RECORD_MMAP2. */
bool swi_perf_decode_mmap(const struct swi_perf_record *record, struct swi_perf_mmap *mmap);

struct swi_perf_comm {
    int32_t pid;
    int32_t tid;
    const char *name;
    bool exec;
};

bool swi_perf_decode_comm(const struct swi_perf_record *record, struct swi_perf_comm *comm);

struct swi_perf_task {
    int32_t pid;
    int32_t parent_pid;
    int32_t tid;
    int32_t parent_tid;
};

/* PERF_RECORD_FORK and PERF_RECORD_EXIT. */
bool swi_perf_decode_task(const struct swi_perf_record *record, struct swi_perf_task *task);

#endif
