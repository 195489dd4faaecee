// Many cycles and many threads, for the sanitizers to watch.
#include "tests/trace/trace.h"

#include <atomic>
#include <fstream>
#include <functional>
#include <future>
#include <set>
#include <thread>

namespace
{

size_t count_rings()
{
    std::ifstream maps("/proc/self/maps");
    size_t count = 0;
    for (std::string line; std::getline(maps, line);)
        count += line.find("[perf_event]") != std::string::npos;
    return count;
}

void in_threads(size_t count, const std::function<void(size_t)> &work)
{
    std::vector<std::thread> threads(count);
    for (size_t i = 0; i < count; i++)
        threads[i] = std::thread(work, i);
    for (auto &thread : threads)
        thread.join();
}

void cycle(bool stacks)
{
    Trace trace({"getppid"});
    trace.opts.ring_bytes = 256 << 10;
    if (stacks)
        trace.with_stacks();
    trace.start();
    getppid();
    auto tid = syscall(SYS_gettid);
    size_t mine = 0;
    for (const auto &call : trace.finish())
        mine += call.tid == tid;
    EXPECT_EQ(mine, 1U);
}

TEST_F(Traced, AThousandCyclesLeaveNothingBehind)
{
    size_t rings = count_rings();
    for (int i = 0; i < 1000 && !HasFailure(); i++)
        cycle(i % 50 == 0);
    EXPECT_EQ(count_rings(), rings);
}

TEST_F(Traced, ThreadsUseTheirOwnTracesAndTheLists)
{
    in_threads(4, [](size_t) {
        for (int i = 0; i < 10; i++) {
            unsigned count = 0;
            const char **names = PmuSysCallFuncList(&count);
            cycle(i == 0);
            EXPECT_STREQ(names[0], "accept");
            PmuSysCallFuncListFree();
        }
    });
}

TEST_F(Traced, ThreadsThatShareATraceGetEachCallOnce)
{
    Trace trace({"getppid"});
    std::atomic<int> total{0};
    trace.with_stacks().start();
    in_threads(4, [&](size_t) {
        for (int i = 0; i < 200; i++) {
            PmuTraceData *data = nullptr;
            getppid();
            total += PmuTraceRead(trace.pd, &data);
            PmuTraceDataFree(data);
        }
    });
    EXPECT_EQ(total, 800);
}

TEST_F(Traced, ThreadsBornDuringTheOpenAreReportedOnce)
{
    constexpr size_t threads = 40;
    for (int round = 0; round < 5; round++) {
        Trace trace({"getppid"});
        std::promise<void> go;
        std::shared_future<void> enabled = go.get_future().share();
        std::thread parent(in_threads, threads, [enabled](size_t) {
            std::shared_future<void>(enabled).wait();
            getppid();
        });
        trace.start();
        go.set_value();
        parent.join();
        std::set<int> tids;
        for (const auto &call : trace.finish())
            EXPECT_TRUE(tids.insert(call.tid).second);
        // One that the kernel is still creating can escape both inheritance and the listing.
        EXPECT_GE(tids.size(), threads - 1);
        EXPECT_EQ(trace.counts().lost, 0U);
    }
}

TEST_F(Traced, ACloseWaitsForCallsUnderWay)
{
    for (int round = 0; round < 20; round++) {
        Trace trace({"getppid"});
        trace.opts.ring_bytes = 1;
        trace.start();
        in_threads(4, [&](size_t index) {
            PmuTraceData *data = nullptr;
            for (int i = 0; PmuTraceRead(trace.pd, &data) >= 0; i++) {
                (i % 2 ? PmuTraceEnable : PmuTraceDisable)(trace.pd);
                getppid();
                if (index < 2 && i == round)
                    PmuTraceClose(trace.pd);
            }
            EXPECT_EQ(Perrorno(), LIBPERF_ERR_INVALID_PD);
        });
    }
}

} // namespace
