/* The fault record: what was found at one moment of a fault, as plain data. Records are part of a
 * profile, and refer to its strings, stacks and threads by id. They hold no wording and no pointer.
 *
 * Stored files hold the numbers of these enums, so only append to them. A reader takes a number
 * that it does not know as 0. To store a new field, add it to table/fault_schema.c. */
#ifndef SWI_TABLE_FAULT_RECORD_H
#define SWI_TABLE_FAULT_RECORD_H

#include "base/vec.h"

/* Rows that follow each other in one of the lists of struct swi_faults. */
struct swi_rows {
    uint32_t first;
    uint32_t count;
};

enum swi_wait_kind {
    SWI_WAIT_OTHER, /* only the system call, its descriptors or the wait channel are known */
    SWI_WAIT_MUTEX,
    SWI_WAIT_RWLOCK,
    SWI_WAIT_JOIN,
    SWI_WAIT_CONDITION,
    SWI_WAIT_SEMAPHORE,
    SWI_WAIT_BARRIER,
    SWI_WAIT_FUTURE,
    SWI_WAIT_CHANNEL,
    SWI_WAIT_ONCE,      /* for another thread to finish an initialization */
    SWI_WAIT_STREAM,    /* the lock of a stdio stream */
    SWI_WAIT_LIBC_LOCK, /* one of libc's own, such as malloc's */
    SWI_WAIT_SPIN_LOCK, /* these two are the waits that a running thread can be in */
    SWI_WAIT_SPIN_LOOP,
    SWI_WAIT_PIPE, /* or FIFO; these five are waits in a system call for another process */
    SWI_WAIT_SOCKET,
    SWI_WAIT_FILE_LOCK,
    SWI_WAIT_CHILD,
    SWI_WAIT_FIFO_OPEN,
    SWI_WAIT_GIL,
    SWI_WAIT_PYTHON_LOCK,
    SWI_WAIT_PYTHON_RLOCK,
    SWI_WAIT_KINDS,
};

/* Why a holder is not among the record's threads. */
enum swi_absence {
    SWI_ABSENCE_UNKNOWN, /* also for a holder that is among them */
    SWI_ABSENCE_EXITED,
    SWI_ABSENCE_ELSEWHERE, /* it is in another process, or has exited */
    SWI_ABSENCE_FORKED,    /* it held the lock at a fork, and stayed in the parent */
    SWI_ABSENCE_CALLBACK,  /* it is our own thread, in the program's callback */
    SWI_ABSENCE_NAMESPACE, /* its tid may be one of another pid namespace */
    SWI_ABSENCE_LIMIT,     /* the time or the room for other processes had run out */
    SWI_ABSENCES,
};

/* Why the stacks and system calls of another process cannot be read. */
enum swi_denial {
    SWI_DENIAL_NONE,
    SWI_DENIAL_OTHER_USER,
    SWI_DENIAL_NOT_DUMPABLE, /* or it has capabilities or groups that we lack */
    SWI_DENIAL_YAMA,
    SWI_DENIAL_POLICY,     /* of a security module or a container */
    SWI_DENIAL_MAP_LOCKED, /* a read of its memory would block */
    SWI_DENIAL_32_BIT,
    SWI_DENIALS,
};

/* Why a search in other processes has found no holder. */
enum swi_search {
    SWI_SEARCH_NONE,     /* also where there was no search, or the peer is on another host */
    SWI_SEARCH_OWN_ONLY, /* the waiter's own process has the other end */
    SWI_SEARCH_HIDDEN,   /* no process whose descriptors we may read has it */
    SWI_SEARCH_TIMED_OUT,
    SWI_SEARCH_NO_DIAG,      /* the kernel would not name a Unix socket's peer */
    SWI_SEARCH_FOREIGN_PROC, /* our /proc is that of another pid namespace */
    SWI_SEARCHES,
};

enum swi_file_lock_type { SWI_LOCK_FLOCK, SWI_LOCK_POSIX, SWI_LOCK_OFD, SWI_FILE_LOCK_TYPES };

/* A thread that can end a wait. Any one of a wait's holders is enough for that. */
struct swi_holder {
    int32_t pid;
    int32_t tid;
    bool certain;
    uint8_t absence; /* swi_absence */
    bool any_thread; /* the whole process holds it, and `tid` is its most telling thread */
    uint32_t name;   /* string: of a process other than the waiter's */
};

/* A descriptor that a blocked system call was given. The strings are 0 where unknown. */
struct swi_descriptor {
    int32_t fd;
    uint32_t target;   /* string: a path, "pipe:[4711]" or "socket:[4712]" */
    uint32_t protocol; /* string: "unix", "tcp", "udp6" */
    uint32_t local;    /* string: an address and a port, or a Unix socket's path */
    uint32_t remote;   /* string */
};

struct swi_wait {
    uint8_t kind;     /* swi_wait_kind */
    bool timed;       /* it gives up by itself */
    bool shared;      /* the resource is shared between processes */
    uint32_t syscall; /* string */
    uint32_t channel; /* string: the kernel's function, outside a system call or in disk sleep */
    uint64_t address; /* of a lock */
    uint32_t name;    /* string: the lock's variable, or the path that is being opened */
    uint32_t readers; /* of an rwlock that no writer holds */
    uint32_t descriptors_left_out;
    bool disk_sleep;   /* no signal can end it: state D */
    bool writes;       /* to a pipe or socket; of a file lock: it is to be exclusive */
    bool unaccepted;   /* the connection is still in a listener's queue */
    uint8_t lock_type; /* swi_file_lock_type */
    uint8_t search;    /* swi_search */
    uint64_t unread;   /* bytes that have reached the other end, and wait there */
    uint64_t unsent;   /* bytes that are still in this socket */
    struct swi_rows descriptors;
    struct swi_rows holders;
};

struct swi_thread_state {
    int32_t pid;
    int32_t tid;
    uint32_t thread;      /* its entry in the profile, which its samples refer to */
    uint32_t name;        /* string */
    uint8_t state;        /* swi_state */
    bool stack_is_sample; /* it could not be looked at, so its latest sample stands in */
    uint32_t stack;       /* 0 if unknown */
    /* Of a stack that was cut for its depth: its outermost frames as a stack, and that depth. */
    uint32_t origin;
    uint32_t depth;
    uint8_t denial;       /* swi_denial */
    bool moved;           /* it was woken while the other processes were being looked at */
    uint32_t wakeups;     /* while `inspect` was watching it */
    struct swi_wait wait; /* zeroed unless it is blocked or spins */
};

/* The samples of the fault's thread that agree in stack, state, system call and object. */
struct swi_share {
    uint32_t stack;
    uint32_t syscall; /* string */
    uint8_t state;    /* swi_state */
    uint64_t count;
    uint64_t object; /* as swi_sample.wait_object */
    uint32_t name;   /* string: the variable that a futex lies in */
};

struct swi_register {
    char name[8]; /* without a NUL if it fills the array */
    uint64_t value;
};

struct swi_fault_call {
    uint32_t name;    /* string */
    int64_t start_ns; /* from the record's time, so mostly negative */
    uint64_t duration_ns;
    int64_t result;
    bool in_flight;
};

/* One of the program's own notes. */
struct swi_fault_note {
    uint32_t key; /* string */
    uint32_t value;
};

/* A note that belongs to one thread of the record's process. */
struct swi_thread_note {
    int32_t tid;
    uint32_t key; /* string */
    uint32_t value;
};

struct swi_breadcrumb {
    int64_t time_ns; /* from the record's time, so mostly negative */
    int32_t tid;
    uint32_t text; /* string */
};

/* What the crashed thread's stack tells of a faulting address. */
enum swi_access {
    SWI_ACCESS_UNKNOWN,
    SWI_ACCESS_OTHER,
    SWI_ACCESS_CALL, /* it is the pc, and a call has led there */
    SWI_ACCESS_STACK_END,
    SWI_ACCESS_KINDS,
};

struct swi_signal {
    int32_t number; /* 0 without a signal */
    int32_t code;
    int32_t sender; /* a pid, for a signal that was sent */
    uint8_t access; /* swi_access */
    uint64_t address;
};

enum swi_reason_kind {
    SWI_REASON_NONE,
    SWI_REASON_ASSERTION,
    SWI_REASON_HEAP_CORRUPTION,
    SWI_REASON_STACK_SMASHING,
    SWI_REASON_FORTIFY,
    SWI_REASON_LIBC, /* any other fatal message of libc's */
    SWI_REASON_EXCEPTION,
    SWI_REASON_TERMINATE, /* std::terminate(), with no exception that could be read */
    SWI_REASON_PURE_VIRTUAL,
    SWI_REASON_PANIC,
    SWI_REASON_PROGRAM, /* the program gave a reason of its own */
    SWI_REASON_UNLOADED,
    SWI_REASON_KINDS,
};

/* Why the program crashed, beyond its signal. The strings are 0 where unknown or switched off. */
struct swi_reason {
    uint8_t kind;     /* swi_reason_kind */
    uint32_t message; /* string: the runtime's or the program's own words */
    uint32_t type;    /* string: the exception's type, demangled */
    uint32_t library; /* string: the path of the library that was unloaded */
};

enum swi_fault_kind {
    SWI_FAULT_DUMP,
    SWI_FAULT_HANG,
    SWI_FAULT_DEADLOCK,
    SWI_FAULT_CRASH,
    SWI_FAULT_KINDS,
};

/* Each follow-up of a stall is a record of its own. */
enum swi_fault_stage {
    SWI_STAGE_FIRST,
    SWI_STAGE_GOES_ON,
    SWI_STAGE_ENDED,
    SWI_STAGES,
};

struct swi_fault_record {
    uint8_t kind;  /* swi_fault_kind */
    uint8_t stage; /* swi_fault_stage */
    int32_t pid;
    int32_t tid;        /* the thread that the record is about; 0 for none */
    uint64_t stall_id;  /* with the pid and tid, equal for a stall and its follow-ups; else 0 */
    uint64_t at_ns;     /* by the clock of the profile's samples */
    uint64_t window_ns; /* the shares are of this long before at_ns */
    uint64_t length_ns; /* of a stall; of a dump, how long `inspect` has watched */
    uint64_t deadline_ns;
    /* Of a stall that had ended, at at_ns, before it could be looked at: how much later that was.
     * The threads' states are of that later time. */
    uint64_t late_ns;
    uint64_t logs_held_back; /* by the rate limit, since the last one */
    uint32_t label;          /* string: the watch's name, or the reason for a dump */
    uint32_t program;        /* string */
    uint32_t arch;           /* string */
    uint32_t version;        /* string: of the stackwatch that collected it */

    /* Strings, of a record that was made from a log's text: what that log says. The analysis takes
     * them in place of its own, since such a record lacks facts that the log's writer had. */
    uint32_t stated_verdict;
    uint32_t stated_signature;

    struct swi_signal signal;
    int32_t handler_signal; /* of a further fault, inside the program's handler for `signal` */
    struct swi_reason reason;
    uint32_t refused_call; /* string: the system call that a seccomp filter has refused */
    uint64_t pc;           /* these two are known if there are registers */
    uint64_t sp;
    bool has_calls; /* system calls were being traced */
    bool calls_incomplete;

    struct swi_rows threads; /* those of `pid`, then of other processes; each by rising tid */
    struct swi_rows shares;
    struct swi_rows registers;
    struct swi_rows calls; /* oldest first */
    struct swi_rows notes; /* the process's, and those of the record's own thread, which win */
    struct swi_rows thread_notes; /* of every thread; each thread's lie together */
    struct swi_rows breadcrumbs;  /* oldest first */
};

/* A zeroed one is empty. */
struct swi_faults {
    SWI_VEC(struct swi_fault_record) records;
    SWI_VEC(struct swi_thread_state) threads;
    SWI_VEC(struct swi_holder) holders;
    SWI_VEC(struct swi_descriptor) descriptors;
    SWI_VEC(struct swi_share) shares;
    SWI_VEC(struct swi_register) registers;
    SWI_VEC(struct swi_fault_call) calls;
    SWI_VEC(struct swi_fault_note) notes;
    SWI_VEC(struct swi_thread_note) thread_notes;
    SWI_VEC(struct swi_breadcrumb) breadcrumbs;
};

void swi_faults_deinit(struct swi_faults *faults);

/* Appends a zeroed row to a list and to `span`, which must be empty or end where the list does.
 * `span` must not lie in that list. Returns the row, or NULL when memory runs out. */
#define swi_rows_push(list, span)                                                                  \
    ((__typeof__((list)->at))swi_rows_append((list), sizeof *(list)->at, (span)))
void *swi_rows_append(void *list, size_t row_size, struct swi_rows *span);

/* for (SWI_EACH_ROW(holder, &faults->holders, wait->holders)) ... */
// NOLINTBEGIN(bugprone-macro-parentheses): `row` is a name to declare
#define SWI_EACH_ROW(row, list, span)                                                              \
    __typeof__(*(list)->at) *row = (span).count ? (list)->at + (span).first : NULL;                \
    row &&row < (list)->at + (span).first + (span).count;                                          \
    row++
// NOLINTEND(bugprone-macro-parentheses)

#endif
