// soak_load PLUGIN...: does everything that makes the library take and release resources, all at
// once and at the top rate. For each line of input it works for that many milliseconds, comes to
// rest, and prints how much it has done.
#include "tests/sampler/fixtures/work.h"

#include <atomic>
#include <dlfcn.h>
#include <fcntl.h>
#include <iostream>
#include <stackwatch/stackwatch.h>
#include <stdexcept>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

static std::vector<const char *> plugins;
static sw_sampler *recorder;
static int sink;

static void check(int result)
{
    if (result < 0) {
        std::cerr << sw_last_error() << "\n";
        abort();
    }
}

static sw_sampler *start(uint32_t engine, const char *capture, uint64_t flags)
{
    sw_sampler_opts opts = {};
    opts.size = sizeof opts;
    opts.freq_hz = 10000;
    opts.engine = engine;
    opts.capture_path = capture;
    opts.flags = flags;
    // Small enough to fill up, and so to be resident, within the warm-up.
    opts.table_bytes = opts.log_bytes = 64 << 10;
    sw_sampler *sampler = nullptr;
    check(sw_sampler_create(&opts, &sampler));
    return sampler;
}

// Each `path` gives another stack. NOLINTNEXTLINE(misc-no-recursion)
FRAME static void wander(uint64_t path, unsigned depth)
{
    if (!depth) {
        burn(MS / 4);
        throw std::runtime_error("expected");
    }
    if (path & 1) {
        wander(path / 2, depth - 1);
        __asm__ volatile("nop");
    } else {
        wander(path / 2, depth - 1);
        NO_TAIL_CALL();
    }
}

static void throw_exceptions(uint64_t turn)
{
    bool caught = false;
    try {
        wander(turn * 0x9e3779b97f4a7c15, turn % 64);
    } catch (const std::runtime_error &) {
        caught = true;
    }
    require(caught, "catch");
}

static void churn_threads(uint64_t turn)
{
    std::thread threads[4];
    for (auto &thread : threads)
        thread = std::thread([turn] {
            sw_watch *watch = nullptr;
            check(sw_thread_protect());
            check(sw_watch_create("worker", 60000, &watch));
            sw_watch_begin(watch);
            pthread_setname_np(pthread_self(), std::to_string(turn).c_str());
            sleep_ms(static_cast<long>(turn % 25));
            burn(turn % 3 * MS / 2);
            sw_watch_destroy(watch);
        });
    for (auto &thread : threads)
        thread.join();
}

static void load_libraries(uint64_t turn)
{
    void *library = dlopen(plugins[turn % plugins.size()], RTLD_NOW);
    require(library != nullptr, "dlopen");
    reinterpret_cast<void (*)(uint64_t)>(dlsym(library, "enter"))(1);
    sleep_ms(static_cast<long>(turn % 16));
    require(dlclose(library) == 0, "dlclose");
}

// One child in four lives long enough to sample itself.
static void fork_children(uint64_t turn)
{
    pid_t child = fork();
    if (child == 0) {
        sleep_ms(turn % 4 ? 0 : 40);
        sw_flush();
        _exit(7);
    }
    int status = 0;
    require(waitpid(child, &status, 0) == child && status == 7 << 8, "child");
    sleep_ms(30);
}

static void write_reports(uint64_t turn)
{
    sw_profile *profile = nullptr;
    check(sw_sampler_profile(recorder, 0, 0, &profile));
    auto format = static_cast<sw_format>(turn % (SW_FORMAT_CAPTURE + 1));
    check(sw_profile_write(profile, format, 0, sink));
    sw_profile_destroy(profile);
    if (turn % 4 == 0)
        check(sw_report_write(sink, nullptr));
    sleep_ms(100);
}

static void restart_samplers(uint64_t turn)
{
    sw_sampler *sampler =
        start(turn % 2 ? SW_ENGINE_TIMER : SW_ENGINE_AUTO, nullptr, SW_SAMPLER_NOT_IN_CHILDREN);
    sleep_ms(50);
    sw_sampler_destroy(sampler);
    sleep_ms(50);
}

static struct {
    const char *name;
    void (*step)(uint64_t turn);
    uint64_t turns;
} chores[] = {{"exceptions", throw_exceptions, 0}, {"thread-batches", churn_threads, 0},
              {"dlopens", load_libraries, 0},      {"forks", fork_children, 0},
              {"reports", write_reports, 0},       {"restarts", restart_samplers, 0}};

static void work(uint64_t until)
{
    std::vector<std::thread> threads;
    for (auto &chore : chores)
        threads.emplace_back([&chore, until] {
            for (; sw_now() < until; sleep_ms(2))
                chore.step(chore.turns++);
        });
    for (auto &thread : threads)
        thread.join();
}

int main(int argc, char **argv)
{
    plugins.assign(argv + 1, argv + argc);
    sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
    recorder = start(SW_ENGINE_AUTO, "capture", 0);
    sw_monitor_opts opts = {};
    opts.size = sizeof opts;
    opts.sampler = recorder;
    check(sw_monitor_start(&opts));
    for (uint64_t ms = 0; std::cin >> ms;) {
        work(sw_now() + ms * MS);
        // These return once the library has let go of the threads that ended.
        sleep_ms(50);
        check(sw_flush());
        sw_sampler_stats stats = {};
        stats.size = sizeof stats;
        check(sw_sampler_get_stats(recorder, &stats));
        for (const auto &chore : chores)
            std::cout << chore.name << "=" << chore.turns << " ";
        std::cout << "samples=" << stats.perf_samples + stats.timer_samples << "\n" << std::flush;
    }
    sw_monitor_stop();
    check(sw_sampler_stop(recorder));
    sw_sampler_destroy(recorder);
}
