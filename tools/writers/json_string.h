/* Text from the host, as JSON. */
#ifndef SWI_TOOLS_WRITERS_JSON_STRING_H
#define SWI_TOOLS_WRITERS_JSON_STRING_H

#include "base/writer.h"

/* A JSON string, with its quotes, that is also safe inside a script element and on a terminal. */
void swi_put_json_string(struct swi_writer *out, const char *text);

#endif
