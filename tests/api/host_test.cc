// Sampling beside what hosts do: threads, code and processes that come and go, signals, and C++.
#include "tests/api/support.h"

#include <csignal>
#include <dlfcn.h>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <unistd.h>

enum { SKIPPED = 77 };

static uint64_t named(const Profile &profile, const std::string &name, const std::string &frame)
{
    return profile.count([&](const Sample &sample) {
        return sample.thread_name == name && contains(sample.stack_text, frame);
    });
}

static int work_once_found(const Sampler &sampler, const char *name, void (*work)(uint64_t))
{
    sampler.await(gettid());
    pthread_setname_np(pthread_self(), name);
    work(150);
    sampler.stats(); // reads the name
    return gettid();
}

// Returns the thread's tid.
static int run_thread(const Sampler &sampler, const char *name, void (*work)(uint64_t))
{
    return std::async(std::launch::async, work_once_found, sampler, name, work).get();
}

struct EachEngine : testing::TestWithParam<sw_engine> {
    sw_sampler_opts opts = options(250, GetParam());
};

INSTANTIATE_TEST_SUITE_P(Host, EachEngine, testing::Values(SW_ENGINE_AUTO, SW_ENGINE_TIMER));

TEST_P(EachEngine, ThreadsComeAreRenamedAndGo)
{
    Sampler sampler(opts);
    run_thread(sampler, "first\n\x1b", first_work);
    run_thread(sampler, "second", second_work);
    Profile profile = sampler.profile();
    EXPECT_GE(named(profile, "first\n\x1b", "first_work"), 20U) << profile.print(SW_FORMAT_FOLDED);
    EXPECT_GE(named(profile, "second", "second_work"), 20U) << profile.print(SW_FORMAT_FOLDED);
    EXPECT_FALSE(contains(profile.print(SW_FORMAT_TEXT), "\x1b"));
    EXPECT_FALSE(contains(profile.print(SW_FORMAT_FOLDED), "sw-collector"));
}

TEST_P(EachEngine, ThreadsTooBriefToSeeAreCounted)
{
    Sampler sampler(opts);
    for (int i = 0; i < 100; i++)
        std::thread(first_work, 2).join();
    sw_sampler_stats stats = sampler.stats();
    EXPECT_GE(stats.cpu_periods + stats.lost_thread_unseen, 45U);
}

// The counter belongs to the test's own pid namespace.
static void set_next_tid(int tid)
{
    if (getpid() != 1 || !(std::ofstream("/proc/sys/kernel/ns_last_pid") << tid - 1 << std::flush))
        _exit(SKIPPED);
}

static void reuse_a_tid(const sw_sampler_opts &opts)
{
    Sampler sampler(opts);
    int tid = run_thread(sampler, "first", first_work);
    // A tid comes free some time after its thread was joined.
    for (bool reused = false; !reused;) {
        set_next_tid(tid);
        std::thread([&] {
            reused = gettid() == tid;
            if (reused)
                work_once_found(sampler, "second", second_work);
        }).join();
    }
    Profile profile = sampler.profile();
    EXPECT_GE(named(profile, "first", "first_work"), 20U) << profile.print(SW_FORMAT_FOLDED);
    EXPECT_GE(named(profile, "second", "second_work"), 20U) << profile.print(SW_FORMAT_FOLDED);
    EXPECT_EQ(named(profile, "first", "second_work") + named(profile, "second", "first_work"), 0U);
}

TEST_P(EachEngine, AReusedTidIsAnotherThread)
{
    for (bool own_proc : {true, false}) {
        int status = in_child([&] {
            if (unshare(CLONE_NEWPID | CLONE_NEWNS | (geteuid() ? CLONE_NEWUSER : 0)) != 0 ||
                mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0)
                _exit(SKIPPED);
            _exit(in_child([&] {
                if (own_proc && mount("proc", "/proc", "proc", 0, nullptr) != 0)
                    _exit(SKIPPED);
                reuse_a_tid(opts);
            }));
        });
        if (status == SKIPPED)
            GTEST_SKIP() << "no private pid namespace can be had here";
        EXPECT_EQ(status, 0) << "with its own /proc: " << own_proc;
    }
}

static void block_every_signal()
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
}

TEST(Host, AThreadThatNoSourceReachesKeepsItsTimeAndSaysWhy)
{
    std::thread([] {
        block_every_signal();
        Sampler sampler(options(100, SW_ENGINE_TIMER));
        first_work(200);
        Profile profile = sampler.profile();
        EXPECT_GE(profile.in("[running, stack unknown]", gettid()), 19U);
        EXPECT_PRED2(contains, profile.print(SW_FORMAT_TEXT, gettid()), "SIGURG");
        EXPECT_GE(sampler.stats().lost_no_source, 19U);
        sigset_t pending;
        sigpending(&pending);
        EXPECT_FALSE(sigismember(&pending, SIGURG));
    }).join();
}

TEST(Host, AThreadThatBlocksSignalsLaterLosesItsTimer)
{
    std::thread([] {
        Sampler sampler(options(100, SW_ENGINE_TIMER));
        block_every_signal();
        first_work(300);
        Profile profile = sampler.profile();
        EXPECT_GE(profile.in("[running, stack unknown]", gettid()), 27U)
            << profile.print(SW_FORMAT_FOLDED);
        EXPECT_PRED2(contains, profile.print(SW_FORMAT_TEXT, gettid()), "SIGURG");
    }).join();
}

TEST(Host, ItsOwnHandlerGetsJustItsOwnSignals)
{
    static volatile sig_atomic_t handled;
    handled = 0;
    void (*const handler)(int) = [](int) { handled = handled + 1; };
    ASSERT_EQ(signal(SIGURG, handler), SIG_DFL);
    {
        Sampler sampler(options(250, SW_ENGINE_TIMER));
        first_work(100);
        EXPECT_EQ(raise(SIGURG), 0);
        EXPECT_EQ(handled, 1);
        EXPECT_GT(sampler.stats().timer_samples, 0U);
    }
    EXPECT_EQ(signal(SIGURG, SIG_DFL), handler);
}

static std::string plugin(const std::string &name)
{
    const char *build = getenv("BINARY_DIR");
    return std::string(build ? build : BINARY_DIR) + "/fixtures/libapi_" + name + ".so";
}

// The search for new code has a budget, which earlier tests may have used up for a while.
static void work_until_named(const Sampler &sampler, const std::string &frame,
                             const std::function<void()> &work)
{
    const uint64_t begun = sw_now();
    for (uint64_t end = cpu_ns() + 5000 * MS; sampler.profile(begun).in(frame) < 25; work())
        ASSERT_LT(cpu_ns(), end) << sampler.profile(begun).print(SW_FORMAT_FOLDED);
}

TEST_P(EachEngine, LibrariesAtOneAddressKeepTheirOwnNames)
{
    Sampler sampler(opts);
    std::vector<uint64_t> times = {sw_now()};
    std::vector<void *> entries;
    for (const char *name : {"early", "later"}) {
        void *library = dlopen(plugin(name).c_str(), RTLD_NOW);
        ASSERT_TRUE(library) << dlerror();
        entries.push_back(dlsym(library, "enter"));
        work_until_named(sampler, std::string(name) + "_work",
                         [&] { reinterpret_cast<void (*)(uint64_t)>(entries.back())(150); });
        dlclose(library);
        times.push_back(sw_now());
    }
    ASSERT_EQ(entries[0], entries[1]);
    Profile early = sampler.profile(times[0], times[1]);
    Profile later = sampler.profile(times[1], times[2]);
    EXPECT_GE(early.in("early_work"), 20U) << early.print(SW_FORMAT_FOLDED);
    EXPECT_GE(later.in("later_work"), 20U) << later.print(SW_FORMAT_FOLDED);
    // A sample's time is good to a few periods.
    EXPECT_LE(early.in("later_work") + later.in("early_work"), 5U);
}

// A loop that runs wherever it is copied to.
extern "C" const char __start_jit_source[], __stop_jit_source[]; // NOLINT(*-reserved-*,cert-dcl*)
__attribute__((section("jit_source"), no_sanitize("address", "undefined"), used)) static void
count_down(uint64_t turns)
{
    while (turns--)
        __asm__ volatile("");
}

TEST_P(EachEngine, JitCodeIsNamedByItsMapFile)
{
    const auto size = static_cast<size_t>(__stop_jit_source - __start_jit_source);
    auto *code = static_cast<char *>(
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    memcpy(code, __start_jit_source, size);
    __builtin___clear_cache(code, code + size);
    ASSERT_EQ(mprotect(code, size, PROT_READ | PROT_EXEC), 0);
    const std::string path = "/tmp/perf-" + std::to_string(getpid()) + ".map";
    std::ofstream(path) << std::hex << reinterpret_cast<uintptr_t>(code) << " " << size
                        << " compiled loop\n";
    Sampler sampler(opts);
    work_until_named(sampler, "compiled loop",
                     [&] { reinterpret_cast<void (*)(uint64_t)>(code)(100000000); });
    unlink(path.c_str());
}

TEST_P(EachEngine, AForkedChildIsSampledOnItsOwn)
{
    Scratch scratch;
    const std::string path = scratch.path + "/capture";
    opts.flags = SW_SAMPLER_NOT_IN_CHILDREN;
    Sampler parents_only(opts);
    opts.flags = 0;
    opts.capture_path = path.c_str();
    Sampler sampler(opts);
    first_work(60);
    EXPECT_EQ(in_child([&] {
                  sampler.await(getpid());
                  second_work(120);
                  EXPECT_EQ(sw_flush(), 0);
                  Profile own = Profile::load(read_file(path + "." + std::to_string(getpid())));
                  EXPECT_GE(own.in("second_work", getpid()), 20U) << own.print(SW_FORMAT_FOLDED);
                  EXPECT_EQ(own.in("first_work") + sampler.profile().of(getppid()), 0U);
                  sw_profile *none;
                  EXPECT_REFUSED(sw_sampler_profile(parents_only.get(), 0, 0, &none), ESRCH,
                                 "fork");
              }),
              0);
    ASSERT_EQ(sw_sampler_stop(sampler.get()), 0);
    Profile profile = Profile::load(read_file(path));
    EXPECT_GT(profile.in("first_work"), 0U);
    EXPECT_EQ(profile.in("second_work"), 0U);
}

TEST_P(EachEngine, NothingSurvivesExec)
{
    Scratch scratch;
    auto state_after_exec = [&](bool sampled) {
        const std::string script =
            "exec >" + scratch.path +
            "/state; ls /proc/self/fd; cat /proc/$$/timers;"
            "grep -c perf_event /proc/$$/maps; grep -E '^(Sig[PBI]|Shd|Thr)' /proc/self/status";
        EXPECT_EQ(in_child([&] {
                      auto sampler = sampled ? std::make_unique<Sampler>(opts) : nullptr;
                      first_work(30);
                      execl("/bin/sh", "sh", "-c", script.c_str(), nullptr);
                      FAIL();
                  }),
                  0);
        return read_file(scratch.path + "/state");
    };
    EXPECT_EQ(state_after_exec(true), state_after_exec(false));
}

FRAME static void leave(const std::shared_ptr<int> &witness, bool by_exception)
{
    const std::shared_ptr<int> held = witness; // NOLINT(performance-*)
    if (by_exception)
        throw std::runtime_error("expected");
    pthread_exit(nullptr);
}

TEST_P(EachEngine, ExceptionsAreCaughtAndPthreadExitRunsDestructors)
{
    Sampler sampler(opts);
    auto witness = std::make_shared<int>();
    for (uint64_t end = cpu_ns() + 100 * MS; cpu_ns() < end;)
        ASSERT_THROW(leave(witness, true), std::runtime_error);
    std::thread([&] { leave(witness, false); }).join();
    EXPECT_EQ(witness.use_count(), 1);
    EXPECT_GT(sampler.profile().in("__cxa_throw"), 0U);
}

TEST_P(EachEngine, StartingAndStoppingLeaksNothing)
{
    auto holdings = [] {
        const std::string status = read_file("/proc/self/status");
        long kib = atol(status.c_str() + status.find("VmSize:") + 7);
        return std::make_pair(kib, read_file("/proc/self/timers"));
    };
    opts.freq_hz = 10000;
    for (int i = 0; i < 20; i++)
        Sampler(opts).profile();
    auto before = holdings();
    for (int i = 0; i < 300; i++)
        EXPECT_EQ(sw_sampler_stop(Sampler(opts).get()), 0);
    auto after = holdings();
    EXPECT_LT(after.first - before.first, 300 * 4); // a page each would show
    EXPECT_EQ(after.second, before.second);
}
