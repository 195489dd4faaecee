/* The layout of a capture, shared by its writer and reader. docs/formats.md describes it. */
#ifndef SWI_REPORT_CAPTURE_CHUNK_H
#define SWI_REPORT_CAPTURE_CHUNK_H

#include "base/crc32.h"
#include "table/profile.h"

/* The first byte is no chunk's first byte, so a new capture can start wherever a chunk can. */
#define SWI_CAPTURE_MAGIC "\x89SWCAP\r\n"

enum {
    SWI_CAPTURE_MAGIC_BYTES = 8,
    SWI_CAPTURE_VERSION = 1,
    SWI_CAPTURE_BOUND_MIN = 4 << 10, /* the least that a file can be bounded to */
    SWI_CHUNK_MAX_BYTES = 8 << 20,   /* uncompressed */
};

enum swi_chunk_flag {
    SWI_CHUNK_LZ4 = 1,
    SWI_CHUNK_RESTART = 2, /* ids start again from 1 */
    SWI_CHUNK_END = 4,
    SWI_CHUNK_FLAGS = 7,
};

struct swi_chunk_header {
    uint32_t flags;
    uint32_t stored_size;
    uint32_t size;
    uint32_t crc; /* of the fields above and the stored bytes */
};

enum swi_section {
    SWI_SECTION_STRINGS = 1,
    SWI_SECTION_MODULES = 2,
    SWI_SECTION_FRAMES = 3,
    SWI_SECTION_STACKS = 4,
    SWI_SECTION_THREADS = 5,
    SWI_SECTION_EVENTS = 6,
    SWI_SECTION_NOTES = 7,
    SWI_SECTION_SAMPLES = 8,
    SWI_SECTION_LOSSES = 9,
    SWI_SECTION_CLOCK = 10,
    SWI_SECTION_FAULTS = 11,
    SWI_SECTION_STATUS = 12,
    SWI_SECTION_LOOKS = 13,
    SWI_SECTION_LIMIT,
};

/* Samples are stored by column, each value as its difference from the thread's last one, so that
 * a thread which keeps doing the same thing gives runs of zeros. */
enum swi_column {
    SWI_COLUMN_EVENT,
    SWI_COLUMN_TIME,
    SWI_COLUMN_COUNT,
    SWI_COLUMN_STACK,
    SWI_COLUMN_STATE,
    SWI_COLUMN_SYSCALL,
    SWI_COLUMN_CPU, /* plus one */
    SWI_COLUMN_EVENT_COUNT,
    SWI_COLUMNS,
};

/* What a thread's next sample is expected to be. */
struct swi_forecast {
    uint64_t value[SWI_COLUMNS];
};

/* Turns a sample's own values into the forecast for the next: it starts where this one ends. */
static inline void swi_forecast_advance(struct swi_forecast *forecast, uint64_t period_ns)
{
    forecast->value[SWI_COLUMN_TIME] += forecast->value[SWI_COLUMN_COUNT] * period_ns;
}

/* Differences of either sign as small unsigned numbers: 0, -1, 1, -2 become 0, 1, 2, 3. */
static inline uint64_t swi_zigzag(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t swi_unzigzag(uint64_t code)
{
    return code >> 1 ^ -(code & 1);
}

static inline uint32_t swi_chunk_crc(const struct swi_chunk_header *header, const void *stored)
{
    return swi_crc32(swi_crc32(0, header, offsetof(struct swi_chunk_header, crc)), stored,
                     header->stored_size);
}

#endif
