/* The profile model: every source fills it, every reader builds it and every writer reads it.
 *
 * Strings, modules, frames, stacks, threads and events are stored once and referred to by id,
 * which is their index. Entry 0 of each list is a zeroed "none", so ids run from 1 to count - 1.
 * Ids are handed out in rising order and an entry refers only to older ones. Samples have no id
 * and no fixed order.
 *
 * Adding never fails aloud: when memory runs out it returns id 0 and sets `out_of_memory`, which
 * the filler checks once at the end. Adding may move a list, so hold ids, not pointers.
 * Everything here is signal-safe; nothing is thread-safe. */
#ifndef SWI_TABLE_PROFILE_H
#define SWI_TABLE_PROFILE_H

#include "base/index.h"
#include "base/vec.h"
#include "table/fault_record.h"
#include "table/frame.h"

/* Stored files hold the numbers of the next three enums, so only append to them. */

enum swi_state {
    SWI_STATE_CPU,      /* on a CPU, in user code or in the kernel */
    SWI_STATE_RUNNABLE, /* waiting for a CPU */
    SWI_STATE_BLOCKED,
    SWI_STATE_STOPPED,
    SWI_STATE_COUNT,
};

/* Counted in sampling periods, except where noted. */
enum swi_loss {
    SWI_LOSS_RING_FULL,      /* the kernel or the timer's handler had no room for a sample */
    SWI_LOSS_THROTTLED,      /* the kernel held the event back */
    SWI_LOSS_INVALID,        /* a record or stack failed validation */
    SWI_LOSS_TABLE_FULL,     /* the time is kept, its stack is not */
    SWI_LOSS_LOG_FULL,       /* pushed out of the sample log before its time */
    SWI_LOSS_KERNEL,         /* kernel time without a stack */
    SWI_LOSS_NO_SOURCE,      /* CPU time while neither perf nor the timer reached the thread */
    SWI_LOSS_BLOCKED_UNSEEN, /* blocked time without a stack */
    SWI_LOSS_THREAD_UNSEEN,  /* CPU time of threads that came and went between two looks */
    SWI_LOSS_UNKNOWN_ID,     /* perf.data records, not periods, whose id matches no event */
    SWI_LOSS_NOT_WRITTEN,    /* taken while the capture file could not be written */
    SWI_LOSS_COUNT,
};

enum swi_source {
    SWI_SOURCE_PERF = 1,
    SWI_SOURCE_TIMER = 2,
    SWI_SOURCE_PROC = 4, /* the blocked-thread source */
};

struct swi_module {
    uint64_t start; /* run-time addresses of its code */
    uint64_t end;
    uint64_t bias;        /* run-time address minus address in the ELF file */
    uint64_t file_offset; /* of `start` */
    uint32_t path;        /* string; "[vdso]", "[jit]" and "[kernel.kallsyms]" are not files */
    uint32_t build_id;    /* string, in lower-case hex */
    int32_t pid;
    /* Not part of its identity: */
    uint32_t note; /* string: why its frames have no names */
};

struct swi_frame {
    uint64_t pc; /* run-time address, or a swi_mark */
    uint32_t module;
    uint16_t flags; /* swi_frame_flag */
    /* 0 for a real frame. Calls inlined at this pc are frames of their own, stacked on it as
     * 1, 2, ... toward the leaf. */
    uint16_t inline_depth;
    /* Not part of its identity; filled in by naming, 0 where unknown: */
    uint64_t function; /* where the function starts, as an address in the ELF file */
    uint32_t name;     /* string, demangled */
    uint32_t file;     /* string */
    uint32_t line;
};

/* A stack is its leaf frame on top of a shorter stack. */
struct swi_stack {
    uint32_t caller; /* stack; 0 at the root */
    uint32_t frame;
    uint32_t depth; /* 1 at the root */
};

struct swi_thread {
    int32_t pid;
    int32_t tid;
    uint64_t birth; /* any number that tells apart threads with one tid */
    /* Not part of its identity: */
    uint32_t name;    /* string */
    uint32_t sources; /* swi_source bits */
    uint32_t note;    /* string: why these sources and no better */
};

struct swi_event {
    uint32_t name;      /* string; live sampling has SWI_WALL_EVENT */
    uint64_t period_ns; /* the time that one count stands for; 0 if it is not time */
};

#define SWI_WALL_EVENT "wall-clock"

/* `count` equal samples, at time_ns and then one each period of the event. */
struct swi_sample {
    uint64_t time_ns;
    uint64_t event_count; /* a perf.data sample's PERIOD; else 0 */
    /* What a blocked thread waits for: a futex's address, or a descriptor plus one; else 0.
     * Only a live history has it, and no file stores it. */
    uint64_t wait_object;
    uint32_t count;
    uint32_t thread;
    uint32_t stack;   /* never 0 */
    uint32_t syscall; /* string: the call that a blocked thread is in */
    uint32_t event;
    int16_t cpu;   /* -1 if unknown */
    uint8_t state; /* swi_state */
};

/* Keys that we set: "command", "arch", "warning" (may repeat), and a fault log's "verdict" and
 * "signature". The host's own notes and a perf.data's facts have other keys. */
struct swi_note {
    uint32_t key; /* string */
    uint32_t value;
};

/* How closely the waits of threads that keep waking were followed. */
struct swi_look_rate {
    uint64_t looks;
    uint64_t thread_us; /* the time of those threads, added up */
};

static inline void swi_add_looks(struct swi_look_rate *sum, struct swi_look_rate more)
{
    sum->looks += more.looks;
    sum->thread_us += more.thread_us;
}

struct swi_profile {
    struct swi_bytes text;
    SWI_VEC(size_t) strings; /* offsets into `text` */
    SWI_VEC(struct swi_module) modules;
    SWI_VEC(struct swi_frame) frames;
    SWI_VEC(struct swi_stack) stacks;
    SWI_VEC(struct swi_thread) threads;
    SWI_VEC(struct swi_event) events;
    SWI_VEC(struct swi_sample) samples;
    SWI_VEC(struct swi_note) notes; /* these and the samples start at index 0 */
    struct swi_faults faults;
    uint64_t lost[SWI_LOSS_COUNT];
    struct swi_look_rate look_rate;
    int64_t realtime_offset_ns; /* add to a sample's time for CLOCK_REALTIME; 0 if unknown */
    bool out_of_memory;
    struct swi_index string_index, module_index, frame_index, stack_index, thread_index,
        event_index;
};

/* Returns 0 or -ENOMEM. Deinit is safe after either, and on a zeroed profile. */
int swi_profile_init(struct swi_profile *profile);
void swi_profile_deinit(struct swi_profile *profile);

/* Each returns the id of the entry with this identity, and adds it if it is new. An entry that is
 * there already stays as it is. A string ends at its first NUL, and must not lie in `profile`. */
uint32_t swi_profile_add_text(struct swi_profile *profile, const char *text, size_t size);
uint32_t swi_profile_add_string(struct swi_profile *profile, const char *text);
uint32_t swi_profile_add_module(struct swi_profile *profile, const struct swi_module *module);
uint32_t swi_profile_add_frame(struct swi_profile *profile, const struct swi_frame *frame);
uint32_t swi_profile_add_stack(struct swi_profile *profile, uint32_t caller, uint32_t frame);
uint32_t swi_profile_add_thread(struct swi_profile *profile, const struct swi_thread *thread);
uint32_t swi_profile_add_event(struct swi_profile *profile, const char *name, uint64_t period_ns);

/* The stack that holds only this mark. Its frame is named. */
uint32_t swi_profile_add_mark(struct swi_profile *profile, enum swi_mark mark);

void swi_profile_add_sample(struct swi_profile *profile, const struct swi_sample *sample);

/* Adds the pair unless it is there. */
void swi_profile_add_note(struct swi_profile *profile, const char *key, const char *value);
void swi_profile_keep_note(struct swi_profile *profile, struct swi_note note);

/* The last value of `key`, or NULL. */
const char *swi_profile_note(const struct swi_profile *profile, const char *key);

static inline const char *swi_profile_string(const struct swi_profile *profile, uint32_t id)
{
    return profile->text.at + profile->strings.at[id];
}

/* The innermost frame of a stack. */
static inline const struct swi_frame *swi_leaf_frame(const struct swi_profile *profile,
                                                     uint32_t stack)
{
    return &profile->frames.at[profile->stacks.at[stack].frame];
}

/* Its name; "" if it has none. */
static inline const char *swi_leaf_name(const struct swi_profile *profile, uint32_t stack)
{
    return swi_profile_string(profile, swi_leaf_frame(profile, stack)->name);
}

/* The frame's pc as an address in its ELF file; the pc itself where it has no module. */
static inline uint64_t swi_frame_address(const struct swi_profile *profile,
                                         const struct swi_frame *frame)
{
    return frame->pc - profile->modules.at[frame->module].bias;
}

/* What to take off the frame's pc to be inside its instruction: a return address lies past it. */
static inline uint64_t swi_frame_step_back(const struct swi_frame *frame)
{
    return frame->flags & SWI_FRAME_RETURN ? 1 : 0;
}

/* Each returns the id that an entry of `from` has in `to`. */
uint32_t swi_profile_copy_string(struct swi_profile *to, const struct swi_profile *from,
                                 uint32_t id);
uint32_t swi_profile_copy_frame(struct swi_profile *to, const struct swi_profile *from,
                                uint32_t id);

/* An offset for times that are CLOCK_REALTIME already, since 0 means unknown. */
#define SWI_OFFSET_OF_REALTIME INT64_C(-1)

/* Prepares `profile` for samples whose clock has this offset from CLOCK_REALTIME, and returns what
 * to add to their times. That is 0 unless it holds samples of another boot or machine. */
uint64_t swi_join_clock(struct swi_profile *profile, int64_t realtime_offset_ns);

/* Cuts `sample` down to its counts in [from_ns, to_ns). False if none is left. */
bool swi_sample_clip(struct swi_sample *sample, uint64_t period_ns, uint64_t from_ns,
                     uint64_t to_ns);

/* Names for reports and JSON keys: "blocked", "ring_full". */
const char *swi_state_name(enum swi_state state);
const char *swi_loss_name(enum swi_loss loss);

#endif
