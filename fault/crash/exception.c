/* Finds a thread's current exception. Both runtimes point to it from thread-local storage, whose
 * place depends on how they were linked and loaded. So all of that storage is searched for a
 * pointer to an exception header. The stack would also hold pointers to exceptions that are long
 * gone. */
#include "fault/crash/exception.h"

#include "base/arch/thread_layout.h"
#include "fault/crash/thrown_object.h"

/* The exception classes "GNUCC++\0" and "CLNGC++\0". A last byte of 1 marks the second header that
 * std::rethrow_exception() makes for an object. */
#define GNU_CLASS UINT64_C(0x474e5543432b2b00)
#define LLVM_CLASS UINT64_C(0x434c4e47432b2b00)

enum {
    MODULES_MAX = 256,
    BLOCK_BYTES_MAX = 1 << 20,
    LAST_BLOCK_BYTES = 1024,
    KEY_BYTES = 1536, /* of a thread's descriptor: up to the end of its first 32 pthread keys */
    PROBES_MAX = 1 << 14,
    COUNT_MAX = 1 << 16, /* of handlers, references or exceptions in flight */
    LOWEST_POINTER = 64 << 10,
};

/* The Itanium C++ ABI's __cxa_exception, which the thrown object follows. libstdc++ counts its
 * references 16 bytes before it, and libc++abi 8 bytes before it, where its pointers lead to 16. */
struct header {
    uint64_t type; /* in libstdc++'s second header, the object */
    uint64_t destructor;
    uint64_t unexpected_handler;
    uint64_t terminate_handler;
    uint64_t next;
    int32_t handlers;
    uint8_t found_by_search[36];
    uint64_t class;
    uint64_t unwinder[3];
};

struct search {
    const struct swi_memory *memory;
    struct swi_exception *exception;
    unsigned probes_left;
};

static bool read_header(const struct swi_memory *memory, uint64_t address, uint64_t class,
                        struct header *header)
{
    return swi_memory_read(memory, address, header, sizeof *header) &&
           (header->class | 1) == (class | 1);
}

/* Takes the exception whose header is at `address`, if it is alive and being handled. */
static bool take_exception(const struct search *search, uint64_t address, uint64_t class)
{
    const struct swi_memory *memory = search->memory;
    struct header header;
    if (!read_header(memory, address, class, &header) || !header.handlers ||
        header.handlers > COUNT_MAX || header.handlers < -COUNT_MAX)
        return false;
    search->exception->terminate_handler = header.terminate_handler;
    search->exception->unexpected_handler = header.unexpected_handler;
    if (header.class & 1)
        address =
            (class == GNU_CLASS ? header.type : swi_read_word(memory, address - 8)) - sizeof header;
    uint32_t references = (uint32_t)swi_read_word(memory, address - (class == GNU_CLASS ? 16 : 8));
    return references && references < COUNT_MAX && read_header(memory, address, class, &header) &&
           header.class == class &&
           swi_read_thrown_object(memory, header.type, address + sizeof header, search->exception);
}

static bool may_probe(struct search *search, uint64_t pointer)
{
    bool may = search->probes_left && pointer >= LOWEST_POINTER && pointer % 8 == 0;
    search->probes_left -= may;
    return may;
}

/* __cxa_eh_globals is the latest caught exception and a count of those in flight. */
static bool try_globals(struct search *search, const uint64_t words[2])
{
    return (uint32_t)words[1] < COUNT_MAX && may_probe(search, words[0]) &&
           (take_exception(search, words[0], GNU_CLASS) ||
            take_exception(search, words[0] + 16, LLVM_CLASS));
}

/* libc++abi may keep them on the heap, behind a pthread key. */
static bool try_key(struct search *search, const uint64_t words[2])
{
    uint64_t globals[2];
    return may_probe(search, words[0]) &&
           swi_memory_read(search->memory, words[0], globals, sizeof globals) &&
           try_globals(search, globals);
}

static bool try_each_word(struct search *search, uint64_t start, uint64_t size,
                          bool (*try)(struct search *search, const uint64_t words[2]))
{
    const struct swi_memory *memory = search->memory;
    uint64_t words[128];
    for (uint64_t at = 0; at < size && search->probes_left; at += sizeof words - sizeof *words) {
        size_t count = memory->read(memory->context, start + at, words, sizeof words) / 8;
        for (size_t i = 0; i + 1 < count && at + 8 * i < size; i++)
            if (try(search, &words[i]))
                return true;
        if (count < SWI_COUNT_OF(words))
            break;
    }
    return false;
}

/* The start of each module's thread-local block, from the thread's "dynamic thread vector". */
static size_t list_blocks(const struct swi_memory *memory, uint64_t thread_pointer,
                          uint64_t blocks[MODULES_MAX])
{
    uint64_t vector = swi_read_word(memory, thread_pointer + (uint64_t)SWI_DTV_OFFSET);
#ifdef __GLIBC__
    const uint64_t entry_bytes = 16;
    uint64_t modules = swi_read_word(memory, vector - entry_bytes);
#else
    const uint64_t entry_bytes = 8;
    uint64_t modules = swi_read_word(memory, vector);
#endif
    size_t count = 0;
    for (uint64_t i = 1; i <= SWI_MIN(modules, (uint64_t)MODULES_MAX); i++) {
        blocks[count] = swi_read_word(memory, vector + i * entry_bytes);
        count += blocks[count] >= LOWEST_POINTER && blocks[count] != UINT64_MAX;
    }
    return count;
}

/* The vector has no sizes, but most blocks lie side by side, next to the thread pointer. */
static uint64_t size_of_block(uint64_t block, const uint64_t *blocks, size_t count,
                              uint64_t thread_pointer)
{
    uint64_t size = thread_pointer - block;
    for (size_t i = 0; i < count; i++)
        if (blocks[i] > block)
            size = SWI_MIN(size, blocks[i] - block);
    return size <= BLOCK_BYTES_MAX ? size : LAST_BLOCK_BYTES;
}

bool swi_read_exception(const struct swi_memory *memory, struct swi_thread_storage thread,
                        struct swi_exception *exception)
{
    struct search search = {memory, exception, PROBES_MAX};
    uint64_t blocks[MODULES_MAX];
    size_t count = list_blocks(memory, thread.thread_pointer, blocks);
    if (try_each_word(&search, thread.descriptor, KEY_BYTES, try_key))
        return true;
    /* The program's own block comes first and may use up the probes, so it is searched last. */
    for (size_t i = count; i-- > 0;)
        if (try_each_word(&search, blocks[i] & ~UINT64_C(7),
                          size_of_block(blocks[i], blocks, count, thread.thread_pointer),
                          try_globals))
            return true;
    return false;
}
