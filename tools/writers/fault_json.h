/* A profile's faults as JSON, for the report of docs/exports.md and for the page. */
#ifndef SWI_TOOLS_WRITERS_FAULT_JSON_H
#define SWI_TOOLS_WRITERS_FAULT_JSON_H

#include "base/json.h"
#include "table/profile.h"

/* Writes the member "faults". `positions` gives, by frame id, the number that stands for that frame
 * in a stack. Returns 0 or -ENOMEM. */
int swi_json_faults(struct swi_json *json, const struct swi_profile *profile,
                    const uint32_t *positions);

/* A stack as an array of such numbers, innermost first. */
void swi_json_stack(struct swi_json *json, const char *key, const struct swi_profile *profile,
                    uint32_t stack, const uint32_t *positions);

/* Writes the member "registers", unless there are none. */
void swi_json_registers(struct swi_json *json, const struct swi_profile *profile,
                        struct swi_rows registers);

#endif
