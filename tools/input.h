/* Reads any file that stackwatch knows, told by its content. */
#ifndef SWI_TOOLS_INPUT_H
#define SWI_TOOLS_INPUT_H

#include "tools/debuginfo.h"

struct swi_input {
    const char *name; /* for messages */
    bool is_perfdata;
    struct swi_profile profile;
};

/* A zeroed one is empty. */
struct swi_inputs {
    SWI_VEC(struct swi_input) list;
};

/* Reads `path` ("-" is stdin), with progress on a terminal, and prints its warnings. Each fault log
 * in it becomes an input of its own. Returns an exit status, having said why it failed. */
int swi_read_inputs(struct swi_inputs *inputs, const char *path, struct swi_debuginfo *debuginfo,
                    bool wants_lines);

void swi_inputs_deinit(struct swi_inputs *inputs);

#endif
