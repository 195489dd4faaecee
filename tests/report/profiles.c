/* Profiles for the tests of this folder, and ways to compare them. */
#include "tests/report/profiles.h"

#include "base/crc32.h"

#include <stdio.h>
#include <string.h>

bool addresses_follow_names;
static SWI_VEC(struct swi_bytes) texts;

void new_profile(struct swi_profile *profile)
{
    assert_int_equal(swi_profile_init(profile), 0);
}

uint32_t add_thread(struct swi_profile *profile, int tid, const char *name)
{
    struct swi_thread thread = {
        100, tid, 1, swi_profile_add_string(profile, name), SWI_SOURCE_PERF | SWI_SOURCE_PROC, 0};
    return swi_profile_add_thread(profile, &thread);
}

static uint32_t add_function(struct swi_profile *profile, const char *name, size_t size)
{
    struct swi_module module = {.start = 0x501000, .end = 0x1501000, .bias = 0x500000, .pid = 100};
    module.path = swi_profile_add_string(profile, "/opt/app/libapp.so");
    module.build_id = swi_profile_add_string(profile, "c0ffee");
    struct swi_frame frame = {.module = swi_profile_add_module(profile, &module)};
    frame.inline_depth = *name == '~';
    frame.flags = name[size] && name[size + 1] != '~' ? SWI_FRAME_RETURN : 0;
    frame.name =
        swi_profile_add_text(profile, name + frame.inline_depth, size - frame.inline_depth);
    frame.function = addresses_follow_names
                         ? 0x100 * (uint64_t)(0x10 + swi_crc32(0, name, size) % 0xff00)
                         : 0x1000 * (uint64_t)frame.name;
    frame.pc = module.bias + frame.function + 20;
    if (frame.inline_depth) {
        frame.file = swi_profile_add_string(profile, "src/row.h");
        frame.line = 7;
    }
    return swi_profile_add_frame(profile, &frame);
}

uint32_t add_samples(struct swi_profile *profile, uint32_t thread, const char *stack,
                     uint64_t time_ns, uint32_t count, const char *syscall)
{
    struct swi_sample sample = {.time_ns = time_ns, .count = count, .thread = thread, .cpu = -1};
    for (size_t size; *stack; stack += size + (stack[size] != '\0')) {
        size = strcspn(stack, ";");
        sample.stack =
            swi_profile_add_stack(profile, sample.stack, add_function(profile, stack, size));
    }
    sample.event = swi_profile_add_event(profile, SWI_WALL_EVENT, PERIOD);
    sample.syscall = swi_profile_add_string(profile, syscall);
    sample.state = syscall ? SWI_STATE_BLOCKED : SWI_STATE_CPU;
    swi_profile_add_sample(profile, &sample);
    return sample.stack;
}

static uint32_t below(uint64_t *seed, size_t limit)
{
    return (uint32_t)(test_random(seed) % limit);
}

static uint32_t random_name(struct swi_profile *profile, uint64_t *seed)
{
    static const char *const names[] = {
        "",          "main",       "a;b",      "a:b",         "two\nlines\r", "\033[2J", "\xff\xc3",
        "back\\x41", "\"quoted\"", " spaced ", "caf\xc3\xa9", "# end",        "read",
    };
    return swi_profile_add_string(profile, names[below(seed, SWI_COUNT_OF(names))]);
}

static void add_random_frame(struct swi_profile *profile, uint64_t *seed)
{
    struct swi_frame frame = {.pc = below(seed, 8) ? 0x1000 + below(seed, 4) : test_random(seed)};
    frame.module = below(seed, profile->modules.count);
    frame.flags = (uint16_t)below(seed, 4);
    frame.function = below(seed, 3);
    frame.name = random_name(profile, seed);
    frame.file = random_name(profile, seed);
    frame.line = below(seed, 1000);
    swi_profile_add_frame(profile, &frame);
}

static void add_random_owners(struct swi_profile *profile, uint64_t *seed)
{
    struct swi_module module = {.start = test_random(seed), .pid = -1};
    module.bias = test_random(seed);
    module.end = module.start + below(seed, 4096);
    module.file_offset = below(seed, 4096);
    module.path = random_name(profile, seed);
    module.build_id = random_name(profile, seed);
    uint32_t id = swi_profile_add_module(profile, &module);
    profile->modules.at[1 + below(seed, id)].note = random_name(profile, seed);
    struct swi_thread thread = {.pid = 7, .tid = (int32_t)below(seed, 4) * 70000 - 1};
    thread.birth = below(seed, 2);
    id = 1 + below(seed, swi_profile_add_thread(profile, &thread));
    profile->threads.at[id].name = random_name(profile, seed);
    profile->threads.at[id].note = random_name(profile, seed);
    profile->threads.at[id].sources = below(seed, 8);
}

static void add_random_sample(struct swi_profile *profile, uint64_t *seed)
{
    struct swi_sample sample = {.time_ns =
                                    below(seed, 8) ? below(seed, 50) * PERIOD : test_random(seed)};
    sample.event_count = below(seed, 2) ? 0 : test_random(seed);
    sample.count = 1 + below(seed, 4);
    sample.thread = 1 + below(seed, profile->threads.count - 1);
    sample.stack = 1 + below(seed, profile->stacks.count - 1);
    sample.syscall = random_name(profile, seed);
    sample.event = 1 + below(seed, profile->events.count - 1);
    sample.cpu = (int16_t)((int)below(seed, 5) - 1);
    sample.state = (uint8_t)below(seed, SWI_STATE_COUNT);
    swi_profile_add_sample(profile, &sample);
}

void add_random(struct swi_profile *profile, uint64_t *seed, size_t samples)
{
    if (!profile->realtime_offset_ns)
        profile->realtime_offset_ns = (int64_t)test_random(seed);
    swi_profile_add_event(profile, SWI_WALL_EVENT, PERIOD);
    swi_profile_add_event(profile, "cycles", 0);
    swi_profile_add_mark(profile, 1 + below(seed, SWI_MARK_END - 1));
    swi_profile_add_note(profile, "command", below(seed, 2) ? "a \"b\"\n\\" : "\033]0;title\a");
    profile->lost[below(seed, SWI_LOSS_COUNT)] += below(seed, 1000);
    for (int i = 0; i < 3; i++)
        add_random_owners(profile, seed);
    for (int i = 0; i < 30; i++) {
        add_random_frame(profile, seed);
        uint32_t caller = below(seed, profile->stacks.count);
        swi_profile_add_stack(profile, caller, 2 + below(seed, profile->frames.count - 2));
    }
    for (size_t i = 0; i < samples; i++)
        add_random_sample(profile, seed);
}

void add_stored_example(struct swi_profile *profile)
{
    uint32_t main_thread = add_thread(profile, 100, "server");
    uint32_t worker = add_thread(profile, 101, "worker");
    add_samples(profile, main_thread, "main;parse", 5 * SWI_SECOND, 2, NULL);
    add_samples(profile, main_thread, "main", 5 * SWI_SECOND + 2 * PERIOD, 1, NULL);
    add_samples(profile, worker, "work;read", 5 * SWI_SECOND, 3, "read");
    profile->realtime_offset_ns = INT64_C(1700000000) * (int64_t)SWI_SECOND;
    profile->lost[SWI_LOSS_RING_FULL] = 4;
    swi_profile_add_note(profile, "command", "server --port 80");
}

static uint64_t mix_text(uint64_t hash, const struct swi_profile *profile, uint32_t string)
{
    const char *text = swi_profile_string(profile, string);
    return swi_hash_mix(hash, swi_hash_bytes(text, strlen(text)));
}

static uint64_t mix_frame(uint64_t hash, const struct swi_profile *profile,
                          const struct swi_frame *frame, bool all)
{
    const struct swi_module *module = &profile->modules.at[frame->module];
    const uint64_t fields[] = {frame->pc,           frame->flags,          frame->function,
                               module->start,       module->end,           module->bias,
                               module->file_offset, (uint64_t)module->pid, frame->inline_depth};
    hash = swi_hash_mix(hash, swi_hash_bytes(fields, sizeof fields));
    hash = mix_text(mix_text(hash, profile, module->path), profile, module->build_id);
    if (all)
        hash = mix_text(mix_text(hash + frame->line, profile, frame->file), profile, module->note);
    return mix_text(hash, profile, frame->name);
}

/* Of all that the sample says but its times, by content rather than by id. */
static uint64_t digest(const struct swi_profile *profile, const struct swi_sample *sample, bool all)
{
    const struct swi_thread *thread = &profile->threads.at[sample->thread];
    const struct swi_event *event = &profile->events.at[sample->event];
    const uint64_t fields[] = {(uint64_t)thread->pid,
                               (uint64_t)thread->tid,
                               thread->birth,
                               thread->sources,
                               event->period_ns,
                               sample->state,
                               all ? sample->event_count : 0,
                               all ? (uint64_t)sample->cpu : 0};
    uint64_t hash = swi_hash_bytes(fields, sizeof fields);
    hash = mix_text(mix_text(hash, profile, thread->name), profile, thread->note);
    hash = mix_text(mix_text(hash, profile, event->name), profile, sample->syscall);
    for (uint32_t stack = sample->stack; stack; stack = profile->stacks.at[stack].caller)
        hash = mix_frame(hash, profile, &profile->frames.at[profile->stacks.at[stack].frame], all);
    return hash;
}

/* A sum, so that neither the order of the samples nor how they are merged matters. */
static uint64_t digest_samples(const struct swi_profile *profile, bool all)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct swi_sample *sample = &profile->samples.at[i];
        uint64_t hash = digest(profile, sample, all);
        uint64_t first = sample->time_ns + (uint64_t)profile->realtime_offset_ns;
        for (uint64_t n = 0; n < sample->count; n++)
            sum += swi_hash_mix(hash, first + n * profile->events.at[sample->event].period_ns);
    }
    return sum;
}

void assert_same_profile(const struct swi_profile *a, const struct swi_profile *b, bool all)
{
    assert_string_equal(written(swi_write_folded, a, NULL).at,
                        written(swi_write_folded, b, NULL).at);
    assert_int_equal(digest_samples(a, all), digest_samples(b, all));
    assert_memory_equal(a->lost, b->lost, sizeof a->lost);
    assert_int_equal(a->notes.count, b->notes.count);
    for (size_t i = 0; i < a->notes.count; i++)
        assert_int_equal(mix_text(mix_text(1, a, a->notes.at[i].key), a, a->notes.at[i].value),
                         mix_text(mix_text(1, b, b->notes.at[i].key), b, b->notes.at[i].value));
}

struct swi_bytes kept(struct swi_bytes bytes)
{
    assert_non_null(swi_vec_push(&bytes));
    bytes.count--;
    assert_non_null(swi_vec_push(&texts));
    return texts.at[texts.count - 1] = bytes;
}

int free_texts(void **state)
{
    (void)state;
    for (size_t i = 0; i < texts.count; i++)
        swi_vec_deinit(&texts.at[i]);
    swi_vec_deinit(&texts);
    return 0;
}

struct swi_bytes written(profile_writer *write, const struct swi_profile *profile,
                         const struct swi_filter *filter)
{
    struct swi_bytes bytes = {0};
    struct swi_writer out = swi_writer_to_bytes(&bytes);
    assert_int_equal(write(&out, profile, filter), 0);
    assert_int_equal(swi_writer_flush(&out), 0);
    return kept(bytes);
}

struct swi_bytes stored_sample(const char *name)
{
    char buffer[4096];
    swi_format(buffer, sizeof buffer, "%s/tests/report/samples/%s", SOURCE_DIR, name);
    FILE *file = fopen(buffer, "rb");
    assert_non_null(file);
    struct swi_bytes bytes = {0};
    struct swi_writer out = swi_writer_to_bytes(&bytes);
    for (size_t size; (size = fread(buffer, 1, sizeof buffer, file));)
        swi_put(&out, buffer, size);
    fclose(file);
    return kept(bytes);
}

struct swi_bytes with_lines(const char *text, const char *prefix, const char *ending)
{
    struct swi_bytes bytes = {0};
    struct swi_writer out = swi_writer_to_bytes(&bytes);
    for (size_t size; *text; text += size + 1) {
        size = strcspn(text, "\n");
        swi_put_string(&out, prefix);
        swi_put(&out, text, size);
        swi_put_string(&out, ending);
    }
    return kept(bytes);
}

struct swi_bytes as_utf16(const char *ascii)
{
    struct swi_bytes bytes = {0};
    struct swi_writer out = swi_writer_to_bytes(&bytes);
    swi_put_string(&out, "\xff\xfe");
    for (; *ascii; ascii++)
        swi_put(&out, (char[]){*ascii, 0}, 2);
    return kept(bytes);
}

uint64_t total_count(const struct swi_profile *profile)
{
    uint64_t total = 0;
    for (size_t i = 0; i < profile->samples.count; i++)
        total += profile->samples.at[i].count;
    return total;
}

size_t occurrences(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

void assert_contains(const char *text, const char *part)
{
    if (!text || !strstr(text, part))
        fail_msg("no \"%s\" in:\n%s", part, text ? text : "(nothing)");
}
