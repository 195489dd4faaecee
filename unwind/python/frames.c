/* Walks a thread's Python frames from the innermost out, and anchors each to a native frame.
 *
 * One call of the eval function runs any number of Python frames, and keeps an object among its
 * locals that marks where they end: a _PyCFrame up to 3.12, later an entry frame in their list. The
 * address of that object is their anchor. */
#include "unwind/python/python.h"

enum {
    FIRST_OWNER_IN_C = 3, /* frames with this owner or a later one hold no Python code */
    LAST_WITH_CFRAMES = 12,
    /* Frames that do not fit are still walked, to find the anchor of those that do. */
    STEPS_MAX = 8 * SWI_SCRIPT_DEPTH_MAX,
    STATES_MAX = 32, /* of one thread; a corrupt list may be a circle */
    PAGE_BYTES = 4096,
};

struct walk {
    struct swi_py_reader *reader;
    size_t anchored; /* how many of the stack's frames have their anchor */
    size_t steps;
};

static struct swi_cursor bytes_in(const void *copy, uint64_t start, size_t size, uint64_t address,
                                  size_t wanted)
{
    uint64_t offset = address - start;
    return offset <= size && size - offset >= wanted
               ? swi_cursor((const uint8_t *)copy + offset, wanted)
               : swi_cursor(NULL, 0);
}

/* Entry frames lie in the copy of the stack. Most others lie just above their callers, so one read
 * of the page's start brings those too. */
static struct swi_cursor read_frame(struct swi_py_reader *reader, uint64_t address, size_t size)
{
    const struct swi_snapshot *snapshot = reader->thread->snapshot;
    struct swi_python_cache *cache = reader->cache;
    struct swi_cursor bytes =
        bytes_in(snapshot->stack, snapshot->stack_start, snapshot->stack_size, address, size);
    if (!bytes.size)
        bytes = bytes_in(cache->window, cache->window_start, cache->window_size, address, size);
    if (bytes.size)
        return bytes;
    cache->window_start = address - address % PAGE_BYTES;
    cache->window_size = swi_py_read(reader->thread->memory, cache->window_start, cache->window,
                                     address % PAGE_BYTES + SWI_MIN(size, SWI_PY_FRAME_BYTES))
                             .size;
    return bytes_in(cache->window, cache->window_start, cache->window_size, address, size);
}

static void anchor_frames(struct walk *walk, uint64_t anchor)
{
    struct swi_script_stack *stack = walk->reader->stack;
    while (walk->anchored < stack->count)
        stack->frames[walk->anchored++].anchor = anchor;
}

static bool add_frame(struct swi_py_reader *reader, struct swi_cursor frame)
{
    struct swi_script_stack *stack = reader->stack;
    stack->is_cut |= stack->count == SWI_SCRIPT_DEPTH_MAX ||
                     stack->text_used + (size_t)2 * SWI_PY_STRING_BYTES > sizeof stack->text;
    if (stack->is_cut)
        return true;
    const struct swi_py_place *place = swi_py_find_place(reader, frame);
    if (place && place->has_begun)
        stack->frames[stack->count++] = (struct swi_script_frame){
            .function = place->function, .file = place->file, .line = place->line};
    return place != NULL;
}

static bool is_done(const struct walk *walk)
{
    return walk->reader->stack->is_cut && walk->anchored == walk->reader->stack->count;
}

/* Takes the frames from `address` up to, and without, `end`. */
static bool take_frames(struct walk *walk, uint64_t address, uint64_t end)
{
    const struct swi_python *python = walk->reader->python;
    size_t owner = python->offset[SWI_PY_FRAME_OWNER];
    while (address != end && !is_done(walk)) {
        struct swi_cursor frame = read_frame(walk->reader, address, owner + 1);
        if (!frame.size || walk->steps++ >= STEPS_MAX)
            return false;
        if (swi_py_number(frame, owner, 1) < FIRST_OWNER_IN_C) {
            if (!add_frame(walk->reader, frame))
                return false;
        } else if (python->minor > LAST_WITH_CFRAMES) {
            anchor_frames(walk, address);
        }
        address = swi_py_pointer(python, frame, SWI_PY_FRAME_PREVIOUS);
    }
    return true;
}

struct cframe {
    uint64_t frame;
    uint64_t previous; /* 0 in the last, which lies in the thread state */
};

static bool read_cframe(struct swi_py_reader *reader, uint64_t address, struct cframe *cframe)
{
    const struct swi_python *python = reader->python;
    struct swi_cursor bytes =
        read_frame(reader, address, python->offset[SWI_PY_CFRAME_PREVIOUS] + sizeof(uint64_t));
    cframe->frame = swi_py_pointer(python, bytes, SWI_PY_CFRAME_FRAME);
    cframe->previous = swi_py_pointer(python, bytes, SWI_PY_CFRAME_PREVIOUS);
    return bytes.size != 0;
}

/* A _PyCFrame's frames end where those of the next begin. The innermost is linked in before it is
 * filled in, and still points to a frame that is being freed, so it alone may be invalid. */
static bool take_cframes(struct walk *walk, uint64_t innermost)
{
    struct swi_script_stack *stack = walk->reader->stack;
    struct cframe cframe;
    struct cframe outer;
    if (!read_cframe(walk->reader, innermost, &cframe))
        return false;
    for (uint64_t address = innermost; cframe.previous && !is_done(walk); cframe = outer) {
        if (walk->steps++ >= STEPS_MAX || !read_cframe(walk->reader, cframe.previous, &outer))
            return false;
        if (!take_frames(walk, cframe.frame, outer.frame) && !stack->is_cut) {
            if (address != innermost)
                return false;
            stack->count = walk->anchored;
        }
        anchor_frames(walk, address);
        address = cframe.previous;
    }
    return true;
}

/* Appends the frames of one thread state: all of them, or none. */
static bool take_thread_state(struct swi_py_reader *reader, const struct swi_py_thread_state *state)
{
    struct swi_script_stack *stack = reader->stack;
    size_t first = stack->count;
    struct walk walk = {reader, first, 0};
    bool whole = reader->python->minor > LAST_WITH_CFRAMES ? take_frames(&walk, state->frame, 0)
                                                           : take_cframes(&walk, state->frame);
    if (!whole || walk.anchored != stack->count)
        stack->count = first;
    return stack->count > first;
}

/* A thread that has entered a subinterpreter has a state in each, and their frames may alternate.
 * An insertion sort keeps the order of frames with one anchor. */
static void merge_by_anchor(struct swi_script_stack *stack, size_t sorted)
{
    for (size_t next = sorted; sorted && next < stack->count; next++) {
        struct swi_script_frame frame = stack->frames[next];
        size_t at = next;
        for (; at > 0 && stack->frames[at - 1].anchor > frame.anchor; at--)
            stack->frames[at] = stack->frames[at - 1];
        stack->frames[at] = frame;
    }
}

static uint64_t *hint_for(struct swi_python_cache *cache, int tid)
{
    return &cache->thread_states[(unsigned)tid % SWI_PY_THREAD_HINTS];
}

/* The list starts at the newest interpreter, and the first one lies inside _PyRuntime. */
static bool has_one_interpreter(const struct swi_python *python, const struct swi_memory *memory)
{
    uint64_t newest =
        swi_py_load(memory, python->runtime, python->offset[SWI_PY_RUNTIME_INTERPRETERS]);
    return newest - python->runtime < python->runtime_size;
}

static bool take_hinted_state(struct swi_py_reader *reader)
{
    const struct swi_vm_thread *thread = reader->thread;
    struct swi_py_thread_state state;
    return swi_py_read_thread_state(reader->python, thread->memory,
                                    *hint_for(reader->cache, thread->tid), &state) &&
           state.tid == thread->tid && take_thread_state(reader, &state);
}

void swi_py_read_stack(const struct swi_vm *vm, const struct swi_vm_thread *thread,
                       struct swi_script_stack *stack)
{
    struct swi_py_reader reader = {&vm->state.python, thread, stack, &stack->cache.python, 0};
    swi_py_begin_reading(&reader);
    bool is_alone = has_one_interpreter(reader.python, thread->memory);
    if (is_alone && take_hinted_state(&reader))
        return;
    struct swi_py_thread_list list = {0};
    size_t states = 0;
    while (!(is_alone && stack->count) && states < STATES_MAX &&
           swi_py_next_thread(reader.python, thread->memory, &list)) {
        size_t sorted = stack->count;
        *hint_for(reader.cache, list.state.tid) = list.state.address;
        states += list.state.tid == thread->tid;
        if (list.state.tid == thread->tid && take_thread_state(&reader, &list.state))
            merge_by_anchor(stack, sorted);
    }
}
