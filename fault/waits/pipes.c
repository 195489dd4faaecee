/* The probe for pipes and FIFOs: who has the other end, and how much waits in it. */
#include "fault/waits/descriptors.h"

#include "base/sys.h"

#include <sys/ioctl.h>

/* One more writer beside a blocked one changes nothing that a reader can see. A FIFO is left alone,
 * since inotify would report the open. */
static uint64_t count_unread(const struct swi_awaited *awaited)
{
    char path[SWI_PROC_PATH_BYTES];
    int unread = 0;
    if (!awaited->writes || awaited->file.type != SWI_FILE_PIPE ||
        !swi_fd_allows(awaited->fd, true))
        return 0;
    int fd = swi_open(AT_FDCWD, swi_fd_path(awaited->fd, "fd", path), O_PATH);
    char own[SWI_FD_TARGET_BYTES];
    /* The number may have been reused, so only what proves to be that pipe is really opened. */
    const struct swi_fd handle = {.proc_tid = swi_gettid(), .number = fd};
    struct swi_file_key file = swi_file_key_of(swi_fd_target(handle, own));
    int end = file.type == SWI_FILE_PIPE && file.key == awaited->file.key
                  ? swi_open(AT_FDCWD, swi_fd_path(handle, "fd", path), O_WRONLY | O_NONBLOCK)
                  : -1;
    if (end >= 0)
        swi_sys(SYS_ioctl, end, FIONREAD, &unread);
    swi_close(&end);
    swi_close(&fd);
    return (uint64_t)unread;
}

static void find_other_end(const struct swi_wait_query *query, const struct swi_awaited *awaited,
                           struct swi_file_id fifo, struct swi_wait *wait)
{
    const struct swi_open_files *files = swi_open_files_of(query);
    for (size_t i = 0; i < files->list.count; i++) {
        const struct swi_open_file *other = &files->list.at[i];
        if (other->file.type == awaited->file.type && other->file.key == awaited->file.key &&
            swi_fd_allows(other->fd, !awaited->writes) &&
            (!fifo.is_fifo || swi_is_same_file(fifo, swi_fd_file_id(other->fd))))
            swi_add_holding_process(query, wait, other->fd.pid, true);
    }
    swi_end_search_for_end(query, wait);
}

bool swi_probe_pipe(const struct swi_wait_query *query, const struct swi_awaited *awaited,
                    struct swi_wait *wait)
{
    struct swi_file_id fifo = {0};
    if (awaited->file.type == SWI_FILE_PATH && query->state != 'D')
        fifo = swi_fd_file_id(awaited->fd);
    if (awaited->file.type != SWI_FILE_PIPE && !fifo.is_fifo)
        return false;
    wait->kind = SWI_WAIT_PIPE;
    wait->writes = awaited->writes;
    if (query->following) {
        find_other_end(query, awaited, fifo, wait);
        wait->unread = count_unread(awaited);
    }
    return true;
}
