// Samplers and profiles of <stackwatch/stackwatch.h>: arguments, windows, formats and captures.
#include "tests/api/support.h"

#include <algorithm>
#include <climits>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static int create_with(const std::function<void(sw_sampler_opts &)> &change)
{
    sw_sampler_opts opts = options();
    change(opts);
    sw_sampler *sampler;
    errno = EDOM;
    int result = sw_sampler_create(&opts, &sampler);
    EXPECT_EQ(errno, EDOM);
    EXPECT_EQ(sampler == nullptr, result < 0);
    sw_sampler_destroy(sampler);
    return result;
}

#define WITH(change) create_with([&](sw_sampler_opts &opts) { change; })

TEST(Options, BadOnesAreNamed)
{
    const int tids[] = {0, getppid()};
    const std::string long_path(PATH_MAX, 'x');
    EXPECT_REFUSED(sw_sampler_create(nullptr, nullptr), EINVAL, "out");
    EXPECT_REFUSED(WITH(opts.size = 0), EINVAL, "sizeof");
    EXPECT_REFUSED(WITH(opts.freq_hz = 10001), EINVAL, "freq_hz");
    EXPECT_REFUSED(WITH(opts.max_depth = 4097), EINVAL, "max_depth");
    EXPECT_REFUSED(WITH(opts.engine = 3), EINVAL, "engine");
    EXPECT_REFUSED(WITH(opts.flags = 1ULL << 40), EINVAL, "flags");
    EXPECT_REFUSED(WITH(opts.table_bytes = 4095), EINVAL, "table_bytes");
    EXPECT_REFUSED(WITH(opts.log_bytes = SIZE_MAX), EINVAL, "log_bytes");
    EXPECT_REFUSED(WITH(opts.tid_count = 1), EINVAL, "tids");
    EXPECT_REFUSED(WITH(opts.tid_count = 1; opts.tids = &tids[0]), EINVAL, "tids[0]");
    EXPECT_REFUSED(WITH(opts.tid_count = 1; opts.tids = &tids[1]), ESRCH, "gettid");
    EXPECT_REFUSED(WITH(opts.max_capture_bytes = 100), EINVAL, "max_capture_bytes");
    EXPECT_REFUSED(WITH(opts.capture_path = "/dev/null/file"), ENOTDIR, "/dev/null/file");
    EXPECT_REFUSED(WITH(opts.capture_path = long_path.c_str()), ENAMETOOLONG, "too long");
    EXPECT_EQ(WITH(opts.freq_hz = 10000; opts.max_depth = 4096; opts.history_ms = UINT32_MAX), 0);
    EXPECT_EQ(std::async(std::launch::async, [] { return std::string(sw_last_error()); }).get(),
              "");
}

TEST(Options, StructsMayBeOlderOrNewer)
{
    EXPECT_EQ(WITH(opts.size = offsetof(sw_sampler_opts, engine); opts.engine = 99), 0);
    struct {
        sw_sampler_opts known;
        uint64_t unknown;
    } newer = {options(), 1};
    newer.known.size = sizeof newer;
    sw_sampler *refused;
    EXPECT_REFUSED(sw_sampler_create(&newer.known, &refused), EINVAL, "upgrade");
    newer.unknown = 0;
    Sampler sampler(newer.known);

    sw_sampler_stats stats[2];
    memset(stats, 0xff, sizeof stats);
    stats->size = offsetof(sw_sampler_stats, threads);
    ASSERT_EQ(sw_sampler_get_stats(sampler.get(), stats), 0);
    EXPECT_EQ(stats->period_ns, 10 * MS);
    EXPECT_EQ(stats->threads, UINT64_MAX);
    stats->size = sizeof stats;
    ASSERT_EQ(sw_sampler_get_stats(sampler.get(), stats), 0);
    EXPECT_EQ(stats->size, sizeof stats);
    EXPECT_EQ(stats[1].own_cpu_ns, 0U);
    EXPECT_REFUSED(sw_sampler_get_stats(sampler.get(), nullptr), EINVAL, "sw_sampler_stats");
}

TEST(Profiles, BadArgumentsAreNamed)
{
    Sampler sampler;
    sampler.await(gettid());
    Profile profile = sampler.profile();
    const sw_profile *taken = profile.handle.get();
    sw_profile *out;
    sw_sample sample{};
    sw_frame frame{};
    char small[8];
    EXPECT_REFUSED(sw_sampler_stop(nullptr), EINVAL, "NULL");
    EXPECT_REFUSED(sw_sampler_profile(nullptr, 0, 0, &out), EINVAL, "NULL");
    EXPECT_REFUSED(sw_sampler_profile(sampler.get(), 0, 0, nullptr), EINVAL, "out");
    out = profile.handle.get();
    EXPECT_REFUSED(sw_sampler_profile(sampler.get(), 2, 1, &out), EINVAL, "window");
    EXPECT_EQ(out, nullptr);
    EXPECT_REFUSED(sw_profile_load(nullptr, 0, &out), EINVAL, "NULL");
    EXPECT_LT(sw_profile_load("1\n7 1 0 x", 9, &out), 0);
    EXPECT_PRED2(contains, sw_last_error(), "line 2");
    EXPECT_REFUSED(sw_profile_write(nullptr, SW_FORMAT_TEXT, 0, 1), EINVAL, "NULL");
    EXPECT_REFUSED(sw_profile_write(taken, static_cast<sw_format>(7), 0, 1), EINVAL, "sw_format");
    EXPECT_REFUSED(sw_profile_write(taken, SW_FORMAT_TEXT, getppid(), 1), ESRCH, "thread");
    EXPECT_REFUSED(sw_profile_write(taken, SW_FORMAT_TEXT, 0, -1), EBADF, "descriptor");
    EXPECT_REFUSED(sw_profile_print(taken, SW_FORMAT_TEXT, 0, small, sizeof small, nullptr), ENOSPC,
                   "needs");
    EXPECT_EQ(small, profile.print(SW_FORMAT_TEXT).substr(0, sizeof small - 1));
    EXPECT_REFUSED(sw_profile_get_sample(taken, 0, &sample), EINVAL, "sw_sample");
    EXPECT_REFUSED(sw_profile_get_sample(taken, profile.samples.size(), &sample), ERANGE, "sample");
    EXPECT_REFUSED(sw_profile_get_frame(taken, 1, &frame), EINVAL, "sw_frame");
    EXPECT_REFUSED(sw_profile_get_frame(taken, 0, &frame), ERANGE, "stack");
    EXPECT_REFUSED(sw_profile_get_frame(taken, UINT64_MAX, &frame), ERANGE, "stack");
}

TEST(Profiles, EachFormatIsTheSameInABufferAndAFile)
{
    Parked thread;
    Sampler sampler;
    first_work(100);
    Profile profile = sampler.profile();
    for (int number = SW_FORMAT_TEXT; number <= SW_FORMAT_CAPTURE; number++) {
        SCOPED_TRACE(number);
        const auto format = static_cast<sw_format>(number);
        const std::string text = profile.print(format, thread.tid);
        int fd = memfd_create("report", 0);
        EXPECT_EQ(sw_profile_write(profile.handle.get(), format, thread.tid, fd), 0);
        EXPECT_EQ(read_file("/proc/self/fd/" + std::to_string(fd)), text);
        close(fd);
        if (format >= SW_FORMAT_FRAMEMAP) {
            EXPECT_EQ(Profile::load(text).in("parked"), profile.in("parked"));
        } else {
            EXPECT_PRED2(contains, text, "parked");
            EXPECT_FALSE(contains(text, "first_work")) << text;
        }
    }
}

TEST(Profiles, WindowsSplitTheHistoryWhileSamplingGoesOn)
{
    Sampler sampler(options(250));
    first_work(200);
    uint64_t middle = sw_now();
    second_work(200);
    uint64_t end = sw_now();
    Profile early = sampler.profile(0, middle);
    Profile late = sampler.profile(middle, end);
    EXPECT_GE(early.in("first_work"), 35U) << early.print(SW_FORMAT_FOLDED);
    EXPECT_GE(late.in("second_work"), 35U) << late.print(SW_FORMAT_FOLDED);
    EXPECT_LE(early.in("second_work") + late.in("first_work"), 10U);

    ASSERT_EQ(sw_sampler_stop(sampler.get()), 0);
    Profile all = sampler.profile();
    EXPECT_EQ(sampler.profile(0, middle).of(gettid()) + sampler.profile(middle).of(gettid()),
              all.of(gettid()));
    EXPECT_TRUE(std::is_sorted(all.samples.begin(), all.samples.end(),
                               [](auto &a, auto &b) { return a.time_ns < b.time_ns; }));
    sw_sampler_stats stats = sampler.stats();
    EXPECT_EQ(stats.cpu_periods + stats.runnable_periods + stats.blocked_periods +
                  stats.stopped_periods,
              all.count([](const Sample &) { return true; }));
    EXPECT_EQ(sw_sampler_stop(sampler.get()), 0);
    EXPECT_EQ(sampler.stats().elapsed_ns, stats.elapsed_ns);
}

TEST(Profiles, OldSamplesGiveWayButTheCaptureKeepsThem)
{
    Scratch scratch;
    const std::string path = scratch.path + "/capture";
    sw_sampler_opts opts = options(250);
    opts.history_ms = 100;
    opts.capture_path = path.c_str();
    Sampler sampler(opts);
    first_work(200);
    second_work(200);
    ASSERT_EQ(sw_sampler_stop(sampler.get()), 0);
    EXPECT_EQ(sampler.profile().in("first_work"), 0U);
    EXPECT_LE(sampler.profile().of(gettid()), 26U);
    EXPECT_GE(Profile::load(read_file(path)).in("first_work"), 40U);
    struct stat info;
    ASSERT_EQ(stat(path.c_str(), &info), 0);
    EXPECT_EQ(info.st_mode & 0777, 0600U);
}

TEST(Profiles, ACaptureHasOneWriterAtATime)
{
    Scratch scratch;
    const std::string path = scratch.path + "/app.capture";
    sw_sampler_opts opts = options();
    opts.capture_path = path.c_str();
    opts.max_capture_bytes = 64 << 10;
    Sampler first(opts);
    Sampler second(opts);
    EXPECT_EQ(sw_sampler_capture_path(first.get()), path);
    EXPECT_EQ(sw_sampler_capture_path(second.get()), scratch.path + "/app.parallel-2.capture");
    ASSERT_EQ(sw_sampler_stop(first.get()), 0);
    Sampler third(opts);
    EXPECT_EQ(sw_sampler_capture_path(third.get()), path);
}

TEST(Profiles, AFullDiskIsReportedAndTheHistoryStays)
{
    sw_sampler_opts opts = options();
    opts.capture_path = "/dev/full";
    Sampler sampler(opts);
    sampler.await(gettid());
    EXPECT_REFUSED(sw_sampler_stop(sampler.get()), ENOSPC, "/dev/full");
    EXPECT_GT(sampler.profile().of(gettid()), 0U);
}

TEST(Profiles, AStackTooDeepIsCutAndMarked)
{
    Parked thread;
    sw_sampler_opts opts = options();
    opts.max_depth = 3;
    Sampler sampler(opts);
    sleep_ms(100);
    Profile profile = sampler.profile();
    EXPECT_GT(profile.count([&](const Sample &sample) {
        return sample.tid == thread.tid && sample.depth == 4 && sample.state == SW_STATE_BLOCKED &&
               sample.stack_text.rfind(";[truncated];", 0) == 0 &&
               sample.syscall == std::string("read");
    }),
              0U)
        << profile.print(SW_FORMAT_FOLDED);
    EXPECT_GT(sampler.stats().truncated_samples, 0U);
}

TEST(Library, SuspendLeavesOneThreadAndResumeSamplesAgain)
{
    const int tid = gettid();
    sw_sampler_opts opts = options();
    opts.tids = &tid;
    opts.tid_count = 1;
    Sampler chosen(opts);
    Sampler all;
    EXPECT_EQ(sw_suspend(), 1);
    EXPECT_EQ(sw_suspend(), 0);
    EXPECT_PRED2(contains, read_file("/proc/self/status"), "Threads:\t1\n");
    ASSERT_EQ(sw_resume(), 0);
    all.await(tid);
    sw_profile *none;
    EXPECT_REFUSED(sw_sampler_profile(chosen.get(), 0, 0, &none), ESRCH, "create another");
}
