/* The files of one run, CAPTURE and each CAPTURE.PID: which are still written, and removing or
 * moving the others. A child's file is known by its status and never by its name alone, because
 * logrotate's CAPTURE.1 has such a name too. */
#ifndef SWI_RUNTIME_CAPTURE_FAMILY_H
#define SWI_RUNTIME_CAPTURE_FAMILY_H

#include "base/writer.h"
#include "report/capture/status.h"

#include <linux/limits.h>

enum { SWI_CHILD_FILES_MAX = 1000 };

struct swi_file_name {
    char text[NAME_MAX + 2]; /* so that a name which is too long stays so when it is cut */
};

/* `name` and then `suffix`. */
struct swi_file_name swi_name_with_suffix(const char *name, const char *suffix);

/* "app.TAG.capture" for "app.capture", "TAG.out" for "out": the pattern NAME* does not match it. */
struct swi_file_name swi_name_with_tag(const char *name, const char *tag);

/* Opens the folder that an absolute path lies in, and points *name to the path's last part. */
int swi_open_folder_of(const char *path, const char **name);

/* Names this process as the writer. */
void swi_sign_status(struct swi_capture_status *status);

enum swi_writer_kind { SWI_WRITER_NONE, SWI_WRITER_SELF, SWI_WRITER_OTHER };

/* The living process that the file's status names. A writer also locks its file, but it has no
 * descriptor, and so no lock, during an exec or sw_suspend(). */
enum swi_writer_kind swi_writer_of(int fd);

/* Whether the file holds data, and its writer did not get to complete it. */
bool swi_is_unfinished(int fd);

/* Removes the children's files of an earlier run, but for those that are still written. If that run
 * left any file unfinished, it moves them and `name` itself to the tag "previous" instead. It says
 * so in `notices`. Returns 1 if it has moved `name`, 0 if `name` may be replaced, or a negative
 * errno if it should have been moved and could not be. */
int swi_clear_earlier_run(int dir_fd, const char *name, bool is_unfinished,
                          struct swi_writer *notices);

/* Removes the oldest files of children that have ended, until the rest are within `max_bytes` and
 * SWI_CHILD_FILES_MAX. `added_bytes` is what the caller has added to them: it mostly skips the work
 * if that is a small share of both. Returns whether it has removed any. */
bool swi_prune_children(const char *path, uint64_t max_bytes, uint64_t added_bytes);

#endif
