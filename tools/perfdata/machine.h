/* The recorded machine as time passes: its threads, its processes and what they have mapped. */
#ifndef SWI_TOOLS_PERFDATA_MACHINE_H
#define SWI_TOOLS_PERFDATA_MACHINE_H

#include "tools/perfdata/binaries.h"
#include "tools/perfdata/space.h"

#define SWI_PERFDATA_JIT "[jit]"

struct swi_recorded_process {
    int32_t pid;
    uint32_t live_threads;
    uint64_t version; /* unique; changes whenever an address changes its meaning */
    struct swi_space space;
    struct swi_space before_exec; /* the kernel's side of execve was called from here */
};

struct swi_recorded_task {
    int32_t pid;
    bool live;
    uint32_t births;
    uint32_t name;
    uint32_t thread;       /* in the profile, once it has a sample */
    uint32_t name_at_last; /* of its samples */
};

/* The kernel's own mapping. It may claim all addresses, so it is in no space. */
struct swi_kernel_image {
    uint64_t start;
    uint64_t end;
    uint32_t anchor; /* a symbol, and where it lay in that boot */
    uint64_t anchor_address;
    uint32_t build_id;
};

struct swi_module_origin {
    uint32_t binary;
    bool exact; /* as in its mapping */
};

/* A dead process keeps its mappings for a while, since it is still sampled on its way out. */
enum { SWI_LINGERING_PROCESSES = 256 };

struct swi_machine {
    struct swi_recording *recording;
    struct swi_binaries binaries;
    struct swi_kernel_image kernel;
    uint32_t kernel_module; /* in the profile, once a frame lies in it */
    struct swi_space kernel_modules;
    SWI_VEC(struct swi_module_origin) origins; /* by the profile's module id */
    SWI_VEC(struct swi_recorded_process) processes;
    SWI_VEC(struct swi_recorded_task) tasks;
    struct swi_idmap processes_by_pid;
    struct swi_idmap tasks_by_tid;
    uint32_t lingering[SWI_LINGERING_PROCESSES];
    uint64_t deaths;
    uint64_t versions;
    uint64_t mappings;
};

void swi_machine_deinit(struct swi_machine *machine);

/* Whether swi_machine_apply() has a use for this type of record. */
bool swi_machine_follows(uint32_t type);

/* False if the record is damaged. */
bool swi_machine_apply(struct swi_machine *machine, const struct swi_perf_record *record);

/* Adds the process if it is new. Valid until the next is added; NULL once the reading fails. */
struct swi_recorded_process *swi_machine_process(struct swi_machine *machine, int32_t pid);

/* The process has been seen in its new program. */
void swi_machine_end_exec(struct swi_machine *machine, struct swi_recorded_process *process);

/* The profile's thread for a sample taken now. */
uint32_t swi_machine_thread(struct swi_machine *machine, int32_t pid, int32_t tid);

#endif
