/* The samplers that the program has asked for. Each handle outlives the collector's sampler behind
 * it, so that it can be started anew in a forked child or after a suspension. Unless noted, these
 * functions run on the reporter, which owns the list. */
#ifndef SWI_RUNTIME_RECORDERS_H
#define SWI_RUNTIME_RECORDERS_H

#include "runtime/stream.h"
#include "sampler/sampler.h"

#include <stackwatch/stackwatch.h>

struct sw_sampler {
    struct sw_sampler *next;
    struct swi_sampler_config config;
    uint64_t flags;
    bool wanted;              /* to be started, if it is not running */
    struct swi_sampler *live; /* the collector's; NULL where it does not run */
    struct swi_stream stream;
};

/* These two are for any other thread. The options have been checked, and their path is absolute. */
int swi_recorder_create(const struct sw_sampler_opts *opts, struct sw_sampler **out,
                        struct swi_error *error);
void swi_recorder_destroy(struct sw_sampler *recorder);

int swi_recorder_stop(struct sw_sampler *recorder, struct swi_error *error);
int swi_recorder_stats(struct sw_sampler *recorder, struct sw_sampler_stats *stats,
                       struct swi_error *error);

/* Adds the samples in [from_ns, to_ns) to a profile, unnamed. */
int swi_recorder_export(struct sw_sampler *recorder, struct swi_profile *profile, uint64_t from_ns,
                        uint64_t to_ns, struct swi_error *error);

/* 0, or the reason why the handle has no sampler in this process. */
int swi_recorder_check(const struct sw_sampler *recorder, struct swi_error *error);

/* Writes the chunks that are due, and returns when the next are. */
uint64_t swi_recorders_stream(void);

/* A swi_job: completes every capture. */
void swi_recorders_flush(void *unused);

/* Before and after a time without our threads. */
void swi_recorders_suspend(void);
void swi_recorders_resume(void);

/* These three are for any thread. */
void swi_recorders_reset_after_fork(void); /* in a forked child */
bool swi_recorders_are_wanted(void);
bool swi_recorders_have_captures(void);

#endif
