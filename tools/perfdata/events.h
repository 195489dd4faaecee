/* Finds the names of a recording's events, wherever its producer put them. */
#ifndef SWI_TOOLS_PERFDATA_EVENTS_H
#define SWI_TOOLS_PERFDATA_EVENTS_H

#include "tools/perfdata/recording.h"

void swi_name_event(struct swi_recording *recording, size_t event, struct swi_cursor name);

/* EVENT_DESC: attrs with their names and ids. */
void swi_read_event_descriptions(struct swi_recording *recording, struct swi_cursor *bytes);

/* A config and a name, as perf wrote them until 2013. */
void swi_read_event_type(struct swi_recording *recording, struct swi_cursor entry);

/* A copy of tracefs's format files, which name tracepoints. */
void swi_read_tracing_data(struct swi_recording *recording, struct swi_cursor *bytes);

/* simpleperf's lines of NAME,TYPE,CONFIG. */
void swi_read_event_list(struct swi_recording *recording, struct swi_cursor text);

/* Until this is called, a sample's `event` is the index of its attr, since names may come last.
 * Adds the events that have samples to the profile, and sets each sample's event and state. */
void swi_finish_events(struct swi_recording *recording);

#endif
