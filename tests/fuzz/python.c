/* The target for the Python reader. The input is a struct scene, and then all the memory of an
 * interpreter, with _PyRuntime at its start. It is accepted if it has Python frames. */
#include "unwind/python/python.h"
#include "tests/fuzz/fuzz.h"
#include "unwind/vm/splice.h"

#include <stdlib.h>

enum { MEMORY = 0x10000, CODE = 0x400000, TID = 7, NATIVE_FRAMES = 4, DEPTH = 16 };

struct scene {
    uint32_t version;
    uint32_t futexes[4];
    uint32_t sps[NATIVE_FRAMES];
};

static size_t read_memory(void *bytes, uint64_t address, void *buffer, size_t size)
{
    struct swi_memory memory = swi_buffer_memory(bytes);
    return memory.read(memory.context, address - MEMORY, buffer, size);
}

static void check_stack(const struct swi_script_stack *stack)
{
    REQUIRE(stack->count <= SWI_SCRIPT_DEPTH_MAX && stack->text_used <= sizeof stack->text);
    for (size_t i = 0; i < stack->count; i++) {
        const struct swi_script_frame *frame = &stack->frames[i];
        REQUIRE(frame->function + strlen(stack->text + frame->function) < stack->text_used);
        REQUIRE(frame->file + strlen(stack->text + frame->file) < stack->text_used);
    }
}

static size_t splice_frames(const struct swi_vm *vm, const struct scene *scene,
                            const struct swi_script_stack *stack)
{
    struct swi_raw_frame native[NATIVE_FRAMES];
    struct swi_raw_frame mixed[DEPTH + 1];
    uint64_t sps[NATIVE_FRAMES];
    struct swi_script_names names = {0};
    for (size_t i = 0; i < NATIVE_FRAMES; i++) {
        sps[i] = scene->sps[i] & ~1U;
        native[i] = (struct swi_raw_frame){.pc = scene->sps[i] & 1 ? SWI_MARK_TRUNCATED : CODE};
    }
    size_t count = swi_splice(vm, (struct swi_native_stack){native, sps, NATIVE_FRAMES}, stack,
                              &names, (struct swi_frame_buffer){mixed, DEPTH, NULL});
    REQUIRE(count <= DEPTH + 1);
    swi_script_names_deinit(&names);
    return count;
}

/* Several times, since later readings go by the cache. */
static bool read_stacks(const struct swi_vm *vm, const struct swi_memory *memory,
                        const struct scene *scene)
{
    const struct swi_snapshot snapshot = {0};
    struct swi_script_stack *stack = calloc(1, sizeof *stack);
    REQUIRE(stack);
    for (uint64_t now_ns = 100; now_ns <= 400; now_ns += 100) {
        swi_py_read_stack(vm, &(struct swi_vm_thread){memory, TID, &snapshot, now_ns}, stack);
        check_stack(stack);
    }
    size_t count = splice_frames(vm, scene, stack);
    free(stack);
    return count > NATIVE_FRAMES;
}

bool fuzz_python(struct swi_cursor input)
{
    struct scene scene;
    const void *head = swi_take(&input, sizeof scene);
    if (!head)
        return false;
    memcpy(&scene, head, sizeof scene);
    struct swi_cursor bytes = swi_take_cursor(&input, swi_cursor_left(&input));
    const struct swi_memory memory = {read_memory, &bytes};
    struct swi_vm vm = {&swi_python_language, CODE, CODE + 1, true,
                        .state.python = {.runtime = MEMORY, .runtime_size = 1024}};
    struct swi_error refusal;
    if (!swi_py_choose_layout(&vm.state.python, &memory, scene.version, &refusal))
        return false;
    for (size_t i = 0; i < SWI_COUNT_OF(scene.futexes); i++) {
        const struct swi_vm_futex futex = {scene.futexes[i], scene.sps[0], TID + 1, "f", "f.py"};
        REQUIRE(swi_py_explain_wait(&vm, &memory, &futex).kind < SWI_WAIT_KINDS);
    }
    return read_stacks(&vm, &memory, &scene);
}
