/* A fault as whoever noticed it knows it, before anything has been collected. Signal-safe. */
#ifndef SWI_FAULT_EVENT_H
#define SWI_FAULT_EVENT_H

#include "base/arch/arch.h"
#include "fault/crash/exception.h"
#include "table/fault_record.h"
#include "trace/recent.h"

enum { SWI_LABEL_BYTES = 64 };

struct swi_fault_event {
    enum swi_fault_kind kind;
    int tid;                     /* the thread that the log is about; 0 for none */
    char label[SWI_LABEL_BYTES]; /* the watch's name, or the reason for a dump */
    uint64_t at_ns;
    uint64_t since_ns; /* when a stall began, or 0 */
    uint64_t length_ns;
    uint64_t deadline_ns;
    uint64_t late_ns;        /* as in the record */
    uint64_t logs_held_back; /* by the rate limit, since the last one */
    enum swi_fault_stage stage;

    struct swi_signal signal;
    const char *refused_call; /* the system call that a seccomp filter has refused, or NULL */
    struct swi_regs regs;     /* none known without a context */
    int handler_signal;       /* of a further fault, inside the program's handler for `signal` */
    struct swi_thread_storage storage; /* of the thread that has given the context */
    bool omits_messages;               /* the record is to hold no text from the program's memory */

    bool has_calls;
    struct swi_recent_calls calls;
};

/* Fills in the signal and registers from a handler's arguments, either of which may be NULL. */
void swi_fault_set_context(struct swi_fault_event *fault, const void *siginfo,
                           const void *ucontext);

/* Adds the thread's last system calls, if they are being traced. */
void swi_fault_add_calls(struct swi_fault_event *fault);

/* A record of this process with the event's numbers, and no strings or rows. */
struct swi_fault_record swi_record_of_event(const struct swi_fault_event *fault);

/* Returns how many of `registers` it has filled: all or none. */
size_t swi_registers_of_event(const struct swi_fault_event *fault,
                              struct swi_register registers[SWI_REG_COUNT]);

/* The short log of a crash, which needs no memory and no look at the process. */
void swi_write_first_facts(struct swi_writer *out, const struct swi_fault_event *fault);

#endif
