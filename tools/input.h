/* Reads any file that stackwatch knows, told by its content. */
#ifndef SWI_TOOLS_INPUT_H
#define SWI_TOOLS_INPUT_H

#include "tools/debuginfo.h"

struct swi_input {
    const char *name; /* for messages */
    bool is_perfdata;
    struct swi_profile profile;
};

/* Reads `path` ("-" is stdin), with progress on a terminal, and prints its warnings. Returns an
 * exit status, having said why it failed. The caller deinits input->profile either way. `ahead` is
 * NULL if no source lines will be wanted. */
int swi_read_input(struct swi_input *input, const char *path, struct swi_symbolizer *symbolizer,
                   struct swi_debuginfo *ahead);

#endif
