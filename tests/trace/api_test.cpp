// The calls of pmu.h: errors, lists, and what a trace reports.
#include "tests/trace/trace.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <set>
#include <thread>

static_assert(sizeof(PmuTraceData) == 96, "programs index an array of these");

namespace
{

int open_error(PmuTraceAttr attr)
{
    EXPECT_EQ(PmuTraceOpen(TRACE_SYS_CALL, &attr), -1);
    return Perrorno();
}

std::set<std::string> as_set(const char **names, const unsigned &count)
{
    EXPECT_NE(names, nullptr) << Perror();
    return {names, names + count};
}

int64_t now_ns()
{
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

TEST(Errors, BadArgumentsHaveTheirCodes)
{
    const char *funcs[] = {"read", "raed"};
    int negative = -1;
    int huge = 0x7fffffff;
    EXPECT_EQ(PmuTraceOpen(TRACE_SYS_CALL, nullptr), -1);
    EXPECT_EQ(Perrorno(), LIBPERF_ERR_NULL_POINTER);
    auto mode = NO_SYMBOL_RESOLVE;
    EXPECT_EQ(open_error({funcs, 2, nullptr, 0, nullptr, 0, 0, mode}), 1039);
    EXPECT_NE(strstr(Perror(), "'raed'"), nullptr);
    EXPECT_EQ(open_error({nullptr, 1, nullptr, 0, nullptr, 0, 0, mode}), 1039);
    EXPECT_EQ(open_error({nullptr, 0, nullptr, 1, nullptr, 0, 0, mode}), 1004);
    EXPECT_EQ(open_error({nullptr, 0, &negative, 1, nullptr, 0, 0, mode}), 1004);
    EXPECT_EQ(open_error({nullptr, 0, &huge, 1, nullptr, 0, 0, mode}), 1018);
    EXPECT_EQ(open_error({nullptr, 0, nullptr, 0, nullptr, 1, 0, mode}), 1003);
    EXPECT_EQ(open_error({nullptr, 0, nullptr, 0, &negative, 1, 0, mode}), 1003);
    EXPECT_EQ(open_error({nullptr, 0, nullptr, 0, &huge, 1, 0, mode}), 1003);
}

TEST(Errors, BadDescriptorsLeaveErrnoAndOtherThreadsAlone)
{
    PmuTraceData *data = nullptr;
    errno = EDOM;
    for (int pd : {-1, 0, 12345}) {
        EXPECT_EQ(PmuTraceEnable(pd) + PmuTraceDisable(pd) + PmuTraceRead(pd, &data), -3);
        PmuTraceClose(pd);
        EXPECT_EQ(Perrorno(), LIBPERF_ERR_INVALID_PD);
    }
    EXPECT_EQ(errno, EDOM);
    std::thread([] { EXPECT_EQ(Perrorno(), SUCCESS); }).join();
    EXPECT_EQ(PmuTraceRead(1, nullptr), -1);
    EXPECT_EQ(Perrorno(), LIBPERF_ERR_NULL_POINTER);
    EXPECT_EQ(PmuEventList(CORE_EVENT, nullptr), nullptr);
    PmuTraceDataFree(nullptr);
}

TEST_F(Traced, ListsOutliveTracesAndOtherThreadsFrees)
{
    unsigned count = 0;
    unsigned syscall_count = 0;
    const char **syscalls = PmuSysCallFuncList(&syscall_count);
    auto core = as_set(PmuEventList(CORE_EVENT, &count), count);
    auto uncore = as_set(PmuEventList(UNCORE_EVENT, &count), count);
    auto tracepoints = as_set(PmuEventList(TRACE_EVENT, &count), count);
    const char **all = PmuEventList(ALL_EVENT, &count);
    std::thread([] {
        unsigned ignored;
        PmuEventList(ALL_EVENT, &ignored);
        PmuEventListFree();
        PmuEventListFree();
    }).join();
    Trace({syscalls, syscalls + syscall_count}).start();
    EXPECT_EQ(as_set(all, count).size(), core.size() + uncore.size() + tracepoints.size());
    PmuEventListFree();
    EXPECT_TRUE(core.count("task-clock") && tracepoints.count("raw_syscalls:sys_enter"));
    EXPECT_EQ(uncore.count("msr/tsc/"),
              access("/sys/bus/event_source/devices/msr/events/tsc", F_OK) == 0 ? 1U : 0U);
    EXPECT_TRUE(as_set(syscalls, syscall_count).count("newuname"));
    PmuSysCallFuncListFree();
}

TEST_F(Traced, ACallHasAllItsFields)
{
    Trace trace({"uname", "acct"});
    int cpu = allowed_cpus().back();
    long tid = 0;
    trace.start();
    int64_t before = now_ns();
    std::thread([&] {
        move_to_cpu(0, cpu);
        pthread_setname_np(pthread_self(), "sw-of-the-host");
        tid = syscall(SYS_gettid);
        syscall(SYS_uname, nullptr);
        EXPECT_EQ(trace.counts().lost, 0U);
    }).join();
    int64_t after = now_ns();
    auto calls = trace.finish();
    ASSERT_EQ(calls.size(), 1U);
    EXPECT_STREQ(calls[0].funcs, "newuname");
    EXPECT_STREQ(calls[0].comm, "sw-of-the-host");
    EXPECT_EQ(std::make_tuple(calls[0].pid, calls[0].tid, calls[0].cpu, calls[0].returnValue),
              std::make_tuple(getpid(), tid, cpu, -EFAULT));
    EXPECT_TRUE(before < calls[0].startTs &&
                calls[0].startTs + static_cast<int64_t>(calls[0].elapsedTime * 1e6) < after);
    EXPECT_EQ(calls[0].stack, nullptr);
    PmuTraceData *none = calls.data();
    EXPECT_EQ(PmuTraceRead(trace.pd, &none), 0);
    EXPECT_EQ(none, nullptr);
}

TEST_F(Traced, OnlyCallsWhileEnabledAreReported)
{
    Trace trace({"getppid"});
    trace.start();
    getppid();
    PmuTraceDisable(trace.pd);
    getppid();
    PmuTraceEnable(trace.pd);
    PmuTraceEnable(trace.pd);
    getppid();
    EXPECT_EQ(trace.finish().size(), 2U);
}

TEST_F(Traced, ChosenCpusSelectByWhereACallBegins)
{
    auto cpus = allowed_cpus();
    if (cpus.size() < 2)
        GTEST_SKIP() << "needs two CPUs";
    Trace trace({"sched_setaffinity"});
    trace.attr.cpuList = cpus.data();
    trace.attr.numCpu = 1;
    std::thread([&] {
        move_to_cpu(0, cpus[0]);
        trace.start();
        for (size_t i = 1; i <= 10; i++)
            move_to_cpu(0, cpus[i % 2]);
    }).join();
    auto calls = trace.finish();
    EXPECT_EQ(calls.size(), 5U);
    EXPECT_EQ(trace.counts().lost, 0U);
}

TEST_F(Traced, OurThreadsStayOutThoughTheyStartLater)
{
    for (unsigned pid_count : {1U, 0U}) {
        Trace trace;
        trace.attr.numPid = pid_count;
        trace.start();
        Trace().start();
        Trace living;
        living.start();
        getppid();
        std::set<int> tids;
        for (const auto &call : trace.finish())
            if (call.pid == getpid())
                tids.insert(call.tid);
        if (trace.counts().lost)
            GTEST_SKIP() << "the machine is too busy for a whole trace";
        EXPECT_EQ(tids, std::set<int>{getpid()});
    }
}

TEST_F(Traced, ReadingMakesNoCallsToRead)
{
    Trace trace({"futex"});
    trace.start();
    for (int i = 0; i < 100; i++)
        ASSERT_EQ(trace.read().size(), 0U);
}

// Each call returns its own number, so its true start and end are known.
void expect_exact_accounts(Trace &trace)
{
    constexpr size_t threads = 4;
    constexpr size_t each = 50000;
    std::vector<int64_t> times(threads * (each + 1));
    std::vector<std::thread> workers(threads);
    trace.start();
    for (size_t t = 0; t < threads; t++)
        workers[t] = std::thread([&, first = t * (each + 1)] {
            int fd = open("/proc/self/exe", O_RDONLY);
            for (size_t i = first; i < first + each; i++) {
                times[i] = now_ns();
                lseek(fd, static_cast<off_t>(i), SEEK_SET);
            }
            times[first + each] = now_ns();
            close(fd);
        });
    for (auto &worker : workers)
        worker.join();
    auto calls = trace.finish();
    auto counts = trace.counts();
    EXPECT_EQ(counts.reported, calls.size());
    EXPECT_EQ(counts.reported + counts.lost, threads * each);
    printf("%zu calls reported, %zu lost\n", calls.size(), static_cast<size_t>(counts.lost));
    for (const auto &call : calls) {
        auto i = static_cast<size_t>(call.returnValue);
        ASSERT_GE(call.startTs, times.at(i));
        ASSERT_LE(call.startTs + static_cast<int64_t>(call.elapsedTime * 1e6), times.at(i + 1));
    }
}

TEST_F(Traced, FullRingsLoseCallsButNotCount)
{
    for (int tries = 0; tries < 10; tries++) {
        Trace trace({"lseek"});
        trace.opts.ring_bytes = 1;
        expect_exact_accounts(trace);
        if (trace.counts().lost)
            return;
    }
    GTEST_SKIP() << "this machine keeps up even with the smallest rings";
}

TEST_F(Traced, AFullJournalLosesCallsButNotCount)
{
    Trace trace({"lseek"});
    trace.opts.max_calls = 1000;
    expect_exact_accounts(trace);
    EXPECT_EQ(trace.counts().reported, 1000U);
}

TEST_F(Traced, AForkedChildIsTracedButHasNoTrace)
{
    Trace trace({"getppid", "exit_group"});
    trace.start();
    pid_t child = fork();
    if (child == 0) {
        getppid();
        PmuTraceClose(trace.pd);
        syscall(SYS_exit_group, PmuTraceDisable(trace.pd) != -1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    auto calls = trace.finish();
    ASSERT_EQ(calls.size(), 1U);
    EXPECT_EQ(calls[0].pid, child);
    EXPECT_EQ(trace.counts().unfinished, 1U);
}

TEST_F(Traced, TooFewDescriptorsSayWhatToRaise)
{
    rlimit saved;
    getrlimit(RLIMIT_NOFILE, &saved);
    rlimit few = {5, saved.rlim_max};
    setrlimit(RLIMIT_NOFILE, &few);
    Trace trace;
    int pd = PmuTraceOpen(TRACE_SYS_CALL, &trace.attr);
    setrlimit(RLIMIT_NOFILE, &saved);
    EXPECT_EQ(pd, -1);
    EXPECT_EQ(Perrorno(), LIBPERF_ERR_TOO_MANY_FD) << Perror();
}

} // namespace
