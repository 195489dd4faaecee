/* The probe for a blocked open(): which path, and whether it is a FIFO with nobody at its other
 * end.
 */
#include "base/sys.h"
#include "fault/waits/holders.h"

enum { PATH_BYTES = 512 };

struct request {
    int dir_fd;
    uint64_t path;
    uint64_t flags;
};

static bool read_request(const struct swi_wait_query *query, struct request *request)
{
    const uint64_t *args = query->call->args;
    if (swi_call_is_among(query, " open "))
        *request = (struct request){AT_FDCWD, args[0], args[1]};
    else if (swi_call_is_among(query, " creat "))
        *request = (struct request){AT_FDCWD, args[0], O_WRONLY};
    else if (swi_call_is_among(query, " openat openat2 "))
        *request = (struct request){(int)args[0], args[1], args[2]};
    else
        return false;
    return !swi_call_is_among(query, " openat2 ") ||
           swi_memory_read(swi_query_memory(query), args[2], &request->flags,
                           sizeof request->flags);
}

/* The path, led by its directory if it is relative. It is not looked up: that could block us too.
 */
static uint32_t add_path(const struct swi_wait_query *query, const struct request *request)
{
    const struct swi_memory *memory = swi_query_memory(query);
    char given[PATH_BYTES] = {0};
    char directory[SWI_FD_TARGET_BYTES] = "";
    char text[sizeof directory + sizeof given];
    if (!memory->read(memory->context, request->path, given, sizeof given - 1))
        return 0;
    if (*given != '/' && request->dir_fd != AT_FDCWD)
        swi_fd_target(swi_query_fd(query, request->dir_fd), directory);
    else if (*given != '/')
        swi_read_link(AT_FDCWD,
                      swi_thread_path(&query->tasks->process, query->proc_tid, "cwd", text),
                      directory, sizeof directory);
    struct swi_writer out = swi_writer_to_buffer(text, sizeof text);
    swi_put_string(&out, directory);
    swi_put_string(&out, strlen(directory) > 1 ? "/" : "");
    swi_put_string(&out, given);
    return swi_profile_add_string(query->profile, text);
}

bool swi_probe_open(const struct swi_wait_query *query, struct swi_wait *wait)
{
    struct request request;
    char channel[64];
    if (!read_request(query, &request))
        return false;
    wait->name = add_path(query, &request);
    swi_task_read(query->tasks, query->proc_tid, "wchan", channel, sizeof channel);
    if (strstr(channel, "wait_for_partner") || strstr(channel, "fifo_open") ||
        strcmp(channel, "pipe_wait") == 0) {
        wait->kind = SWI_WAIT_FIFO_OPEN;
        wait->writes = (request.flags & O_ACCMODE) == O_WRONLY;
    } else if (strlen(channel) > 1) {
        wait->channel = swi_profile_add_string(query->profile, channel);
    }
    return true;
}
