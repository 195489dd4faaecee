/* What the writers share: the chosen samples, and tables of what they refer to. */
#ifndef SWI_TOOLS_WRITERS_SELECTION_H
#define SWI_TOOLS_WRITERS_SELECTION_H

#include "tools/writers/writers.h"

struct swi_pair {
    uint32_t first, second;
};

/* Distinct pairs of numbers, with ids from 1. A zeroed one is empty. */
struct swi_pairs {
    SWI_VEC(struct swi_pair) list; /* by id - 1 */
    struct swi_index index;
};

/* The counts of samples that differ only in time and CPU. */
struct swi_total {
    struct swi_sample sample; /* any one of them */
    uint64_t count;
    uint64_t event_count;
};

struct swi_selection {
    const struct swi_profile *profile;
    const struct swi_filter *filter;
    struct swi_error *error;
    SWI_VEC(struct swi_sample) samples; /* by thread, then time */
    SWI_VEC(struct swi_total) totals;   /* by thread, event, state, syscall and stack */
    uint64_t count;
    uint64_t start_ns, end_ns;
    uint64_t usual_gap_ns; /* between a thread's samples: the length of those without a period */
    /* Only its strings are used: text that is safe to print, with ids from 1, and "" as 0. */
    struct swi_profile words;
    uint32_t *labels; /* by frame: a word, or 0 for a frame of no chosen sample and no fault */
    /* Stacks by label, as (caller's path, label). Stacks that read the same have one path. */
    struct swi_pairs paths;
    uint32_t *path_of; /* by stack; 0 for one of no chosen sample and no fault */
    struct swi_bytes scratch;
    bool out_of_memory;
};

/* Makes the selection, runs `write` on it, and checks for lack of memory. */
int swi_write_selection(swi_selection_writer *write, struct swi_writer *out,
                        const struct swi_profile *profile, const struct swi_filter *filter,
                        struct swi_error *error);

/* The word for some host text, or for a string of the profile, escaped. */
uint32_t swi_word(struct swi_selection *selection, const char *text);
uint32_t swi_word_of(struct swi_selection *selection, uint32_t string);

/* Valid until the next word is added. */
const char *swi_word_text(const struct swi_selection *selection, uint32_t word);

uint32_t swi_pair_id(struct swi_selection *selection, struct swi_pairs *pairs, uint32_t first,
                     uint32_t second);
void swi_pairs_deinit(struct swi_pairs *pairs);

/* The time that one count of this event takes up on a timeline. */
uint64_t swi_event_step(const struct swi_selection *selection, uint32_t event);

/* What one count of the sample weighs: its event count, else its period, else 1. */
uint64_t swi_sample_weight(const struct swi_profile *profile, const struct swi_sample *sample);

/* For formats with a record for each count. Returns 0, or -E2BIG for too many. */
int swi_check_record_count(const struct swi_selection *selection);

#endif
