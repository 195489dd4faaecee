/* Symbols that come from no binary: those that a recording embeds, and the kernel's. A table goes
 * by the path of its module. */
#ifndef SWI_TOOLS_PERFDATA_SYMTAB_H
#define SWI_TOOLS_PERFDATA_SYMTAB_H

#include "tools/perfdata/recording.h"

void swi_add_table(struct swi_recording *recording, uint32_t path, struct swi_symbol_table table);

/* NULL if the path has none. */
const struct swi_symbol_table *swi_find_table(const struct swi_recording *recording, uint32_t path);

void swi_add_symbol(struct swi_recording *recording, uint32_t path, uint64_t start, uint64_t size,
                    struct swi_cursor name);

/* Adds the functions of a text like /proc/kallsyms to the kernel's table. */
void swi_add_kallsyms(struct swi_recording *recording, struct swi_cursor text);

/* The same, but of the kernel proper only those that the profile's frames lie in. A `shift` moves
 * them to where the kernel lay in another boot. */
void swi_add_sampled_kallsyms(struct swi_recording *recording, struct swi_cursor text,
                              uint64_t shift, bool with_modules);

/* The address of one symbol in such a text, or 0. */
uint64_t swi_kallsyms_address(struct swi_cursor text, const char *name);

/* Call between adding and finding. */
void swi_sort_symbols(struct swi_recording *recording);

/* Names `frame` after the symbol that covers `address` in the path's table, if one does. */
bool swi_name_from_table(struct swi_recording *recording, uint32_t path, uint64_t address,
                         struct swi_frame *frame);

#endif
