/* Times warm unwinding, libunwind's unw_backtrace and the table's insert on one stack.
 * Usage: unwind FRAMES */
#include "unwind/unwind.h"
#include "bench/loads/load.h"
#include "symbolize/modules.h"
#include "table/stacks.h"

#include <dlfcn.h>
#include <ucontext.h>

enum { BATCHES = 101, CALLS = 500 };

static struct swi_modules *modules;
static struct swi_unwinder *unwinder;
static struct swi_stack_table table;
static int (*peer_backtrace)(void **pcs, int capacity);
static struct swi_raw_frame frames[SWI_DEPTH_DEFAULT];
static void *pcs[SWI_DEPTH_DEFAULT];
static char copy[64 << 10];

static double per_call(int64_t start_ns)
{
    return (double)(now_ns() - start_ns) / CALLS;
}

/* One function, since unw_backtrace must see the stack that the snapshot has. */
static void compare(void)
{
    static double ours[BATCHES], theirs[BATCHES], inserts[BATCHES];
    static ucontext_t context;
    static struct swi_snapshot snapshot = {.stack = copy};
    getcontext(&context);
    swi_regs_from_ucontext(&snapshot.regs, &context);
    snapshot.stack_start = snapshot.regs.value[SWI_REG_SP];
    snapshot.stack_size = swi_read_own_memory(snapshot.stack_start, copy, sizeof copy);
    const struct swi_code_view *view = swi_modules_view(modules);
    struct swi_unwind_result found = {0};
    int peer_count = 0;
    for (int batch = 0; batch < BATCHES; batch++) {
        int64_t start = now_ns();
        for (int i = 0; i < CALLS; i++)
            found = swi_unwind(unwinder, view, &snapshot,
                               (struct swi_frame_buffer){frames, SWI_DEPTH_DEFAULT - 1, NULL});
        ours[batch] = per_call(start);
        start = now_ns();
        for (int i = 0; i < CALLS; i++)
            peer_count = peer_backtrace(pcs, SWI_DEPTH_DEFAULT);
        theirs[batch] = per_call(start);
        start = now_ns();
        for (int i = 0; i < CALLS; i++)
            swi_stack_table_insert(&table, frames, found.count);
        inserts[batch] = per_call(start);
    }
    require(found.stop == SWI_UNWIND_ROOT && found.count == (size_t)peer_count,
            "the two unwinders found different depths");
    for (size_t i = 1; i < found.count; i++)
        require(frames[i].pc == (uintptr_t)pcs[i], "the two unwinders found different frames");
    result("frames", peer_count);
    result("unwind_ns", median(ours, BATCHES));
    result("unw_backtrace_ns", median(theirs, BATCHES));
    result("insert_ns", median(inserts, BATCHES));
}

int main(int argc, char **argv)
{
    require(argc == 2, "usage: unwind FRAMES");
    void *libunwind = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    require(libunwind != NULL, "cannot load libunwind.so.8");
    peer_backtrace = (int (*)(void **, int))dlsym(libunwind, "unw_backtrace");
    swi_libunwind_load(NULL);
    require(!swi_modules_create(0, &modules, NULL) && !swi_modules_scan(modules) &&
                !swi_unwinder_create(SWI_INTERPRETER_LIBUNWIND, &unwinder) &&
                !swi_stack_table_init(&table, SWI_TABLE_BYTES_DEFAULT),
            "cannot set the unwinder up");
    call_at_depth(number(argv[1]), compare);
    return 0;
}
