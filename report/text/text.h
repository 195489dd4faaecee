/* Profiles as text for people. All signal-safe; those that return int give 0 or -ENOMEM, and
 * leave write errors in `out`. */
#ifndef SWI_REPORT_TEXT_TEXT_H
#define SWI_REPORT_TEXT_TEXT_H

#include "base/writer.h"
#include "report/filter.h"

enum swi_text_flag {
    SWI_TEXT_COLOUR = 1,
    SWI_TEXT_SHORT = 2,        /* a frame is its short name, file:line and its module's base name */
    SWI_TEXT_SHARES = 4,       /* a tree gives percentages, and not counts */
    SWI_TEXT_AFTER_FAULTS = 8, /* a report leaves out what the faults above it have said */
};

/* What a frame is grouped by: its symbol; else MODULE+0xADDR, by the start of its function where
 * that is known; else @0xADDR. A script frame is "function (file.py:LINE)". Escaped like all host
 * text. */
void swi_put_frame_label(struct swi_writer *out, const struct swi_profile *profile, uint32_t frame);

/* One line, with its newline: #03 pc 00000000000a1b2c /usr/lib/libfoo.so(parse_row+20)(BUILDID)
 * or with SWI_TEXT_SHORT: #03 parse_row at row.c:41  in libfoo.so */
void swi_put_styled_frame(struct swi_writer *out, const struct swi_profile *profile, uint32_t frame,
                          unsigned number, unsigned flags);

/* A stack, leaf first, each line led by `indent`. */
void swi_put_stack(struct swi_writer *out, const struct swi_profile *profile, uint32_t stack,
                   const char *indent);

/* The same for people: the repeats of a recursion become one line that counts them. With
 * SWI_TEXT_SHORT it leaves out the calls that are inlined from one system header into another. */
void swi_put_folded_stack(struct swi_writer *out, const struct swi_profile *profile, uint32_t stack,
                          const char *indent, unsigned flags);

/* The most sampled chain of functions among the chosen samples, as its most sampled stack; 0 if
 * there is none. A real stack wins over a lone mark. *count gets the chain's samples. */
uint32_t swi_heaviest_stack(const struct swi_profile *profile, const struct swi_filter *filter,
                            uint64_t *count);

/* The chosen samples as one call tree by function, root first, heaviest sibling first. Past
 * max_lines (0: no limit) the lightest branches are left out, and a line says so; under a limit,
 * recursions are folded too. */
int swi_write_tree(struct swi_writer *out, const struct swi_profile *profile,
                   const struct swi_filter *filter, size_t max_lines);

/* The chosen samples in time order, a stack for each run of equal ones. */
int swi_write_stacks_by_time(struct swi_writer *out, const struct swi_profile *profile,
                             const struct swi_filter *filter);

/* The modules that frames refer to, with build ids and notes. Indented lines, with no heading. */
void swi_write_modules(struct swi_writer *out, const struct swi_profile *profile);

/* Rate, sources and why, stacks that reached their root, losses by cause, warnings.
 * Indented lines, with no heading. */
int swi_write_health(struct swi_writer *out, const struct swi_profile *profile);

/* The whole report: the verdict if any, where each thread's time went by state, each thread's
 * heaviest stack and tree, modules and health. */
int swi_write_text_report(struct swi_writer *out, const struct swi_profile *profile,
                          const struct swi_filter *filter, unsigned flags);

#endif
