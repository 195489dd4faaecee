/* What a perf.data says about itself, apart from its timeline: events, machine, build ids and the
 * tables that it embeds. Also where the reader's parts put their failures and warnings. */
#ifndef SWI_TOOLS_PERFDATA_RECORDING_H
#define SWI_TOOLS_PERFDATA_RECORDING_H

#include "perf/match.h"
#include "table/profile.h"

/* docs/perf-data.md states these. */
enum {
    SWI_PERFDATA_MAX_SECTION_BYTES = 256 << 20,
    SWI_PERFDATA_MAX_EXPANSION = 8192, /* of compressed data */
    SWI_PERFDATA_MAX_SAMPLES = 1 << 27,
    SWI_PERFDATA_MAX_THREADS = 1 << 23,
    SWI_PERFDATA_MAX_PROCESS_MAPS = 1 << 17,
    SWI_PERFDATA_MAX_MAPS = 1 << 23, /* of all processes that live at one time */
    SWI_PERFDATA_MAX_SYMBOLS = 1 << 24,
};

#define SWI_PERFDATA_KERNEL "[kernel.kallsyms]"

/* How an embedded table's addresses follow from a mapping. */
enum swi_table_layout {
    SWI_LAYOUT_ABSOLUTE,  /* they are run-time addresses */
    SWI_LAYOUT_BY_OFFSET, /* `shift` plus the offset in the file */
    SWI_LAYOUT_BY_START,  /* `shift` plus the offset in the mapping */
};

struct swi_symbol_table {
    enum swi_table_layout layout;
    uint64_t shift;
};

struct swi_table_symbol {
    uint64_t start;
    uint64_t size;  /* 0 if unknown */
    uint32_t table; /* the path's string */
    uint32_t name;  /* offset in `symbol_names` */
};

/* A uint32_t that stands for text is a string of `pool`. */
struct swi_recording {
    struct swi_profile *profile;
    struct swi_error *error;
    int status;              /* the first failure */
    struct swi_profile pool; /* only for its strings, most of which no sample will need */

    bool by_simpleperf;
    uint32_t command;
    uint32_t arch;
    uint32_t hostname;
    uint32_t release;
    int64_t written_s; /* when the file was last written; 0 if unknown */
    bool off_cpu;      /* its sched_switch samples stand for blocked threads */

    struct swi_perf_events events;
    struct swi_idmap names_by_event;
    struct swi_idmap names_by_config; /* by a hash of type and config */
    struct swi_idmap build_ids;       /* by (pid, path) */

    struct swi_idmap tables_by_path;
    SWI_VEC(struct swi_symbol_table) tables;
    SWI_VEC(struct swi_table_symbol) symbols;
    struct swi_bytes symbol_names;
    bool has_kallsyms;

    struct swi_idmap stack_nodes_by_index; /* hiperf's stack table, by (pid, index) */
    SWI_VEC(uint64_t) stack_nodes;
};

/* Bytes led by their count in 32 bits, which is how the sections hold strings. */
static inline struct swi_cursor swi_take_sized(struct swi_cursor *bytes)
{
    uint32_t size = swi_take_u32(bytes);
    return swi_take_cursor(bytes, size);
}

void swi_recording_init(struct swi_recording *recording, struct swi_profile *profile,
                        struct swi_error *error);
void swi_recording_deinit(struct swi_recording *recording);

/* Ends the reading. Only the first failure is kept. */
void swi_recording_fail(struct swi_recording *recording, int code, const char *format, ...)
    SWI_PRINTF(3, 4);

/* Fails for want of memory unless `got`, which it returns. */
bool swi_recording_got(struct swi_recording *recording, bool got);

/* Fails, naming the limit, unless count <= limit. */
bool swi_recording_within(struct swi_recording *recording, uint64_t count, int limit,
                          const char *what);

void swi_recording_warn(struct swi_recording *recording, const char *format, ...) SWI_PRINTF(2, 3);

/* Sets a key. A value of 0 sets nothing. */
void swi_recording_put(struct swi_recording *recording, struct swi_idmap *map, uint64_t key,
                       uint32_t value);

/* The rest of `text`, up to its first NUL. */
uint32_t swi_recording_add_text(struct swi_recording *recording, struct swi_cursor text);

/* Valid until the next string is added. */
static inline const char *swi_recording_text(const struct swi_recording *recording, uint32_t id)
{
    return swi_profile_string(&recording->pool, id);
}

/* The same string as one of the profile's. */
uint32_t swi_recording_export(struct swi_recording *recording, uint32_t id);

/* A build id in hex; 0 if it is all zeros. */
uint32_t swi_recording_add_build_id(struct swi_recording *recording, const uint8_t *bytes,
                                    size_t size);

/* The build id for this process's file, else the one for any process's, else 0. */
uint32_t swi_recording_build_id(const struct swi_recording *recording, int32_t pid, uint32_t path);

/* Whether the file names another CPU architecture than ours. */
bool swi_recording_is_foreign(const struct swi_recording *recording);

/* Whether it names this machine's host name and kernel release. */
bool swi_recording_is_local(const struct swi_recording *recording);

#endif
