/* How `stackwatch dump` asks a process for a log: a page of shared memory, behind a descriptor in
 * the reporter's own table. The command opens it through /proc/PID/task/TID/fd, so the kernel lets
 * in only the process's own user and root, it works across namespaces, and a process without
 * stackwatch is sent nothing. A signal would offer none of the three. */
#ifndef SWI_MONITOR_DUMP_REQUEST_H
#define SWI_MONITOR_DUMP_REQUEST_H

#include "monitor/log_file.h"

#define SWI_DUMP_REQUEST_NAME "stackwatch-dump-1"
#define SWI_REPORTER_NAME "sw-reporter"

/* The process acts on nothing in it but a change of `asked`. */
struct swi_dump_request_page {
    uint32_t asked;    /* the command adds one */
    uint32_t answered; /* the `asked` that the rest answers; stored last, with release order */
    int32_t error;     /* a negative errno if the log went to the process's stderr instead */
    char path[SWI_LOG_DIR_BYTES + SWI_LOG_NAME_BYTES]; /* the log's; with an error, the folder's */
};

struct swi_dump_request {
    struct swi_dump_request_page *page; /* NULL where it could not be made */
    int fd;
};

void swi_dump_request_open(struct swi_dump_request *dump_request);
void swi_dump_request_close(struct swi_dump_request *dump_request);

#endif
