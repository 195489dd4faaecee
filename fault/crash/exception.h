/* Reads the C++ exception that a thread is handling, as libstdc++ and libc++abi lay it out. It runs
 * none of their code, and needs none of their symbols. Pure. */
#ifndef SWI_FAULT_CRASH_EXCEPTION_H
#define SWI_FAULT_CRASH_EXCEPTION_H

#include "fault/crash/message.h"

enum { SWI_TYPE_NAME_BYTES = 512 };

struct swi_exception {
    char type[SWI_TYPE_NAME_BYTES]; /* demangled */
    /* Of a runtime_error, a logic_error or a thrown string literal. Any other what() is code. */
    char message[SWI_MESSAGE_BYTES];
    /* The runtime's handlers when it was thrown. */
    uint64_t terminate_handler;
    uint64_t unexpected_handler;
};

/* Where a thread keeps its own data. */
struct swi_thread_storage {
    uint64_t thread_pointer;
    uint64_t descriptor; /* its pthread_t */
};

/* std::terminate() counts as handling, but so does every catch block. False if the thread handles
 * no exception, or its type cannot be read. */
bool swi_read_exception(const struct swi_memory *memory, struct swi_thread_storage thread,
                        struct swi_exception *exception);

#endif
