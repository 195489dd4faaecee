/* Names the frames of many faults with one look-up for each binary. Its size follows the number of
 * distinct instructions, however many logs hold them. Add every log, look up, then apply to each.
 */
#ifndef SWI_TOOLS_NAME_TABLE_H
#define SWI_TOOLS_NAME_TABLE_H

#include "tools/debuginfo.h"

/* A zeroed one is empty. */
struct swi_name_table {
    /* Each instruction is a frame, and has a sample whose stack is its inlined calls. */
    struct swi_profile profile;
    struct swi_idmap modules; /* by the hash of a build id, or of a path where there is none */
    struct swi_idmap samples; /* by the hash of a module and an address; from 1 */
};

/* Each returns 0 or -ENOMEM. */
int swi_name_table_add(struct swi_name_table *table, struct swi_profile *log);
int swi_name_table_look_up(struct swi_name_table *table, struct swi_debuginfo *debuginfo);
int swi_name_table_apply(const struct swi_name_table *table, struct swi_profile *log);

void swi_name_table_deinit(struct swi_name_table *table);

#endif
