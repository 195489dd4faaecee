/* The target for the kernel's text files, JIT maps and mangled names. Each parser gets each input.
 */
#include "process/maps.h"
#include "process/proc.h"
#include "symbolize/jitmap.h"
#include "tests/fuzz/fuzz.h"
#include "trace/targets.h"
#include "trace/tracefs.h"

#include <stdlib.h>

static bool visit_line(void *context, struct swi_cursor line)
{
    bool *accepted = context;
    struct swi_proc_status status = {0};
    struct swi_mapping mapping;
    struct swi_jit_line jit;
    swi_proc_parse_status_line(line, &status);
    *accepted |= status.state != 0;
    if (swi_maps_parse_line(line, &mapping)) {
        char path[24];
        swi_maps_path(&mapping, path, sizeof path);
        REQUIRE(strlen(path) < sizeof path);
        swi_maps_is_anonymous(path);
        *accepted = true;
    }
    if (swi_jitmap_parse_line(line, &jit)) {
        REQUIRE(jit.name.size);
        fuzz_touch(jit.name.start, jit.name.size);
        *accepted = true;
    }
    return true;
}

static bool demangle(struct swi_cursor input)
{
    char buffer[2048];
    char *name = strndup((const char *)input.start, input.size);
    REQUIRE(name);
    bool done = swi_demangle(name, buffer, sizeof buffer) == buffer;
    REQUIRE(!done || strlen(buffer) < sizeof buffer);
    free(name);
    return done;
}

bool fuzz_text(struct swi_cursor input)
{
    static struct swi_cpu_set cpus;
    struct swi_proc_stat stat;
    bool accepted = swi_proc_parse_stat(input, &stat);
    REQUIRE(strlen(stat.name) < sizeof stat.name);
    accepted |= swi_proc_parse_syscall(input, &(struct swi_proc_syscall){0});
    accepted |= swi_proc_parse_schedstat(input, &(struct swi_proc_schedstat){0});
    accepted |= swi_parse_syscall_format(input, "args", &(struct swi_syscall_layout){0});
    swi_parse_cpu_list(input, &cpus);
    char line[160]; /* short, so that some lines are cut */
    REQUIRE(swi_each_line(fuzz_file(input), line, sizeof line, visit_line, &accepted) == 0);
    return (input.size && demangle(input)) || accepted || cpus.count;
}
