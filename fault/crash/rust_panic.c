/* Finds the PanicHookInfo that the standard library has handed to the panic hook. It lies in the
 * frame of the function that goes on to abort, and its payload in the frame of that one's caller.
 * Rust fixes no layout, so nothing is believed unless every pointer in it leads where it must. */
#include "fault/crash/rust_panic.h"

#include "base/writer.h"

#include <string.h>

enum { WORD = 8, FRAMES_MAX = 12, FRAME_WORDS_MAX = 128, PATH_BYTES_MAX = 4096 };

/* core::panic::Location */
struct location {
    uint64_t file;
    uint64_t file_length;
    uint32_t line;
    uint32_t column;
};

/* The start of a trait object's vtable. */
struct vtable {
    uint64_t drop;
    uint64_t size;
    uint64_t alignment;
};

static bool put_location(const struct swi_memory *memory, uint64_t address, struct swi_writer *out)
{
    struct location location;
    char file[SWI_MESSAGE_BYTES];
    char last = 0;
    if (!swi_memory_read(memory, address, &location, sizeof location) || !location.line ||
        !location.column || location.file_length - 1 >= PATH_BYTES_MAX ||
        !swi_memory_read(memory, location.file + location.file_length - 1, &last, 1))
        return false;
    /* Some versions count a NUL at the end. */
    if (!swi_read_message(memory, location.file, location.file_length - !last, file))
        return false;
    const char *dot = strrchr(file, '.');
    if (!dot || strcmp(dot, ".rs") != 0 || !swi_is_plain_text(file))
        return false;
    swi_print(out, "%s:%u:%u", file, location.line, location.column);
    return true;
}

/* A &str is a pointer and a length. A String has a capacity too, before or after its pointer. */
static void read_payload(const struct swi_memory *memory, uint64_t payload,
                         const struct vtable *vtable, char text[SWI_MESSAGE_BYTES])
{
    uint64_t words[3] = {0};
    bool is_str = vtable->size == 2 * sizeof *words && !vtable->drop;
    bool is_string = vtable->size == sizeof words && vtable->drop;
    *text = '\0';
    if ((!is_str && !is_string) || !swi_memory_read(memory, payload, words, vtable->size))
        return;
    if (is_str)
        swi_read_message(memory, words[0], words[1], text);
    else if (words[2] <= SWI_MIN(words[0], words[1]))
        swi_read_message(memory, SWI_MAX(words[0], words[1]), words[2], text);
}

/* `payload` is a pointer to the value and one to its vtable. */
static bool take_panic(const struct swi_memory *memory, const uint64_t payload[2],
                       uint64_t location, char message[SWI_MESSAGE_BYTES])
{
    char whole[2 * SWI_MESSAGE_BYTES + 32];
    char text[SWI_MESSAGE_BYTES];
    struct swi_writer out = swi_writer_to_buffer(whole, sizeof whole);
    struct vtable vtable;
    if (!swi_memory_read(memory, payload[1], &vtable, sizeof vtable) ||
        vtable.alignment - 1 >= WORD || vtable.size > FRAME_WORDS_MAX * sizeof(uint64_t) ||
        !put_location(memory, location, &out))
        return false;
    read_payload(memory, payload[0], &vtable, text);
    swi_put_string(&out, *text ? ": " : "");
    swi_put_string(&out, text);
    swi_copy_message(whole, message);
    return true;
}

/* The frame lies from sps[0] to sps[1], and its caller's from there to sps[2]. */
static bool search_frame(const struct swi_memory *memory, const uint64_t sps[3],
                         char message[SWI_MESSAGE_BYTES])
{
    uint64_t words[FRAME_WORDS_MAX];
    uint64_t count = (sps[1] - sps[0]) / WORD;
    if (count > FRAME_WORDS_MAX || !swi_memory_read(memory, sps[0], words, count * WORD))
        return false;
    /* The location follows the payload, in older versions after one more pointer. */
    for (size_t i = 0; i + 2 < count; i++)
        for (size_t at = i + 2; at <= i + 3 && at < count; at++)
            if (words[i] >= sps[1] && words[i] < sps[2] &&
                take_panic(memory, &words[i], words[at], message))
                return true;
    return false;
}

bool swi_read_rust_panic(const struct swi_memory *memory, const uint64_t *sps, size_t count,
                         char message[SWI_MESSAGE_BYTES])
{
    for (size_t i = 0; i + 2 < count && i < FRAMES_MAX; i++)
        if (search_frame(memory, &sps[i], message))
            return true;
    return false;
}
