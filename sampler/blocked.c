/* The blocked-thread source. */
#include "sampler/blocked.h"

enum { ATTEMPTS = 3, FIRST_COPY_BYTES = 16 << 10 };

static bool stood_still(const void *thread)
{
    const struct swi_blocked_look *look = thread;
    uint64_t clock;
    return swi_task_progress(look->tasks, look->task, &clock) && clock == look->cpu_clock;
}

static void copy_stack(void *buffer, struct swi_blocked_look *look)
{
    const struct swi_memory *memory = &look->tasks->process.memory;
    uint64_t sp = look->call.sp;
    size_t wanted = swi_bytes_to_top(sp, look->stack_top, SWI_STACK_COPY_MAX - SWI_RED_ZONE_BYTES,
                                     FIRST_COPY_BYTES);
    uint64_t start = sp - SWI_RED_ZONE_BYTES;
    size_t size = memory->read(memory->context, start, buffer, wanted + SWI_RED_ZONE_BYTES);
    if (!size) {
        start = sp; /* the red zone lies off the end of the stack */
        size = memory->read(memory->context, start, buffer, wanted);
    }
    look->snapshot = (struct swi_snapshot){.stack = buffer,
                                           .stack_start = start,
                                           .stack_size = size,
                                           .live_stack = memory,
                                           .stood_still = stood_still,
                                           .thread = look};
    swi_regs_set(&look->snapshot.regs, SWI_REG_SP, sp);
    swi_regs_set(&look->snapshot.regs, SWI_REG_PC, look->call.pc);
}

/* The order matters: clock, /proc, stack, clock. Only a clock that stood still across all of it
 * proves that the thread did not run, and so that the copy is not torn. */
enum swi_look_result swi_look_at_blocked(const struct swi_tasks *tasks, const struct swi_task *task,
                                         void *buffer, struct swi_blocked_look *look)
{
    look->tasks = tasks;
    look->task = task;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        look->error = swi_task_syscall(tasks, task, &look->call);
        if (look->error == -ESRCH || look->error == -ENOENT)
            return SWI_LOOK_GONE;
        if (look->error)
            return SWI_LOOK_DENIED;
        if (look->call.running)
            return SWI_LOOK_RUNNING;
        if (!look->call.sp) /* a zombie, or one of the kernel's workers */
            return SWI_LOOK_DENIED;
        copy_stack(buffer, look);
        uint64_t before = look->cpu_clock;
        if (!swi_task_progress(tasks, task, &look->cpu_clock))
            return SWI_LOOK_GONE;
        if (look->cpu_clock == before)
            return SWI_LOOK_BLOCKED;
    }
    return SWI_LOOK_RUNNING;
}
