/* System call tracing and event lists, source-compatible with that part of libkperf.
 *
 * Any thread may make any call, also several at once on one descriptor. None is signal-safe: they
 * allocate. None changes errno or is a cancellation point. Each sets the calling thread's
 * Perrorno() and Perror(), to SUCCESS if all went well; the Free and Close calls leave them alone.
 * In a forked child, the parent's descriptors are invalid. */
#ifndef STACKWATCH_PMU_H
#define STACKWATCH_PMU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <unistd.h> /* programs written for libkperf count on it */

#ifdef __cplusplus
extern "C" {
#endif

#define SUCCESS 0
#define COMMON_ERR_NOMEM 1
#define LIBPERF_ERR_NO_AVAIL_PD 1000 /* 32 traces are open */
#define LIBPERF_ERR_INVALID_CPULIST 1003
#define LIBPERF_ERR_INVALID_PIDLIST 1004
#define LIBPERF_ERR_INVALID_PD 1006
#define LIBPERF_ERR_INVALID_EVENT 1007 /* no system call tracepoints, or no /proc */
#define LIBPERF_ERR_NO_PERMISSION 1011
#define LIBPERF_ERR_INVALID_PID 1018
#define LIBPERF_ERR_TOO_MANY_FD 1022
#define LIBPERF_ERR_QUERY_EVENT_TYPE_INVALID 1029
#define LIBPERF_ERR_QUERY_EVENT_LIST_FAILED 1030
#define LIBPERF_ERR_INVALID_TRACE_TYPE 1038
#define LIBPERF_ERR_INVALID_SYSCALL_FUN 1039
#define LIBPERF_ERR_QUERY_SYSCALL_LIST_FAILED 1040
#define LIBPERF_ERR_INTERFACE_NOT_SUPPORT_X86 1065 /* never given: every call works on x86-64 */
#define LIBPERF_ERR_NULL_POINTER 1081
#define UNKNOWN_ERROR 9999

#define LIBSYM_WARN_LOAD_DWARF_FAILED 100 /* lines were asked for, and libdw cannot be loaded */

enum PmuTraceType { TRACE_SYS_CALL };
enum PmuEventType { CORE_EVENT, UNCORE_EVENT, TRACE_EVENT, ALL_EVENT };

enum SymbolMode {
    NO_SYMBOL_RESOLVE, /* no stacks */
    RESOLVE_ELF,
    RESOLVE_ELF_DWARF, /* with files and lines, if libdw.so.1 can be loaded */
    /* Names are always looked up as late as PmuTraceRead(), so these equal the two above. */
    RESOLVE_DELAY_ELF,
    RESOLVE_DELAY_DWARF
};

/* Zero it first. Nothing in it is used after PmuTraceOpen() returns. */
struct PmuTraceAttr {
    const char **funcs; /* as PmuSysCallFuncList() or strace spells them; none: all */
    unsigned numFuncs;
    /* Processes, with their present and future threads and their future children. 0 is this
     * process; none: every process. */
    int *pidList;
    unsigned numPid;
    int *cpuList; /* calls that begin on these CPUs; none: on any */
    unsigned numCpu;
    unsigned callStack : 1; /* needs a symbolMode too */
    enum SymbolMode symbolMode;
};

/* No string but mntPoint is NULL: what is not known is "UNKNOWN". A stack that does not reach its
 * root ends with a symbol named "[truncated]". */
struct Symbol {
    unsigned long addr; /* at run time: just after the call or system call instruction */
    char *module;
    char *symbolName; /* demangled */
    char *mangleName;
    char *fileName;
    unsigned int lineNum;
    unsigned long offset;      /* of addr in its function; 0 without a name */
    unsigned long codeMapAddr; /* addr as an address in the ELF file */
    char *buildId;
    unsigned long codeMapEndAddr; /* where its function ends in the ELF file; 0 if unknown */
    unsigned int firstLine;       /* where its function is declared; 0 without DWARF */
    /* "/proc/PID/root", to go before `module`, if the process is in another mount namespace at the
     * time of the read; else NULL. */
    char *mntPoint;
};

struct Stack {
    struct Symbol *symbol;
    struct Stack *next; /* the caller */
    struct Stack *prev;
};

/* Its size never changes. */
struct PmuTraceData {
    const char *funcs;  /* the tracepoint's name; else "syscall_N" or "compat_syscall_N" */
    int64_t startTs;    /* CLOCK_MONOTONIC, ns */
    double elapsedTime; /* ms */
    pid_t pid;
    int tid;
    int cpu; /* where the call began */
    const char *comm;
    struct Stack *stack; /* the innermost frame, shared by calls with the same stack; or NULL */
    /* -4095 to -1 is a negated errno. -512 to -516 are the kernel's ERESTART codes: a signal came,
     * and the program saw EINTR or made the call again. */
    int64_t returnValue;
    uint64_t reserved[4]; /* zero */
};

/* Prepares a trace, disabled. Needs root, CAP_SYS_ADMIN, or CAP_PERFMON and a readable tracefs.
 * Returns a descriptor for PmuTraceClose(), which is not a file descriptor; or -1, with
 *   NULL_POINTER         attr is NULL
 *   INVALID_TRACE_TYPE   the type or the symbolMode is none of the above
 *   INVALID_SYSCALL_FUN  an unknown name, or numFuncs without funcs
 *   INVALID_PIDLIST      a negative pid, or numPid without pidList
 *   INVALID_PID          no such process
 *   INVALID_CPULIST      a CPU that is not online, or numCpu without cpuList
 *   NO_PERMISSION, INVALID_EVENT, TOO_MANY_FD, NO_AVAIL_PD or COMMON_ERR_NOMEM. */
int PmuTraceOpen(enum PmuTraceType traceType, struct PmuTraceAttr *traceAttr);

/* Calls under way at either moment are not reported. Return 0, or -1 with INVALID_PD. */
int PmuTraceEnable(int pd);
int PmuTraceDisable(int pd);

/* Gives the calls that returned since the last read, in that order, and returns their number; 0
 * and NULL for none. About a million are kept between reads; later ones count as lost. The array
 * and all that it points to are valid until PmuTraceDataFree() or PmuTraceClose().
 * Returns -1 with INVALID_PD, NULL_POINTER or COMMON_ERR_NOMEM. */
int PmuTraceRead(int pd, struct PmuTraceData **pmuTraceData);

/* Takes NULL too. */
void PmuTraceDataFree(struct PmuTraceData *pmuTraceData);

/* Also frees what was read and not freed. Ignores a descriptor that is not open. */
void PmuTraceClose(int pd);

/* Sorted lists of `*count` names and then NULL. A list is valid until each thread that asked for
 * one of its kind has called the matching Free.
 * NULL with NULL_POINTER, QUERY_EVENT_TYPE_INVALID or QUERY_*_LIST_FAILED. TRACE_EVENT fails if
 * tracefs cannot be read; ALL_EVENT then gives the rest. CORE_EVENT has those that open here. */
const char **PmuSysCallFuncList(unsigned *count);
void PmuSysCallFuncListFree(void);
const char **PmuEventList(enum PmuEventType eventType, unsigned *count);
void PmuEventListFree(void);

/* Of this thread's last call. The text names the cause and the remedy, and lasts until its next. */
int Perrorno(void);
const char *Perror(void);

/* The same for a call that succeeded, but gives less than it was asked for. */
int GetWarn(void);
const char *GetWarnMsg(void);

/* What follows is stackwatch's own. */

/* A zero field means its default. */
struct sw_trace_opts {
    size_t size;       /* sizeof(struct sw_trace_opts) */
    size_t ring_bytes; /* for each CPU: 64 KiB to 1 GiB, default 8 MiB; stacks take 4 times more */
    size_t max_calls;  /* kept between reads; default 1,048,576 */
    /* With callStack: once a thousand calls come in a second, take stacks only of those that block
     * or run for milliseconds. The quick ones then cost no more than without stacks. */
    bool slow_stacks;
};

/* PmuTraceOpen(TRACE_SYS_CALL, attr) with options, which may be NULL. */
int sw_trace_open(const struct PmuTraceAttr *attr, const struct sw_trace_opts *opts);

/* Since the trace was opened. After PmuTraceDisable() and a last read, the first three add up to
 * every call that began while it was enabled. Until then `lost` may lag. */
struct sw_trace_counts {
    size_t size;         /* set it to sizeof(struct sw_trace_counts) */
    uint64_t reported;   /* given by PmuTraceRead() */
    uint64_t lost;       /* for want of room, or because a lost record put its end in doubt */
    uint64_t unfinished; /* never returned, as exit; or under way at PmuTraceDisable() */
    uint64_t stackless;  /* reported without a stack, though callStack is set */
};

/* Returns 0, or -1 with INVALID_PD or NULL_POINTER. */
int sw_trace_get_counts(int pd, struct sw_trace_counts *counts);

#ifdef __cplusplus
}
#endif

#endif
