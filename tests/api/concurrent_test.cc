// Many threads in the API at once, for ThreadSanitizer above all.
#include "tests/api/support.h"

#include <stackwatch/lperf.h>
#include <unistd.h>

static void use_everything(const Sampler &shared, sw_engine engine)
{
    const int tid = gettid();
    for (int round = 0; round < 3; round++) {
        Sampler own(options(1000, engine));
        first_work(15);
        own.await(tid);
        EXPECT_FALSE(shared.profile().print(SW_FORMAT_TEXT).empty());
        EXPECT_GT(shared.stats().threads, 0U);
        EXPECT_TRUE(StartProcessSampling(0, &tid, 1, 200, 10) == 0 || errno == EBUSY);
        char *data;
        size_t size;
        EXPECT_TRUE(CollectSampleStack(&data, &size) == 0 || errno == ENODATA);
        free(data);
        FinishProcessSampling();
        EXPECT_EQ(sw_flush(), 0);
        EXPECT_REFUSED(sw_sampler_stop(nullptr), EINVAL, "NULL");
    }
}

TEST(Concurrent, CallsFromManyThreads)
{
    Scratch scratch;
    const std::string path = scratch.path + "/capture";
    sw_sampler_opts opts = options();
    opts.capture_path = path.c_str();
    Sampler shared(opts);
    std::vector<std::thread> threads;
    for (sw_engine engine : {SW_ENGINE_AUTO, SW_ENGINE_TIMER, SW_ENGINE_AUTO, SW_ENGINE_TIMER})
        threads.emplace_back(use_everything, std::cref(shared), engine);
    for (std::thread &thread : threads)
        thread.join();
    ASSERT_EQ(sw_sampler_stop(shared.get()), 0);
    EXPECT_EQ(Profile::load(read_file(path)).of(gettid()), shared.profile().of(gettid()));
}
