/* A scene is one awkward thing that real programs do. It checks what it sees and aborts if that is
 * not what a program without stackwatch would see. */
#ifndef SWI_TESTS_HAZARDS_SCENE_H
#define SWI_TESTS_HAZARDS_SCENE_H

#include "tests/sampler/fixtures/work.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void add_scene(const char *name, void (*play)(void));

#define SCENE(name)                                                                                \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        add_scene(#name, name);                                                                    \
    }                                                                                              \
    static void name(void)

#define CHECK(condition) require(condition, #condition)

/* Ends the scene as skipped unless the machine allows this. */
void need(bool allowed, const char *what);

/* Uses enough CPU time to be sampled. The tests look for its name in the capture. */
void sampled_work(void);

/* With signals blocked: until a CPU timer's is pending, if there is a timer. */
void work_until_signalled(void);

/* Works until this process has a ring or a timer, if it is under stackwatch and can have one. */
void await_source(void);

/* The whole of a small file, or "". Valid until the next call. */
const char *read_text(const char *path);

/* Waits for the child, which must exit with 0. */
void reap(pid_t child);

void in_child(void (*play)(void));
void in_thread(void (*play)(void), size_t stack_bytes);

#endif
