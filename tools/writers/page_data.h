/* The data that the page carries. Its shape is the Profile type of page/profile.js. */
#ifndef SWI_TOOLS_WRITERS_PAGE_DATA_H
#define SWI_TOOLS_WRITERS_PAGE_DATA_H

#include "base/json.h"
#include "tools/writers/selection.h"

struct swi_page {
    struct swi_json json;
    struct swi_selection *selection;
    const struct swi_profile *profile;
    uint64_t start_ns; /* the page's times count from here */
    uint64_t end_ns;
    uint32_t *function_of; /* by frame; 0 for a frame that the page does not show */
};

/* Lack of memory shows in the selection. */
void swi_write_page_data(struct swi_writer *out, struct swi_selection *selection);

/* The members "frames", "faults" and "courses". */
void swi_put_page_faults(struct swi_page *page);

#endif
