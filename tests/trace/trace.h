// A trace of the test's own process, for GoogleTest.
#ifndef SWI_TESTS_TRACE_TRACE_H
#define SWI_TESTS_TRACE_TRACE_H

#include <stackwatch/pmu.h>

#include <gtest/gtest.h>
#include <sys/syscall.h>

#include <algorithm>
#include <string>
#include <vector>

class Trace
{
  public:
    int pid = getpid();
    PmuTraceAttr attr = {};
    sw_trace_opts opts = {};
    int pd = -1;

    explicit Trace(std::vector<const char *> funcs = {}) : funcs_(std::move(funcs))
    {
        attr.funcs = funcs_.data();
        attr.numFuncs = static_cast<unsigned>(funcs_.size());
        attr.pidList = &pid;
        attr.numPid = 1;
        opts.size = sizeof opts;
    }
    Trace(const Trace &) = delete;
    Trace &operator=(const Trace &) = delete;
    ~Trace()
    {
        PmuTraceClose(pd);
    }

    Trace &with_stacks(SymbolMode mode = RESOLVE_ELF)
    {
        attr.callStack = 1;
        attr.symbolMode = mode;
        return *this;
    }

    void start()
    {
        pd = sw_trace_open(&attr, &opts);
        EXPECT_NE(pd, -1) << Perror();
        EXPECT_EQ(PmuTraceEnable(pd), 0);
    }

    std::vector<PmuTraceData> read() const
    {
        PmuTraceData *data = nullptr;
        int count = PmuTraceRead(pd, &data);
        EXPECT_GE(count, 0) << Perror();
        std::vector<PmuTraceData> calls(static_cast<size_t>(std::max(count, 0)));
        std::copy_n(data, calls.size(), calls.begin());
        return calls;
    }

    std::vector<PmuTraceData> finish() const
    {
        EXPECT_EQ(PmuTraceDisable(pd), 0);
        return read();
    }

    sw_trace_counts counts() const
    {
        sw_trace_counts counts = {};
        counts.size = sizeof counts;
        EXPECT_EQ(sw_trace_get_counts(pd, &counts), 0);
        return counts;
    }

  private:
    std::vector<const char *> funcs_;
};

// Skips where tracing is denied. The kernel takes tens of milliseconds to take a tracepoint down
// after its last user, so one idle trace stays open across the suite.
class Traced : public testing::Test
{
  protected:
    void SetUp() override
    {
        static Trace idle;
        idle.opts.ring_bytes = 1;
        if (idle.pd == -1 && (idle.pd = sw_trace_open(&idle.attr, &idle.opts)) == -1) {
            ASSERT_TRUE(Perrorno() == LIBPERF_ERR_NO_PERMISSION ||
                        Perrorno() == LIBPERF_ERR_INVALID_EVENT)
                << Perror();
            GTEST_SKIP() << Perror();
        }
    }
};

inline std::vector<int> allowed_cpus()
{
    cpu_set_t set;
    std::vector<int> cpus;
    sched_getaffinity(0, sizeof set, &set);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(static_cast<size_t>(cpu), &set))
            cpus.push_back(cpu);
    return cpus;
}

inline void move_to_cpu(int tid, int cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(static_cast<size_t>(cpu), &set);
    EXPECT_EQ(sched_setaffinity(tid, sizeof set, &set), 0);
}

#endif
