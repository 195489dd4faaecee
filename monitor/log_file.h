/* Fault logs on disk: each appears whole, replaces none, and the oldest give way. Signal-safe. */
#ifndef SWI_MONITOR_LOG_FILE_H
#define SWI_MONITOR_LOG_FILE_H

#include "base/vec.h"
#include "fault/event.h"

enum { SWI_LOG_DIR_BYTES = 1024, SWI_LOG_NAME_BYTES = 64 };

/* Below the fault directory: where a user who cannot write in that puts its logs. */
#define SWI_LOG_USER_DIR "uid-%u"

struct swi_log_dir {
    char path[SWI_LOG_DIR_BYTES]; /* absolute */
    unsigned max_logs;            /* of each prefix */
};

/* "hang-20240229-130509.250-4711.log", perhaps after "uid-33/"; "" while there is no file. */
struct swi_log_name {
    char text[SWI_LOG_NAME_BYTES];
};

/* Writes a new log and names it; or, given a name, puts this text in that log's place.
 * Returns 0 or a negative errno. */
int swi_log_save(const struct swi_log_dir *dir, const struct swi_fault_event *fault,
                 const char *text, size_t size, struct swi_log_name *name);

/* Adds to a log unless that would take it past `max_bytes`. */
int swi_log_append(const struct swi_log_dir *dir, const struct swi_log_name *name,
                   const struct swi_bytes *text, size_t max_bytes);

/* The whole path, or "" for no name. */
void swi_log_path(char *path, size_t size, const struct swi_log_dir *dir,
                  const struct swi_log_name *name);

/* To stderr: why the log is not in `dir`, and then the log. With `error` 0, only where it is.
 * A reader that has stopped is given up on. */
void swi_log_to_stderr(const struct swi_log_dir *dir, const struct swi_log_name *name, int error,
                       const char *verdict, const struct swi_bytes *text);

#endif
