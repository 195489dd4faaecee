/* Opens files whose paths come from outside, and reads them with pread. Signal-safe. */
#ifndef SWI_SYMBOLIZE_FILE_H
#define SWI_SYMBOLIZE_FILE_H

#include "base/memory.h"

#include <sys/stat.h>

/* Returns a descriptor or a negative errno: -ENODEV for what is not a regular file. */
int swi_open_regular(const char *path, bool follow_link, struct stat *status);

/* A view in which addresses are file offsets. */
struct swi_memory swi_file_memory(int fd);

#endif
