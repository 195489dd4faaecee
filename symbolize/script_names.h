/* The function and file names of script frames, kept by content in bounded memory. They are copied
 * while the code runs, since an interpreter frees code and uses its address again. Signal-safe; not
 * thread-safe. */
#ifndef SWI_SYMBOLIZE_SCRIPT_NAMES_H
#define SWI_SYMBOLIZE_SCRIPT_NAMES_H

#include "base/index.h"
#include "base/vec.h"

enum { SWI_SCRIPT_NAMES_BYTES = 1 << 20 };

/* A zeroed one is empty. */
struct swi_script_names {
    const char *module; /* of the frames' language, in a profile */
    struct swi_bytes text;
    struct swi_index index; /* from a name's id to its offset in `text` */
    size_t kept_bytes;      /* by the last sweep */
};

void swi_script_names_deinit(struct swi_script_names *names);

/* Returns an id that is equal for equal names, or 0 if there is no room. */
uint32_t swi_script_names_add(struct swi_script_names *names, const char *name);

/* NULL for 0, and for a name that has been swept away. Valid until the next is added. */
const char *swi_script_names_get(const struct swi_script_names *names, uint32_t id);

/* Whether enough has been added since the last sweep to be worth another. */
bool swi_script_names_need_sweep(const struct swi_script_names *names);

/* To sweep, copy each name that is still in use to an empty table, and then replace `names` by that
 * table. Ids stay as they are. */
void swi_script_names_keep(struct swi_script_names *kept, const struct swi_script_names *names,
                           uint32_t id);
void swi_script_names_replace(struct swi_script_names *names, const struct swi_script_names *kept);

#endif
