/* Four threads serve orders, each under a deadline. One order is slow, and its log says which.
 * Usage: thread_pool [LOG_DIR] */
#include <stackwatch/stackwatch.hpp>

#include <atomic>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

using namespace std::chrono_literals;

[[gnu::noinline]] void charge_card(int order)
{
    const stackwatch::Scope scope{"payment", 300ms};
    stackwatch::breadcrumb("charging order " + std::to_string(order));
    std::this_thread::sleep_for(order == 17 ? 900ms : 1ms);
}

static void serve(std::atomic<int> &next_order)
{
    sw_thread_protect(); /* so that a stack overflow on this thread gets a log too */
    for (int order = next_order++; order < 20; order = next_order++) {
        const stackwatch::Scope scope{"checkout", 5s};
        const stackwatch::ThreadNote note{"order", std::to_string(order)};
        charge_card(order);
    }
}

int main(int argc, char **argv)
try {
    sw_monitor_opts opts{};
    opts.dir = argc > 1 ? argv[1] : ".";
    const stackwatch::Monitor monitor{
        opts,
        [](const sw_fault &fault) { std::printf("%s\n  in %s\n", fault.verdict, fault.log_path); }};
    stackwatch::note("version", "1.4.2");

    std::atomic<int> next_order{0};
    std::vector<std::thread> pool(4);
    for (std::thread &thread : pool)
        thread = std::thread(serve, std::ref(next_order));
    for (std::thread &thread : pool)
        thread.join();
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "stackwatch: %s\n", error.what());
    return 1;
}
