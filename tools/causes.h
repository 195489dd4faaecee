/* Counts logs by signature, and within that by the value of a note. Its size follows the number of
 * causes and values. */
#ifndef SWI_TOOLS_CAUSES_H
#define SWI_TOOLS_CAUSES_H

#include "base/idmap.h"
#include "base/writer.h"

/* What one log adds. */
struct swi_occurrence {
    const char *signature, *verdict, *time, *path;
    const char *value; /* of the note; NULL if the log has none */
};

/* Set `note` or leave it NULL, and zero the rest. */
struct swi_causes {
    const char *note;
    size_t logs;
    SWI_VEC(struct swi_cause) list;
    SWI_VEC(struct swi_cause_part) parts;
    struct swi_idmap by_signature, by_value; /* from a hash to an index plus one */
};

/* False when memory runs out. */
bool swi_causes_add(struct swi_causes *causes, const struct swi_occurrence *log);

/* Writes them, most frequent first. Afterwards nothing may be added. */
void swi_causes_write(struct swi_writer *out, struct swi_causes *causes, bool as_json);

void swi_causes_deinit(struct swi_causes *causes);

#endif
