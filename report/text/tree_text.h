/* A call tree that is built already, as text. Signal-safe. */
#ifndef SWI_REPORT_TEXT_TREE_TEXT_H
#define SWI_REPORT_TEXT_TREE_TEXT_H

#include "base/writer.h"
#include "report/tree.h"

/* As swi_write_tree(), with `margin` spaces before each line. `flags` are swi_text_flag. */
int swi_put_tree(struct swi_writer *out, const struct swi_tree *tree, size_t max_lines,
                 unsigned margin, unsigned flags);

#endif
