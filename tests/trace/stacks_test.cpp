// The stacks of traced calls.
#include "tests/trace/trace.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <thread>

namespace traced
{

// The empty asm keeps each call from becoming a jump.
__attribute__((noinline)) void nap(long ms)
{
    timespec time = {0, ms * 1000000};
    syscall(SYS_nanosleep, &time, nullptr);
    asm volatile("");
}

constexpr unsigned line_of_descend = __LINE__ + 3;
constexpr unsigned line_of_getppid = __LINE__ + 8;

__attribute__((noinline)) void descend(int depth)
{
    volatile char frame[256] = {};
    if (depth)
        descend(depth - 1);
    else
        getppid();
    frame[0] = frame[1];
}

} // namespace traced

namespace
{

std::vector<const Symbol *> frames(const PmuTraceData &call, const std::string &name)
{
    std::vector<const Symbol *> found;
    for (const Stack *link = call.stack; link; link = link->next) {
        EXPECT_EQ(link->prev ? link->prev->next : call.stack, link);
        if (std::string(link->symbol->symbolName).find(name) == 0)
            found.push_back(link->symbol);
    }
    return found;
}

bool is_asleep(long tid)
{
    long number = -1;
    std::ifstream("/proc/self/task/" + std::to_string(tid) + "/syscall") >> number;
    return number == SYS_nanosleep;
}

// Returns false if this thread was too slow to read and to move the sleeper within its sleep.
bool sleep_across_a_read(const std::vector<int> &cpus)
{
    Trace trace({"nanosleep"});
    std::atomic<long> tid{0};
    std::atomic<int> woke_on{-1};
    std::chrono::duration<double, std::milli> outside{};
    trace.with_stacks().start();
    std::thread sleeper([&] {
        move_to_cpu(0, cpus[0]);
        tid = syscall(SYS_gettid);
        auto before = std::chrono::steady_clock::now();
        traced::nap(50);
        outside = std::chrono::steady_clock::now() - before;
        woke_on = sched_getcpu();
    });
    while (woke_on < 0 && !is_asleep(tid))
        std::this_thread::yield();
    cpu_set_t other;
    CPU_ZERO(&other);
    CPU_SET(static_cast<size_t>(cpus[1]), &other);
    sched_setaffinity(static_cast<pid_t>(tid), sizeof other, &other);
    bool in_time = trace.read().empty() && is_asleep(tid);
    sleeper.join();
    if (!in_time)
        return false;
    auto calls = trace.finish();
    EXPECT_EQ(calls.size(), 1U);
    EXPECT_EQ(std::make_pair(calls.at(0).cpu, woke_on.load()), std::make_pair(cpus[0], cpus[1]));
    EXPECT_TRUE(50 <= calls[0].elapsedTime && calls[0].elapsedTime <= outside.count());
    EXPECT_EQ(frames(calls[0], "traced::nap").size(), 1U);
    EXPECT_TRUE(frames(calls[0], "[truncated]").empty());
    printf("the sleep took %.3f ms\n", calls[0].elapsedTime);
    return true;
}

TEST_F(Traced, ASleepAcrossAReadAndAChangeOfCpuIsReportedOnce)
{
    auto cpus = allowed_cpus();
    if (cpus.size() < 2)
        GTEST_SKIP() << "needs two CPUs";
    for (int tries = 1; !sleep_across_a_read(cpus); tries++)
        ASSERT_LT(tries, 100);
}

TEST_F(Traced, DeepStacksAreWholeOrMarked)
{
    Trace trace({"getppid"});
    trace.with_stacks().start();
    traced::descend(100);
    traced::descend(1000);
    auto calls = trace.finish();
    ASSERT_EQ(calls.size(), 2U);
    ASSERT_EQ(frames(calls[0], "traced::descend").size(), 101U);
    EXPECT_EQ(frames(calls[0], "main").size(), 1U);
    EXPECT_EQ(frames(calls[0], "[truncated]").size(), 0U);
    EXPECT_EQ(frames(calls[1], "[truncated]").size(), 1U);
    const Symbol *symbol = frames(calls[0], "traced::descend")[0];
    EXPECT_STREQ(symbol->mangleName, "_ZN6traced7descendEi");
    EXPECT_EQ(symbol->addr - symbol->offset, reinterpret_cast<uintptr_t>(traced::descend));
    EXPECT_STREQ(symbol->fileName, "UNKNOWN");
}

TEST_F(Traced, TheReturnFromAHandlerHasTheInterruptedStack)
{
    Trace trace({"rt_sigreturn"});
    auto old = signal(SIGUSR1, [](int) {});
    trace.with_stacks().start();
    raise(SIGUSR1);
    signal(SIGUSR1, old);
    EXPECT_EQ(frames(trace.finish().at(0), "main").size(), 1U);
}

TEST_F(Traced, DwarfGivesLinesInEveryRead)
{
    if (!dlopen("libdw.so.1", RTLD_NOW))
        GTEST_SKIP() << "libdw is not installed";
    Trace trace({"getppid"});
    trace.with_stacks(RESOLVE_ELF_DWARF).start();
    for (int round = 0; round < 2; round++) {
        traced::descend(0);
        const Symbol *symbol = frames(trace.read().at(0), "traced::descend").at(0);
        EXPECT_NE(strstr(symbol->fileName, "stacks_test.cpp"), nullptr);
        EXPECT_EQ(symbol->lineNum, traced::line_of_getppid);
        EXPECT_EQ(symbol->firstLine, traced::line_of_descend);
    }
}

// tests.cmake runs this once more, with a libdw.so.1 that cannot be loaded.
TEST_F(Traced, OnlyAMissingLibdwIsAWarning)
{
    bool has_libdw = dlopen("libdw.so.1", RTLD_NOW) != nullptr;
    PmuTraceAttr attr = {};
    int pid = getpid();
    attr.pidList = &pid;
    attr.numPid = attr.callStack = 1;
    attr.symbolMode = RESOLVE_DELAY_DWARF;
    int pd = PmuTraceOpen(TRACE_SYS_CALL, &attr);
    EXPECT_EQ(Perrorno(), SUCCESS);
    EXPECT_EQ(GetWarn(), has_libdw ? SUCCESS : LIBSYM_WARN_LOAD_DWARF_FAILED);
    EXPECT_NE(strstr(GetWarnMsg(), has_libdw ? "success" : "libdw"), nullptr);
    PmuTraceClose(pd);
}

TEST_F(Traced, ASymbolEndsWhereItsTableSays)
{
    Trace trace({"getppid"});
    trace.with_stacks(RESOLVE_DELAY_ELF).start();
    EXPECT_EQ(GetWarn(), SUCCESS);
    traced::descend(0);
    const Symbol *symbol = trace.read().at(0).stack->symbol;
    Dl_info info;
    void *entry = nullptr;
    ASSERT_TRUE(dladdr1(reinterpret_cast<void *>(symbol->addr), &info, &entry, RTLD_DL_SYMENT));
    ASSERT_NE(entry, nullptr);
    const auto *exported = static_cast<const Elf64_Sym *>(entry);
    EXPECT_EQ(symbol->codeMapEndAddr, exported->st_value + exported->st_size);
    EXPECT_EQ(symbol->firstLine, 0U);
    EXPECT_EQ(symbol->mntPoint, nullptr);
}

TEST_F(Traced, AProcessInAnotherMountNamespaceHasAMountPoint)
{
    Trace trace({"getppid"});
    trace.with_stacks().start();
    pid_t child = fork();
    if (!child) {
        if (unshare(CLONE_NEWNS) == 0)
            getppid();
        _exit(raise(SIGSTOP));
    }
    waitpid(child, nullptr, WUNTRACED);
    auto calls = trace.finish();
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    if (calls.empty())
        GTEST_SKIP() << "may not make a mount namespace";
    EXPECT_STREQ(calls[0].stack->symbol->mntPoint,
                 ("/proc/" + std::to_string(child) + "/root").c_str());
}

TEST_F(Traced, AProcessThatHasExecedAndEndedStillHasStacks)
{
    Trace trace({"execve", "getppid"});
    const char *argv[] = {BINARY_DIR "/fixtures/trace_workload", "loop", "1", nullptr};
    trace.with_stacks().start();
    pid_t child;
    ASSERT_EQ(posix_spawn(&child, argv[0], nullptr, nullptr, const_cast<char **>(argv), environ),
              0);
    waitpid(child, nullptr, 0);
    auto calls = trace.finish();
    ASSERT_EQ(calls.size(), 2U);
    EXPECT_EQ(frames(calls[0], "execve").size() + frames(calls[0], "__execve").size(), 1U);
    EXPECT_STREQ(calls[1].comm, "trace_workload");
    EXPECT_NE(strstr(frames(calls[1], "main").at(0)->module, "trace_workload"), nullptr);
    EXPECT_TRUE(frames(calls[1], "[truncated]").empty());
}

TEST_F(Traced, SlowCallsKeepTheirStacksAmongManyQuickOnes)
{
    Trace trace({"getppid", "nanosleep"});
    trace.opts.slow_stacks = true;
    trace.with_stacks().start();
    for (int round = 0; round < 40; round++) {
        for (int i = 0; i < 200; i++)
            getppid();
        trace.read();
    }
    traced::nap(20);
    EXPECT_EQ(frames(trace.finish().at(0), "traced::nap").size(), 1U);
    EXPECT_GT(trace.counts().stackless, 0U);
}

} // namespace
