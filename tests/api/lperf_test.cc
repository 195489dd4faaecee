// <stackwatch/lperf.h>
#include "tests/api/support.h"

#include <csignal>
#include <stackwatch/lperf.h>
#include <sys/mman.h>
#include <unistd.h>

#define EXPECT_ERRNO(call, code, words) EXPECT_REFUSED((call) == -1 ? -errno : 0, code, words)

struct Lperf : testing::Test {
    ~Lperf() override
    {
        FinishProcessSampling();
    }

    static std::string collect()
    {
        char *data = nullptr;
        size_t size = 0;
        EXPECT_EQ(CollectSampleStack(&data, &size), 0) << sw_last_error();
        std::string map = data ? data : "";
        EXPECT_EQ(map.size(), size);
        free(data);
        return map;
    }

    Parked thread;
    int *tid = &thread.tid;
};

TEST_F(Lperf, BadArgumentsAreNamed)
{
    const std::vector<int> many(11, *tid);
    const int bad[] = {0, -1, getppid()};
    EXPECT_ERRNO(StartProcessSampling(getpid() + 1, tid, 1, 100, 10), EINVAL, "pid");
    EXPECT_ERRNO(StartProcessSampling(0, nullptr, 1, 100, 10), EINVAL, "tids");
    EXPECT_ERRNO(StartProcessSampling(0, tid, 0, 100, 10), EINVAL, "tids");
    EXPECT_ERRNO(StartProcessSampling(0, many.data(), 11, 100, 10), EINVAL, "11 tids");
    EXPECT_ERRNO(StartProcessSampling(0, &bad[0], 1, 100, 10), EINVAL, "above 0");
    EXPECT_ERRNO(StartProcessSampling(0, &bad[1], 1, 100, 10), EINVAL, "above 0");
    EXPECT_ERRNO(StartProcessSampling(0, &bad[2], 1, 100, 10), ESRCH, "gettid");
    for (int freq_hz : {-1, 0, 201})
        EXPECT_ERRNO(StartProcessSampling(0, tid, 1, freq_hz, 10), EINVAL, "freq_hz");
    for (int duration_ms : {-1, 0, 10001})
        EXPECT_ERRNO(StartProcessSampling(0, tid, 1, 100, duration_ms), EINVAL, "duration_ms");
    EXPECT_ERRNO(CollectSampleStack(nullptr, nullptr), EINVAL, "NULL");
    EXPECT_EQ(StartProcessSampling(getpid(), many.data(), 10, 200, 1), 0);
    EXPECT_EQ(StartProcessSampling(0, tid, 1, 1, 1), 0);
}

TEST_F(Lperf, SamplesAddUpUntilFinish)
{
    ASSERT_EQ(PrepareProcessSampling(), 0);
    uint64_t begun = sw_now();
    ASSERT_EQ(StartProcessSampling(0, tid, 1, 100, 100), 0);
    uint64_t first = Profile::load(collect()).of(*tid);
    EXPECT_GE(first, 9U);
    ASSERT_EQ(StartProcessSampling(0, tid, 1, 200, 100), 0);
    Profile both = Profile::load(collect());
    EXPECT_GE(both.in("parked"), first + 15);
    EXPECT_LE(both.of(*tid), first + (sw_now() - begun - 100 * MS) / (5 * MS));

    FinishProcessSampling();
    char *data;
    size_t size;
    EXPECT_ERRNO(CollectSampleStack(&data, &size), ENODATA, "no samples");
    EXPECT_EQ(data, nullptr);
    EXPECT_ERRNO(WriteSampleStack(STDOUT_FILENO), ENODATA, "no samples");
}

TEST_F(Lperf, AThreadsStacksComeAsTextWithNames)
{
    Parked other;
    const int tids[] = {*tid, gettid()};
    char *text = nullptr;
    size_t size = 0;
    EXPECT_ERRNO(CollectSampleStackByTid(*tid, &text, &size), ENODATA, "no samples");
    ASSERT_EQ(StartProcessSampling(0, tids, 2, 200, 100), 0);
    const std::string map = collect();

    ASSERT_EQ(CollectSampleStackByTid(gettid(), &text, &size), 0) << sw_last_error();
    const std::string tree(text, size);
    free(text);
    EXPECT_NE(tree.find("(StartProcessSampling+"), std::string::npos) << tree;
    EXPECT_NE(tree.find("(main+"), std::string::npos) << tree;

    ASSERT_EQ(CollectHeaviestStackByTid(*tid, &text, nullptr), 0) << sw_last_error();
    const std::string stack = text;
    free(text);
    EXPECT_EQ(stack.rfind("#00 pc ", 0), 0U) << stack;
    EXPECT_EQ(stack.find("StartProcessSampling"), std::string::npos) << stack;

    for (int unsampled : {other.tid, 0})
        EXPECT_ERRNO(CollectSampleStackByTid(unsampled, &text, &size), ENODATA, "no samples");
    EXPECT_EQ(text, nullptr);
    EXPECT_ERRNO(CollectSampleStackByTid(*tid, nullptr, &size), EINVAL, "NULL");
    EXPECT_EQ(collect(), map);
}

static uint64_t count_in_window(const sw_profile *whole, uint64_t from_ns, uint64_t to_ns)
{
    sw_profile *part = nullptr;
    EXPECT_EQ(sw_profile_window(whole, from_ns, to_ns, &part), 0) << sw_last_error();
    uint64_t count = 0;
    sw_sample sample{};
    sample.size = sizeof sample;
    for (size_t i = 0; sw_profile_get_sample(part, i, &sample) == 0; i++) {
        EXPECT_GE(sample.time_ns, from_ns);
        EXPECT_TRUE(!to_ns || sample.time_ns + (sample.count - 1) * sample.period_ns < to_ns);
        count += sample.count;
    }
    sw_profile_destroy(part);
    return count;
}

TEST_F(Lperf, ALoadedProfileCanBeCutToAWindow)
{
    ASSERT_EQ(StartProcessSampling(0, tid, 1, 200, 100), 0);
    const std::string map = collect();
    sw_profile *whole = nullptr;
    ASSERT_EQ(sw_profile_load(map.data(), map.size(), &whole), 0);
    sw_sample first{};
    first.size = sizeof first;
    ASSERT_EQ(sw_profile_get_sample(whole, 0, &first), 0);
    const uint64_t middle = first.time_ns + 40'000'000;

    uint64_t before = count_in_window(whole, 0, middle);
    uint64_t after = count_in_window(whole, middle, 0);
    EXPECT_GT(before, 0U);
    EXPECT_GT(after, 0U);
    EXPECT_EQ(before + after, Profile::load(map).of(*tid));
    EXPECT_EQ(count_in_window(whole, 0, first.time_ns), 0U);
    sw_profile *part = nullptr;
    EXPECT_REFUSED(sw_profile_window(whole, 2, 1, &part), EINVAL, "window");
    sw_profile_destroy(whole);
}

TEST_F(Lperf, WriteGivesWhatCollectDoesAndRaisesNoSigpipe)
{
    ASSERT_EQ(StartProcessSampling(0, tid, 1, 200, 30), 0);
    int fd = memfd_create("map", 0);
    ASSERT_EQ(WriteSampleStack(fd), 0);
    EXPECT_EQ(read_file("/proc/self/fd/" + std::to_string(fd)), collect());
    close(fd);
    EXPECT_ERRNO(WriteSampleStack(fd), EBADF, "descriptor");
    int ends[2];
    ASSERT_EQ(pipe(ends), 0);
    close(ends[0]);
    EXPECT_ERRNO(WriteSampleStack(ends[1]), EPIPE, "descriptor");
    close(ends[1]);
}

TEST_F(Lperf, AConcurrentStartIsBusyAndFinishLetsTheFirstGoOn)
{
    auto start = [this] {
        int code = StartProcessSampling(0, tid, 1, 100, 500) ? errno : 0;
        if (code)
            FinishProcessSampling();
        return code;
    };
    std::future<int> other = std::async(std::launch::async, start);
    int mine = start();
    EXPECT_EQ(mine + other.get(), EBUSY);
    EXPECT_GE(Profile::load(collect()).of(*tid), 45U);
}

TEST_F(Lperf, AThreadMayEndMeanwhileOrBeTheCaller)
{
    std::promise<int> started;
    auto brief = std::async(std::launch::async, [&] {
        started.set_value(gettid());
        sleep_ms(300);
    });
    const int tids[] = {started.get_future().get(), gettid()};
    ASSERT_EQ(StartProcessSampling(0, tids, 2, 100, 600), 0) << sw_last_error();
    Profile profile = Profile::load(collect());
    EXPECT_GE(profile.in("StartProcessSampling", tids[1]), 40U);
    EXPECT_LT(profile.of(tids[0]), profile.of(tids[1]));
    EXPECT_ERRNO(StartProcessSampling(0, tids, 1, 100, 1), ESRCH, "not a live thread");
}
