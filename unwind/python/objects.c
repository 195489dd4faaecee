/* Decodes the Python objects that name a frame: types, strings and line tables. */
#include "unwind/python/python.h"

/* Most names and line tables come whole with a first read of this size. */
enum { FIRST_READ_BYTES = 256, LINE_TABLE_MAX = 4 << 20, REPLACEMENT_CHARACTER = 0xfffd };

bool swi_py_type_is(const struct swi_memory *memory, uint64_t type, const char *name)
{
    char found[32];
    size_t size = strlen(name) + 1;
    uint64_t address = swi_py_load(memory, type, SWI_PY_TYPE_NAME);
    return address && swi_memory_read(memory, address, found, size) &&
           memcmp(found, name, size) == 0;
}

static char *put_character(char *to, uint32_t character)
{
    /* Python keeps a byte of a path that is not UTF-8 as such a surrogate. */
    if ((character && character < 0x80) || (character >= 0xdc80 && character <= 0xdcff)) {
        *to = (char)character;
        return to + 1;
    }
    if (!character || character > 0x10ffff || (character >= 0xd800 && character <= 0xdfff))
        character = REPLACEMENT_CHARACTER;
    unsigned more = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    *to++ = (char)(0xff80U >> more | character >> 6 * more);
    while (more-- > 0)
        *to++ = (char)(0x80 | (character >> 6 * more & 0x3f));
    return to;
}

struct string {
    uint64_t data;
    uint64_t length;
    size_t width; /* of a character */
};

static bool parse_string(const struct swi_python *python, uint64_t address, struct swi_cursor head,
                         struct string *string)
{
    uint64_t state = swi_py_number(head, SWI_PY_STRING_STATE, 1);
    bool is_compact = state & 1 << 5;
    bool is_ascii = state & 1 << 6;
    uint64_t ascii_bytes = python->offset[SWI_PY_STRING_ASCII_DATA];
    uint64_t other_bytes = ascii_bytes + (python->minor == 11 ? 24 : 16);
    string->width = state >> 2 & 7;
    string->length = swi_py_number(head, SWI_PY_OBJECT_SIZE, sizeof(uint64_t));
    string->data = is_compact ? address + (is_ascii ? ascii_bytes : other_bytes)
                              : swi_py_number(head, other_bytes, sizeof(uint64_t));
    return string->length <= INT32_MAX &&
           (string->width == 1 || (!is_ascii && (string->width == 2 || string->width == 4)));
}

/* Of a long string it keeps the end, which for a path is the telling part. */
static bool decode_string(struct swi_py_reader *reader, uint64_t address, char *to)
{
    const struct swi_memory *memory = reader->thread->memory;
    uint8_t *scratch = reader->cache->scratch;
    struct swi_cursor in = swi_py_read(memory, address, scratch, FIRST_READ_BYTES);
    struct string string;
    if (!parse_string(reader->python, address, in, &string))
        return false;
    uint64_t skipped = swi_sub_saturating(string.length, SWI_PY_STRING_CHARACTERS);
    uint64_t start = string.data + skipped * string.width;
    size_t size = (string.length - skipped + 1) * string.width;
    swi_take(&in, start - address);
    if (swi_cursor_left(&in) < size)
        in = swi_py_read(memory, start, scratch, size);
    if (skipped)
        to = stpcpy(to, "...");
    for (uint64_t i = skipped; i < string.length; i++)
        to = put_character(to, (uint32_t)swi_take_uint(&in, string.width));
    *to = '\0';
    return swi_take_uint(&in, string.width) == 0 && !in.failed;
}

bool swi_py_read_string(struct swi_py_reader *reader, uint64_t address, uint32_t *offset)
{
    struct swi_script_stack *stack = reader->stack;
    char *text = stack->text + stack->text_used;
    if (!decode_string(reader, address, text))
        return false;
    if (strcmp(text, stack->text + *offset) != 0) {
        *offset = (uint32_t)stack->text_used;
        stack->text_used += strlen(text) + 1;
    }
    return true;
}

/* A line table is a list of entries, each for the next few instructions. Only an entry's first byte
 * has its top bit set. It holds a code and the count of instructions; some codes are followed by a
 * change of line, as a signed number in groups of six bits. See InternalDocs/code_objects.md in
 * CPython. */
enum { CODE_SAME_LINE = 10, CODE_NO_COLUMNS = 13, CODE_LONG = 14, CODE_NO_LINE = 15 };

struct line_decoder {
    uint64_t end; /* the index of the instruction after this entry's last */
    uint32_t line;
    unsigned code;
    bool in_number;
    unsigned shift;
    uint32_t number;
};

static void begin_entry(struct line_decoder *decoder, uint8_t byte)
{
    decoder->end += (byte & 7U) + 1;
    decoder->code = byte >> 3 & 15;
    if (decoder->code >= CODE_SAME_LINE && decoder->code < CODE_NO_COLUMNS)
        decoder->line += decoder->code - CODE_SAME_LINE;
    decoder->in_number = decoder->code == CODE_NO_COLUMNS || decoder->code == CODE_LONG;
    decoder->shift = decoder->number = 0;
}

static void continue_number(struct line_decoder *decoder, uint8_t byte)
{
    decoder->number |= (byte & 63U) << decoder->shift;
    decoder->shift += 6;
    decoder->in_number = byte & 64 && decoder->shift < 32;
    if (!decoder->in_number)
        decoder->line += decoder->number & 1 ? -(decoder->number >> 1) : decoder->number >> 1;
}

/* Returns true once the entry of the instruction has been read. */
static bool decode_lines(struct line_decoder *decoder, const uint8_t *bytes, size_t size,
                         uint64_t index)
{
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] & 0x80)
            begin_entry(decoder, bytes[i]);
        else if (decoder->in_number)
            continue_number(decoder, bytes[i]);
        if (decoder->end > index && !decoder->in_number)
            return true;
    }
    return false;
}

uint32_t swi_py_find_line(struct swi_py_reader *reader, uint64_t table, uint32_t first_line,
                          int64_t index)
{
    if (index < 0)
        return first_line;
    const struct swi_memory *memory = reader->thread->memory;
    uint8_t *scratch = reader->cache->scratch;
    struct line_decoder decoder = {.line = first_line};
    struct swi_cursor in = swi_py_read(memory, table, scratch, FIRST_READ_BYTES);
    uint64_t size = swi_py_number(in, SWI_PY_OBJECT_SIZE, sizeof(uint64_t));
    swi_take(&in, SWI_PY_BYTES_DATA);
    for (uint64_t done = 0; size <= LINE_TABLE_MAX && swi_cursor_left(&in);) {
        size_t piece = SWI_MIN(swi_cursor_left(&in), size - done);
        if (decode_lines(&decoder, in.start + in.offset, piece, (uint64_t)index))
            return decoder.code == CODE_NO_LINE || decoder.line > INT32_MAX ? 0 : decoder.line;
        done += piece;
        in = swi_py_read(memory, table + SWI_PY_BYTES_DATA + done, scratch,
                         SWI_MIN(size - done, sizeof reader->cache->scratch));
    }
    return 0;
}
