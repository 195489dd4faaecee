/* Writes a capture whose every figure is known: known_capture OUT PERIOD_NS [NOISE_SAMPLES].
 * known.py has the same figures. NOISE_SAMPLES adds that many random stacks on one more thread. */
#include "report/capture/capture.h"
#include "tests/unit.h"

#include <fcntl.h>
#include <stdlib.h>

#define HOSTILE "</script><img src=x onerror=alert(1)>\"';\n\033[31m\xff\\"
#define START_NS (1000 * SWI_SECOND)

enum { PID = 100, NOISE_DEPTH = 30, NOISE_FUNCTIONS = 2000, CODE = 0x400000 };

static struct swi_profile profile;

static uint32_t call(uint32_t caller, uint64_t number, const char *name)
{
    struct swi_frame frame = {.pc = CODE + 16 * number + 4,
                              .module = 1,
                              .function = CODE + 16 * number,
                              .name = swi_profile_add_string(&profile, name)};
    return swi_profile_add_stack(&profile, caller, swi_profile_add_frame(&profile, &frame));
}

static uint32_t thread(int tid, const char *name)
{
    struct swi_thread entry = {PID, tid, .name = swi_profile_add_string(&profile, name)};
    return swi_profile_add_thread(&profile, &entry);
}

static void add(uint32_t on_thread, uint64_t first, uint32_t count, uint32_t stack,
                const char *syscall)
{
    struct swi_sample sample = {.time_ns = START_NS + first * profile.events.at[1].period_ns,
                                .count = count,
                                .thread = on_thread,
                                .stack = stack,
                                .syscall = swi_profile_add_string(&profile, syscall),
                                .event = 1,
                                .cpu = -1,
                                .state = syscall ? SWI_STATE_BLOCKED : SWI_STATE_CPU};
    swi_profile_add_sample(&profile, &sample);
}

static void add_known(void)
{
    uint32_t first = thread(PID, "app");
    uint32_t second = thread(PID + 1, "</script>\"';\n\033");
    uint32_t root = call(0, 0, "main");
    for (uint64_t i = 0; i < 30; i++)
        add(first, i, 1, call(call(root, 1, "parse"), 2, "scan"), NULL);
    add(first, 30, 20, call(root, 3, "render"), NULL);
    add(first, 50, 50, call(root, 4, "wait_for_lock"), "futex");
    add(second, 0, 40, call(call(0, 5, "worker"), 6, HOSTILE), NULL);
    add(second, 90, 10, call(swi_profile_add_mark(&profile, SWI_MARK_TRUNCATED), 2, "scan"), NULL);
    profile.lost[SWI_LOSS_RING_FULL] = 7;
}

static void add_noise(uint64_t count)
{
    uint64_t seed = 1;
    for (uint64_t i = 0; i < count; i++) {
        uint32_t stack = 0;
        uint64_t number = 0;
        for (int depth = 0; depth < NOISE_DEPTH; depth++) {
            char name[32];
            number = (3 * number + 1 + (test_random(&seed) % 6 == 0)) % NOISE_FUNCTIONS;
            stack = call(stack, 16 + number, swi_format(name, sizeof name, "f%d", (int)number));
        }
        add(thread(PID + 2, "noise"), i, 1, stack, NULL);
    }
}

int main(int argc, char **argv)
{
    if (argc < 3 || swi_profile_init(&profile))
        return 2;
    struct swi_module module = {.start = CODE, .end = CODE + 0x10000, .pid = PID};
    module.path = swi_profile_add_string(&profile, "/nonexistent/app");
    module.build_id = swi_profile_add_string(&profile, "00112233445566778899aabbccddeeff00112233");
    swi_profile_add_module(&profile, &module);
    swi_profile_add_event(&profile, SWI_WALL_EVENT, strtoull(argv[2], NULL, 10));
    swi_profile_add_note(&profile, "verdict", "stuck in " HOSTILE);
    swi_profile_add_note(&profile, "command", "app " HOSTILE);
    add_known();
    add_noise(argc > 3 ? strtoull(argv[3], NULL, 10) : 0);
    char buffer[4096];
    struct swi_writer out =
        swi_writer_to_fd(open(argv[1], O_WRONLY | O_CREAT | O_TRUNC, 0600), buffer, sizeof buffer);
    return swi_write_capture(&out, &profile) || swi_writer_flush(&out);
}
