// store SCENE DIR [NOTE]: a program with several bugs, built twice with different inlining. The
// comment beside each bug is how the tests find its line.
#include <stackwatch/stackwatch.h>

#include <atomic>
#include <chrono>
#include <future>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <unistd.h>

#if BUILD == 1
#define SOMETIMES_INLINED __attribute__((always_inline)) inline
#else
#define SOMETIMES_INLINED __attribute__((noinline))
#endif
#define KEPT __attribute__((noinline))

namespace store
{

using Stock = std::map<std::string, std::map<int, std::string>>;

std::mutex stock_lock;
std::atomic<bool> is_logged, has_recovered;
std::atomic<bool> is_locked;
int *volatile price;
volatile int sink;
int reply[2];

SOMETIMES_INLINED void set_price(int cents)
{
    *price = cents; // bug: null
    sink = 0;
}

SOMETIMES_INLINED void set_discount(int percent)
{
    price[1] = percent; // bug: other-null
    sink = 1;
}

KEPT void parse(const std::string &text)
{
    if (sink == 0)
        throw std::runtime_error(text); // bug: throw
}

KEPT void restock()
{
    char byte = 0;
    const std::lock_guard<std::mutex> guard(stock_lock);
    is_locked = true;
    sink = static_cast<int>(read(reply[0], &byte, 1)); // bug: lock
}

KEPT void count(const Stock &stock)
{
    const std::lock_guard<std::mutex> guard(stock_lock); // the waiter
    sink = static_cast<int>(stock.size());
}

// Lets the stall go on for a while after its log.
void answer_late()
{
    while (!is_logged)
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    sink = static_cast<int>(write(reply[1], "", 1));
}

KEPT void wait_for_stock(sw_watch *watch)
{
    std::thread worker(restock);
    std::thread supplier(answer_late);
    while (!is_locked)
        std::this_thread::yield();
    sw_watch_begin(watch);
    count({});
    sw_watch_end(watch);
    worker.join();
    supplier.join();
    while (!has_recovered)
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

// The compiler puts the lambda's code inside std::thread's.
KEPT void wait_for_delivery(sw_watch *watch)
{
    std::promise<void> delivery;
    std::thread supplier(answer_late);
    std::thread worker([&delivery] {
        char byte = 0;
        sink = static_cast<int>(read(reply[0], &byte, 1)); // the worker
        delivery.set_value();
    });
    sw_watch_begin(watch);
    delivery.get_future().wait();
    sw_watch_end(watch);
    worker.join();
    supplier.join();
}

KEPT void serve(const std::string &scene, sw_watch *watch)
{
    if (scene == "null")
        set_price(1);
    if (scene == "other-null")
        set_discount(2);
    if (scene == "throw")
        parse("no such item");
    if (scene == "lock")
        wait_for_stock(watch);
    if (scene == "future")
        wait_for_delivery(watch);
    sink = 2;
}

} // namespace store

// NOLINTNEXTLINE(bugprone-exception-escape): that is one of the bugs
int main(int argc, char **argv)
{
    sw_monitor_opts opts{};
    sw_watch *watch = nullptr;
    opts.size = sizeof opts;
    opts.dir = argc > 2 ? argv[2] : nullptr;
    opts.callback = [](const sw_fault *fault, void *) {
        (fault->kind == SW_FAULT_RECOVERED ? store::has_recovered : store::is_logged) = true;
    };
    if (argc < 3 || pipe(store::reply) != 0 || sw_monitor_start(&opts) != 0 ||
        sw_watch_create("main", 200, &watch) != 0)
        return 1;
    sw_note_set("version", BUILD == 1 ? "1.9" : "1.10");
    if (argc > 3) {
        sw_note_set("user's <name>", argv[3]);
        sw_breadcrumb(argv[3]);
    }
    store::serve(argv[1], watch);
    return 0;
}
