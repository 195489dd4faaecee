/* Looks up the names and lines of frames, through a cache. */
#include "trace/namer.h"

#include "base/sort.h"
#include "base/writer.h"
#include "process/maps.h"
#include "report/naming.h"
#include "trace/images.h"
#include "trace/lines.h"

enum { MAX_KNOWN_FRAMES = 1 << 18 };

struct question {
    uint32_t module; /* these two of `known` */
    uint32_t frame;
    uint64_t address;
    uint32_t seen_in; /* a module of the batch that has it */
};

struct asking {
    struct swi_namer *namer;
    const struct question *questions; /* about one module, by rising address */
    size_t count;
};

static void forget(struct swi_namer *namer)
{
    swi_profile_deinit(&namer->known);
    namer->known = (struct swi_profile){0};
    swi_vec_deinit(&namer->mangled);
}

void swi_namer_deinit(struct swi_namer *namer)
{
    forget(namer);
    if (namer->symbolizer)
        swi_symbolizer_destroy(namer->symbolizer);
    namer->symbolizer = NULL;
}

/* A build id makes a file the same in every process; without one, only its place does. */
static uint32_t known_frame(struct swi_profile *known, const struct swi_profile *batch,
                            const struct swi_frame *frame)
{
    const struct swi_module *loaded = &batch->modules.at[frame->module];
    struct swi_module module = {0};
    if (!*swi_profile_string(batch, loaded->build_id))
        module = *loaded;
    module.path = swi_profile_copy_string(known, batch, loaded->path);
    module.build_id = swi_profile_copy_string(known, batch, loaded->build_id);
    const struct swi_frame key = {
        .pc = swi_frame_address(batch, frame) - swi_frame_step_back(frame),
        .module = swi_profile_add_module(known, &module),
    };
    return swi_profile_add_frame(known, &key);
}

static void take_symbol(void *context, size_t index, const struct swi_symbol *symbol)
{
    const struct asking *asking = context;
    struct swi_profile *known = &asking->namer->known;
    uint32_t frame = asking->questions[index].frame;
    if (!symbol->name)
        return;
    known->frames.at[frame].function = symbol->function;
    known->frames.at[frame].name = swi_profile_add_string(known, symbol->name);
    asking->namer->mangled.at[frame] =
        swi_profile_add_string(known, symbol->mangled ? symbol->mangled : symbol->name);
}

static void find_lines(const struct asking *asking, const struct swi_symbols_module *module)
{
    struct swi_profile *known = &asking->namer->known;
    char path[SWI_PATH_BYTES];
    struct swi_lines lines;
    if (swi_symbolizer_find_file(asking->namer->symbolizer, module, true, path, sizeof path,
                                 NULL) ||
        !swi_lines_open(&lines, path))
        return;
    for (size_t i = 0; i < asking->count; i++) {
        struct swi_frame *frame = &known->frames.at[asking->questions[i].frame];
        const char *file = swi_lines_find(&lines, frame->pc, &frame->line);
        if (file)
            frame->file = swi_profile_add_string(known, file);
    }
    swi_lines_close(&lines);
}

static struct swi_symbols_module describe(const struct swi_profile *batch,
                                          const struct swi_module *loaded)
{
    struct swi_symbols_module module = swi_symbols_module_of(batch, loaded);
    if (strcmp(module.path, "[vdso]") == 0) {
        module.memory = &swi_own_memory;
        module.start = swi_own_vdso();
        module.bias += module.start - loaded->start;
    }
    return module;
}

static void ask(struct asking *asking, const struct swi_profile *batch, const uint64_t *addresses)
{
    const struct swi_module *loaded = &batch->modules.at[asking->questions->seen_in];
    struct swi_symbols_module module = describe(batch, loaded);
    /* The second way reaches a file that is deleted, or in a container, while it is mapped. */
    char mapped[64];
    swi_format(mapped, sizeof mapped, "/proc/%d/map_files/%llx-%llx", loaded->pid,
               (unsigned long long)loaded->start, (unsigned long long)loaded->end);
    const char *paths[] = {module.path, mapped};
    for (size_t i = 0; i < SWI_COUNT_OF(paths); i++) {
        module.path = paths[i];
        if (!swi_symbolize(asking->namer->symbolizer, &module, addresses, asking->count,
                           take_symbol, asking, NULL))
            break;
    }
    if (asking->namer->wants_lines)
        find_lines(asking, &module);
}

static int compare_questions(const void *left, const void *right, void *context)
{
    (void)context;
    const struct question *a = left;
    const struct question *b = right;
    return a->module != b->module ? SWI_ORDER(a->module, b->module)
                                  : SWI_ORDER(a->address, b->address);
}

static void ask_all(struct swi_namer *namer, const struct swi_profile *batch,
                    struct question *questions, size_t count)
{
    SWI_VEC(uint64_t) addresses = {0};
    if (!count || !swi_vec_grow(&addresses, count))
        return;
    swi_sort(questions, count, sizeof *questions, compare_questions, NULL);
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (; end < count && questions[end].module == questions[first].module; end++)
            addresses.at[end] = questions[end].address;
        ask(&(struct asking){namer, questions + first, end - first}, batch, addresses.at + first);
    }
    swi_vec_deinit(&addresses);
}

/* Leaves in answers[frame] the known frame that stands for each of the batch's. */
static void learn(struct swi_namer *namer, const struct swi_profile *batch, uint32_t *answers)
{
    SWI_VEC(struct question) questions = {0};
    struct swi_profile *known = &namer->known;
    for (uint32_t id = 1; id < batch->frames.count; id++) {
        const struct swi_frame *frame = &batch->frames.at[id];
        size_t before = known->frames.count;
        answers[id] = frame->module ? known_frame(known, batch, frame) : 0;
        struct question *question = answers[id] >= before ? swi_vec_push(&questions) : NULL;
        const struct swi_frame *key = &known->frames.at[answers[id]];
        if (question)
            *question = (struct question){key->module, answers[id], key->pc, frame->module};
    }
    size_t more = known->frames.count - namer->mangled.count;
    if (more && !swi_vec_grow(&namer->mangled, more))
        known->out_of_memory = true;
    else
        ask_all(namer, batch, questions.at, questions.count);
    swi_vec_deinit(&questions);
}

void swi_namer_name(struct swi_namer *namer, struct swi_profile *batch, uint32_t *mangled)
{
    const struct swi_profile *known = &namer->known;
    if (known->out_of_memory || known->frames.count > MAX_KNOWN_FRAMES)
        forget(namer);
    if (batch->frames.count <= 1 || (!known->frames.count && swi_profile_init(&namer->known)) ||
        (!namer->symbolizer && swi_symbolizer_create(NULL, &namer->symbolizer)))
        return;
    learn(namer, batch, mangled);
    for (uint32_t id = 1; id < batch->frames.count; id++) {
        uint32_t answer = known->out_of_memory ? 0 : mangled[id];
        mangled[id] = answer ? swi_profile_copy_string(batch, known, namer->mangled.at[answer]) : 0;
        if (!answer)
            continue;
        struct swi_frame *frame = &batch->frames.at[id];
        frame->function = known->frames.at[answer].function;
        frame->name = swi_profile_copy_string(batch, known, known->frames.at[answer].name);
        frame->file = swi_profile_copy_string(batch, known, known->frames.at[answer].file);
        frame->line = known->frames.at[answer].line;
    }
}
