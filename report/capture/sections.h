/* Adds the sections of a capture's chunks to a profile. Signal-safe. */
#ifndef SWI_REPORT_CAPTURE_SECTIONS_H
#define SWI_REPORT_CAPTURE_SECTIONS_H

#include "base/cursor.h"
#include "report/capture/chunk.h"

/* The profile's id for each of the file's ids from 1 on. */
typedef SWI_VEC(uint32_t) swi_id_map;

/* Zero all but the first two fields. */
struct swi_decoder {
    struct swi_profile *profile;
    uint64_t entries_left; /* of every kind but samples */
    swi_id_map strings, modules, frames, stacks, threads, events;
    SWI_VEC(struct swi_forecast) forecasts; /* by the file's thread id */
    uint64_t last_frame;
    uint64_t time_shift;
};

enum { SWI_READ_MAX_SAMPLES = 1 << 28 };

/* Returns 0, -ENOMEM, -EFBIG past a limit, or -EINVAL. A chunk that fails adds no samples. */
int swi_decode_chunk(struct swi_decoder *decoder, struct swi_cursor chunk);

/* The profile's id for one of the file's. One that the file has not defined fails the cursor. */
uint32_t swi_look_up_id(struct swi_cursor *in, const swi_id_map *map, uint64_t id);

/* Forgets the ids so far. */
void swi_decoder_restart(struct swi_decoder *decoder);
void swi_decoder_deinit(struct swi_decoder *decoder);

#endif
