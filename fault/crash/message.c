/* The bounded text of a crash's reason. */
#include "fault/crash/message.h"

#include "base/writer.h"

#include <string.h>

enum { STRING_BYTES_MAX = 64 << 10 };

static const char gap[] = " [...] ";

static bool continues_a_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* Reads both ends, and lets the gap cover the characters that it cuts. */
static bool read_ends(const struct swi_memory *memory, uint64_t address, uint64_t length,
                      char message[SWI_MESSAGE_BYTES])
{
    enum { HALF = SWI_MESSAGE_BYTES / 2, REST = SWI_MESSAGE_BYTES - 1 - HALF };
    if (!swi_memory_read(memory, address, message, HALF) ||
        !swi_memory_read(memory, address + length - REST, message + HALF, REST) ||
        strlen(message) != HALF + REST)
        return false;
    size_t head = HALF - strlen(gap);
    size_t tail = HALF;
    for (int i = 0; i < 3; i++) {
        head -= continues_a_character(message[head]);
        tail += continues_a_character(message[tail]);
    }
    memcpy(message + head, gap, sizeof gap - 1);
    memmove(message + head + strlen(gap), message + tail, SWI_MESSAGE_BYTES - tail);
    return true;
}

bool swi_read_message(const struct swi_memory *memory, uint64_t address, uint64_t length,
                      char message[SWI_MESSAGE_BYTES])
{
    memset(message, 0, SWI_MESSAGE_BYTES);
    bool is_whole =
        length < SWI_MESSAGE_BYTES
            ? swi_memory_read(memory, address, message, length) && strlen(message) == length
            : read_ends(memory, address, length, message);
    size_t end = is_whole ? strlen(message) : 0;
    while (end && strchr(" \t\r\n", message[end - 1]))
        end--;
    message[end] = '\0';
    return is_whole;
}

static size_t read_directly(void *context, uint64_t offset, void *buffer, size_t size)
{
    memcpy(buffer, (const char *)context + offset, size);
    return size;
}

void swi_copy_message(const char *text, char message[SWI_MESSAGE_BYTES])
{
    swi_read_message(&(struct swi_memory){read_directly, (void *)text}, 0, strlen(text), message);
}

bool swi_measure_string(const struct swi_memory *memory, uint64_t address, uint64_t *length)
{
    char piece[256];
    for (*length = 0; *length < STRING_BYTES_MAX;) {
        size_t got = memory->read(memory->context, address + *length, piece, sizeof piece);
        size_t size = strnlen(piece, got);
        *length += size;
        if (size < got || !got)
            return got != 0;
    }
    return false;
}

bool swi_is_plain_text(const char *text)
{
    while (*text) {
        char nowhere[1];
        struct swi_writer escaped = swi_writer_to_buffer(nowhere, sizeof nowhere);
        size_t size = strcspn(text, "\t\n");
        swi_put_text(&escaped, text, size);
        if (escaped.total != size)
            return false;
        text += size + (text[size] != '\0');
    }
    return true;
}
