/* Reading an address space by a call that can fail. Signal-safe. */
#ifndef SWI_PROCESS_MEMORY_H
#define SWI_PROCESS_MEMORY_H

#include "base/util.h"

/* A view of memory: this process's, another's, or files laid out as they were loaded. */
struct swi_memory {
    /* Copies up to `size` bytes and returns how many it got before the first unreadable one. */
    size_t (*read)(void *context, uint64_t address, void *buffer, size_t size);
    void *context;
};

static inline bool swi_memory_read(const struct swi_memory *memory, uint64_t address, void *buffer,
                                   size_t size)
{
    return memory->read(memory->context, address, buffer, size) == size;
}

/* Reads this process, with the result of swi_memory.read. Where a filter denies
 * process_vm_readv, it holds a pipe, or else its mem file in /proc, for the length of the call. */
size_t swi_read_own_memory(uint64_t address, void *buffer, size_t size);

/* The same with one system call less, for a thread that knows its tid. */
size_t swi_read_own_memory_as(int tid, uint64_t address, void *buffer, size_t size);

/* The `read` of a process's view. `tid` is one of its threads as a pointer, or NULL for ours. */
size_t swi_read_memory_of(void *tid, uint64_t address, void *buffer, size_t size);

/* Whether any way to read this process is open. */
bool swi_can_peek(void);

/* swi_read_own_memory() as a view. */
extern const struct swi_memory swi_own_memory;

#endif
