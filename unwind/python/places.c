/* Names a frame from its code object, and decides when the last answer may stand.
 *
 * Naming a frame touches four pages, which is most of what a sample costs. But a code object may be
 * freed, and another made at its address, with nothing in a frame to show for it. So an answer is
 * reused only for the same instruction, function and globals, and only for a small part of the time
 * for which it has held so far. Code that is likely to be replaced is read every time. */
#include "base/index.h"
#include "unwind/python/python.h"

enum {
    OWNED_BY_GENERATOR = 1,
    REFERENCE_TAG_BITS = 3,      /* from 3.14, a frame's references carry flags in their low bits */
    FIRST_TRACEABLE_BEFORE = 16, /* _co_firsttraceable lies this far before the bytecode */
    OWN_FRAMES_ALWAYS_READ = 3,
    WAYS = 4,
};

#define TRUST_MAX (500 * SWI_MS)

void swi_py_begin_reading(struct swi_py_reader *reader)
{
    struct swi_python_cache *cache = reader->cache;
    struct swi_script_stack *stack = reader->stack;
    if (cache->runtime != reader->python->runtime || stack->text_used > sizeof stack->text / 8) {
        memset(cache->places, 0, sizeof cache->places);
        cache->runtime = reader->python->runtime;
        cache->code_type = 0;
        stack->text_used = 1; /* offset 0 is the empty string */
    }
    memset(cache->files, 0, sizeof cache->files);
    cache->window_size = 0;
    cache->reading++;
    stack->count = 0;
    stack->is_cut = false;
}

/* PyCode_Type is not compared by address: a host that refers to it may have a copy. */
static bool is_code(struct swi_py_reader *reader, struct swi_cursor object)
{
    uint64_t type = swi_py_number(object, SWI_PY_OBJECT_TYPE, sizeof(uint64_t));
    if (type != reader->cache->code_type && swi_py_type_is(reader->thread->memory, type, "code"))
        reader->cache->code_type = type;
    return type && type == reader->cache->code_type;
}

static bool read_file_name(struct swi_py_reader *reader, uint64_t address, uint32_t *offset)
{
    const char *text = reader->stack->text;
    __typeof__(&reader->cache->files[0]) known =
        &reader->cache->files[swi_hash_mix(1, address) % SWI_PY_FILES];
    if (!address || known->address != address) {
        if (!swi_py_read_string(reader, address, offset))
            return false;
        known->address = address;
        known->text = *offset;
    } else if (strcmp(text + *offset, text + known->text) != 0) {
        *offset = known->text;
    }
    return true;
}

/* A string that has not changed keeps its offset. */
static bool read_place(struct swi_py_reader *reader, uint64_t address, bool is_generator,
                       struct swi_py_place *place)
{
    const struct swi_python *python = reader->python;
    uint8_t buffer[SWI_PY_STRUCT_BYTES];
    uint64_t bytecode = python->offset[SWI_PY_CODE_BYTECODE];
    struct swi_cursor code = swi_py_read(reader->thread->memory, address, buffer, sizeof buffer);
    /* Up to 3.12 a frame points to the instruction before the next, so it starts at -1. */
    int64_t index = (int64_t)(place->instruction - address - bytecode) / 2;
    if (code.size < bytecode || !is_code(reader, code) || index < -1 ||
        index > (int64_t)swi_py_number(code, SWI_PY_OBJECT_SIZE, sizeof(uint64_t)))
        return false;
    place->has_begun =
        is_generator || index >= (int64_t)swi_py_number(code, bytecode - FIRST_TRACEABLE_BEFORE, 4);
    place->line = swi_py_find_line(
        reader, swi_py_pointer(python, code, SWI_PY_CODE_LINETABLE),
        (uint32_t)swi_py_number(code, python->offset[SWI_PY_CODE_FIRSTLINENO], 4), index);
    return swi_py_read_string(reader, swi_py_pointer(python, code, SWI_PY_CODE_NAME),
                              &place->function) &&
           read_file_name(reader, swi_py_pointer(python, code, SWI_PY_CODE_FILENAME), &place->file);
}

/* The place's entry, or else the one that should give way to it, emptied. */
static struct swi_py_place *entry_for(struct swi_python_cache *cache, uint64_t instruction,
                                      uint64_t witness)
{
    struct swi_py_place *set =
        &cache->places[swi_hash_mix(witness, instruction) % (SWI_PY_PLACES / WAYS) * WAYS];
    struct swi_py_place *oldest = set;
    for (struct swi_py_place *place = set; place < set + WAYS; place++) {
        if (place->instruction == instruction && place->witness == witness)
            return place;
        if (place->trusted_until_ns < oldest->trusted_until_ns)
            oldest = place;
    }
    *oldest = (struct swi_py_place){.instruction = instruction, .witness = witness};
    return oldest;
}

static void renew_trust(const struct swi_py_reader *reader, struct swi_py_place *place,
                        const struct swi_py_place *before)
{
    uint64_t now = reader->thread->now_ns;
    const char *file = reader->stack->text + place->file;
    bool is_frozen = strncmp(file, "<frozen ", strlen("<frozen ")) == 0;
    bool is_generated = !is_frozen && *file != '/'; /* "<string>", or a name given to compile() */
    if (!before->reading || is_generated || place->function != before->function ||
        place->file != before->file || place->line != before->line)
        place->first_read_ns = now;
    place->trusted_until_ns = now + SWI_MIN((now - place->first_read_ns) / 2, TRUST_MAX);
    place->reading = reader->cache->reading;
    place->is_library = is_frozen || strstr(file, "/python3");
}

static bool may_reuse(const struct swi_py_reader *reader, const struct swi_py_place *place)
{
    return place->reading == reader->cache->reading ||
           (reader->thread->now_ns && reader->thread->now_ns < place->trusted_until_ns &&
            (place->is_library || reader->own_frames >= OWN_FRAMES_ALWAYS_READ));
}

const struct swi_py_place *swi_py_find_place(struct swi_py_reader *reader, struct swi_cursor frame)
{
    const struct swi_python *python = reader->python;
    uint64_t code =
        swi_py_pointer(python, frame, SWI_PY_FRAME_CODE) & ~(uint64_t)REFERENCE_TAG_BITS;
    uint64_t instruction = swi_py_pointer(python, frame, SWI_PY_FRAME_INSTRUCTION);
    bool is_generator =
        swi_py_number(frame, python->offset[SWI_PY_FRAME_OWNER], 1) == OWNED_BY_GENERATOR;
    uint64_t witness = swi_hash_mix(is_generator + 1U, code);
    witness = swi_hash_mix(witness, swi_py_pointer(python, frame, SWI_PY_FRAME_FUNCTION));
    witness = swi_hash_mix(witness, swi_py_pointer(python, frame, SWI_PY_FRAME_GLOBALS));
    struct swi_py_place *place = entry_for(reader->cache, instruction, witness);
    if (!may_reuse(reader, place)) {
        const struct swi_py_place before = *place;
        if (!read_place(reader, code, is_generator, place)) {
            *place = (struct swi_py_place){0};
            return NULL;
        }
        renew_trust(reader, place, &before);
    }
    reader->own_frames += !place->is_library;
    return place;
}
