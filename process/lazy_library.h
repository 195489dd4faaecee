/* Libraries that are loaded only when they are needed. Linked, they would add a millisecond to the
 * start of every program under `stackwatch run`. Loading takes the loader's lock.
 *
 *   #define FUNCTIONS(X) X(foo_open) X(foo_close)
 *   SWI_LATE_LIBRARY(foo, "libfoo.so.1", FUNCTIONS)
 *
 * defines load_foo(error), which returns 0 or a negative errno. After it, call foo.foo_open(). */
#ifndef SWI_PROCESS_LAZY_LIBRARY_H
#define SWI_PROCESS_LAZY_LIBRARY_H

#include "base/error.h"

/* Writes the address of each name to `table`, which is a struct of as many function pointers. */
int swi_load_lazy_library(const char *library, const char *const *names, size_t count, void *table,
                          struct swi_error *error);

#define SWI_LATE_POINTER(function) __typeof__(function) *(function);
#define SWI_LATE_NAME(function) #function,
#define SWI_LATE_LIBRARY(table, library, functions)                                                \
    static struct {                                                                                \
        functions(SWI_LATE_POINTER)                                                                \
    }(table);                                                                                      \
    static int load_##table(struct swi_error *error)                                               \
    {                                                                                              \
        static const char *const names[] = {functions(SWI_LATE_NAME)};                             \
        return swi_load_lazy_library(library, names, SWI_COUNT_OF(names), &(table), error);        \
    }

#endif
