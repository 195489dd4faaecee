/* Reads a perf.data from stdin as `stackwatch report` does, and prints each sample for the tests:
 * one line an item, its fields apart by tabs, frames leaf first. */
#include "base/writer.h"
#include "report/naming.h"
#include "report/text/text.h"
#include "tools/perfdata/perfdata.h"

#include <stdio.h>
#include <unistd.h>

static void print_sample(struct swi_writer *out, const struct swi_profile *profile,
                         const struct swi_sample *sample)
{
    const struct swi_thread *thread = &profile->threads.at[sample->thread];
    swi_print(out, "sample\t%d\t%u\t%s\t%lu\t%s\t%lu\t%s\n", thread->tid, sample->thread,
              swi_profile_string(profile, thread->name), sample->time_ns,
              swi_profile_string(profile, profile->events.at[sample->event].name),
              sample->event_count, swi_state_name(sample->state));
    for (uint32_t stack = sample->stack; stack; stack = profile->stacks.at[stack].caller) {
        uint32_t id = profile->stacks.at[stack].frame;
        const struct swi_frame *frame = &profile->frames.at[id];
        const struct swi_module *module = &profile->modules.at[frame->module];
        swi_put_string(out, "frame\t");
        swi_put_frame_label(out, profile, id);
        swi_print(out, "\t%s\t%s\t%lu\t%lu\t%u\n", swi_profile_string(profile, module->path),
                  swi_profile_string(profile, module->build_id),
                  frame->pc - module->start + module->file_offset, frame->pc, frame->flags);
    }
}

static int print_profile(const struct swi_profile *profile)
{
    static char buffer[1 << 16];
    struct swi_writer out = swi_writer_to_fd(STDOUT_FILENO, buffer, sizeof buffer);
    for (size_t i = 0; i < profile->notes.count; i++)
        swi_print(&out, "note\t%s\t%s\n", swi_profile_string(profile, profile->notes.at[i].key),
                  swi_profile_string(profile, profile->notes.at[i].value));
    for (unsigned loss = 0; loss < SWI_LOSS_COUNT; loss++)
        if (profile->lost[loss])
            swi_print(&out, "lost\t%s\t%lu\n", swi_loss_name(loss), profile->lost[loss]);
    for (size_t i = 0; i < profile->samples.count; i++)
        print_sample(&out, profile, &profile->samples.at[i]);
    return swi_writer_flush(&out);
}

int main(void)
{
    char head[SWI_PERFDATA_MAGIC_BYTES];
    ssize_t got = read(STDIN_FILENO, head, sizeof head);
    struct swi_perfdata_input input = {
        .fd = STDIN_FILENO, .head = head, .head_size = got > 0 ? (size_t)got : 0};
    struct swi_profile profile;
    struct swi_error error = {0};
    if (swi_profile_init(&profile) || swi_symbolizer_create(NULL, &input.symbolizer))
        return 2;
    bool failed = swi_read_perfdata(&profile, &input, &error) ||
                  swi_name_frames(&profile, input.symbolizer, NULL) || print_profile(&profile);
    if (failed)
        fprintf(stderr, "%s\n", error.text);
    swi_symbolizer_destroy(input.symbolizer);
    swi_profile_deinit(&profile);
    return failed ? 3 : 0;
}
