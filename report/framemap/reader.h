/* What the readers of a frame map's two parts share. The thread lines are parsed first; the
 * trailer then says what their frames and samples are. Signal-safe. */
#ifndef SWI_REPORT_FRAMEMAP_READER_H
#define SWI_REPORT_FRAMEMAP_READER_H

#include "base/error.h"
#include "report/input.h"

struct swi_map_node {
    uint64_t pc;
    size_t next_time; /* a leaf's first time that is not yet in the profile */
    size_t parent;    /* index plus one; 0 for a root */
    uint32_t own;     /* samples that end here and are not yet in the profile */
    uint32_t level;
    uint32_t module;
    uint32_t stack; /* as a caller */
    uint16_t flags; /* as a caller */
    bool is_leaf;
};

struct swi_map_thread {
    size_t first_node;
    size_t node_count;
    uint64_t first_time;
    int32_t tid;
    uint32_t id; /* in the profile, once it is there */
};

struct swi_map_reader {
    struct swi_profile *profile;
    struct swi_error *error;
    int result; /* the first failure; later reads give zeros */

    struct swi_cursor text; /* after the line in hand */
    struct swi_cursor line;
    size_t line_number;
    size_t field_offset; /* in the line, of the field last read */

    SWI_VEC(struct swi_map_thread) threads;
    SWI_VEC(struct swi_map_node) nodes;
    SWI_VEC(uint64_t) times;
    uint64_t time_shift; /* from the map's times to the profile's */
    uint32_t event;      /* for samples that the trailer does not describe */
};

/* Moves to the next line that is not blank, past its leading blanks. False at the end. */
bool swi_map_next_line(struct swi_map_reader *reader);

/* Whether the line in hand is the first of a map. */
bool swi_map_starts_here(const struct swi_map_reader *reader);

/* Fails at the field last read. */
void swi_map_fail(struct swi_map_reader *reader, const char *format, ...) SWI_PRINTF(2, 3);

/* Steps over blanks to the next field. False at the end of the line, and after a failure. */
bool swi_map_has_field(struct swi_map_reader *reader);

/* A field that is a number up to `limit`, in hex if it starts with 0x. */
uint64_t swi_map_number(struct swi_map_reader *reader, const char *what, uint64_t limit);

/* The same of either sign, as its two's complement. */
uint64_t swi_map_signed(struct swi_map_reader *reader, const char *what, uint64_t limit);

/* Fails if the line holds more. */
void swi_map_end_line(struct swi_map_reader *reader);

/* The stack of the node's caller with the node on top, as a frame with these flags. */
uint32_t swi_map_stack(struct swi_map_reader *reader, const struct swi_map_node *node,
                       uint16_t flags);

/* Gives the thread's inner nodes their stacks, by their modules and flags. */
void swi_map_add_callers(struct swi_map_reader *reader, const struct swi_map_thread *thread);

/* Adds `sample` at this time of the map, as part of the sample before where it continues that. */
void swi_map_add_time(struct swi_map_reader *reader, struct swi_sample sample, uint64_t time,
                      bool may_continue);

/* Reads the trailer if one comes next. False if none does. */
bool swi_map_read_trailer(struct swi_map_reader *reader);

#endif
