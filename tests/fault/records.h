/* Builds fault records for tests. CASE() gives each test a fresh `profile` with one `record`. */
#ifndef SWI_TESTS_FAULT_RECORDS_H
#define SWI_TESTS_FAULT_RECORDS_H

#include "base/clock.h"
#include "fault/analysis/analysis.h"
#include "fault/waits/locks.h"
#include "tests/report/profiles.h"

#define NOW (100 * SWI_SECOND)
#define CASE(name) cmocka_unit_test_setup_teardown(name, new_record, free_record)

enum { PID = 100 };

extern struct swi_profile *const profile;
extern struct swi_fault_record *record;

int new_record(void **state);
int free_record(void **state);

uint32_t string(const char *text);
void stall(enum swi_fault_kind kind, int tid, uint64_t ms);
void crash(int number, int code, uint64_t address, int sender);

/* A thread that spent its last `ms` in `stack`, blocked in `call` unless that is NULL. Threads are
 * added by rising tid, and the result lasts until the next is. */
struct swi_thread_state *thread(int tid, const char *name, const char *stack, const char *call,
                                uint32_t ms);
void earlier(int tid, const char *stack, const char *call, uint32_t from_ms, uint32_t to_ms);
void waits(struct swi_thread_state *state, struct swi_lock_wait lock, const char *name);
struct swi_descriptor *uses(struct swi_thread_state *state, int fd, const char *target);

/* The analysis of the record as it is now. It lasts until the next call. */
const struct swi_analysis *analysed(void);

#endif
