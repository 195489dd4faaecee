/* Scopes, watches, notes and breadcrumbs through the C++ header, with real threads. Each stall
 * lasts until it is told. */
#include <stackwatch/stackwatch.hpp>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <fstream>
#include <future>
#include <gtest/gtest.h>
#include <mutex>
#include <sstream>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>

namespace
{

using namespace std::chrono_literals;
using stackwatch::Scope;

int own_tid()
{
    return static_cast<int>(syscall(SYS_gettid));
}

struct News {
    uint32_t kind;
    int tid;
    std::string name;
    std::string path;

    std::string log() const
    {
        std::ostringstream text;
        text << std::ifstream(path).rdbuf();
        return text.str();
    }
};

class Scopes : public testing::Test
{
  protected:
    void SetUp() override
    {
        ASSERT_TRUE(mkdtemp(dir_.data()));
        sw_monitor_opts opts{};
        opts.dir = dir_.c_str();
        opts.flags = SW_MONITOR_NO_CRASHES;
        monitor_ = std::make_unique<stackwatch::Monitor>(opts, [this](const sw_fault &fault) {
            const std::lock_guard<std::mutex> hold(mutex_);
            if (fault.kind != SW_FAULT_HANG_GOES_ON)
                news_.push_back({fault.kind, fault.tid, fault.name, fault.log_path});
            arrived_.notify_all();
        });
    }

    void TearDown() override
    {
        monitor_.reset();
        std::filesystem::remove_all(dir_);
    }

    News await(uint32_t kind)
    {
        std::unique_lock<std::mutex> hold(mutex_);
        arrived_.wait(hold, [this] { return !news_.empty(); });
        News news = news_.front();
        news_.pop_front();
        EXPECT_EQ(news.kind, kind) << news.name;
        return news;
    }

    /* Work that was overdue would have been told before this. */
    void expect_no_other_news()
    {
        {
            const Scope scope{"last", 100ms};
            EXPECT_EQ(await(SW_FAULT_HANG).name, "last");
        }
        EXPECT_EQ(await(SW_FAULT_RECOVERED).name, "last");
    }

  private:
    std::string dir_ = BINARY_DIR "/logs-XXXXXX";
    std::mutex mutex_;
    std::condition_variable arrived_;
    std::deque<News> news_;
    std::unique_ptr<stackwatch::Monitor> monitor_;
};

TEST_F(Scopes, TheOuterDeadlineHoldsAfterAnInnerScopeHasEnded)
{
    const Scope outer{"outer", 50ms};
    {
        const Scope inner{"inner", 1h};
    }
    EXPECT_EQ(await(SW_FAULT_HANG).name, "outer");
}

TEST_F(Scopes, TheScopeThatIsDueFirstNamesTheStall)
{
    const Scope outer{"outer", 1h};
    {
        const Scope middle{std::string("mid") + "dle", 20ms};
        const Scope inner{"inner", 10min};
        EXPECT_EQ(await(SW_FAULT_HANG).name, "middle");
    }
    EXPECT_EQ(await(SW_FAULT_RECOVERED).name, "middle");
    expect_no_other_news();
}

TEST_F(Scopes, TheyNestToAnyDepth)
{
    const std::function<void(int)> descend = [&](int depth) {
        const Scope scope{depth == 5000 ? "deepest" : "level", depth == 5000 ? 20ms : 1h};
        if (depth < 5000)
            descend(depth + 1);
        else
            EXPECT_EQ(await(SW_FAULT_HANG).name, "deepest");
    };
    descend(4000);
}

TEST_F(Scopes, AnEndAlsoEndsTheScopesInsideAndASecondEndDoesNothing)
{
    sw_scope outer, inner, next;
    sw_scope_begin(&outer, "outer", 3600000);
    sw_scope_begin(&inner, "left open", 90);
    sw_scope_end(&outer);
    sw_scope_begin(&next, "next", 100);
    sw_scope_end(&outer);
    sw_scope_end(&inner);
    EXPECT_EQ(await(SW_FAULT_HANG).name, "next");
    sw_scope_end(&next);
}

TEST_F(Scopes, ScopesAndWatchesEndWithTheirThread)
{
    sw_watch *first = nullptr;
    for (int i = 0; i < 600; i++)
        std::thread([&first] {
            sw_scope scope;
            sw_watch *watch;
            sw_scope_begin(&scope, "left open", 90);
            ASSERT_EQ(sw_watch_create("leaked", 90, &watch), 0) << sw_last_error();
            sw_watch_begin(watch);
            first = first ? first : watch;
        }).join();
    sw_watch_begin(first);
    expect_no_other_news();
}

TEST_F(Scopes, AWatchBlamesTheThreadThatBeganTheWork)
{
    stackwatch::Watch watch{"request", 20ms};
    std::thread([&] {
        watch.begin();
        EXPECT_EQ(await(SW_FAULT_HANG).tid, own_tid());
        watch.end();
    }).join();
}

TEST_F(Scopes, EachThreadHasItsOwnNotes)
{
    stackwatch::note("request", "of the process");
    std::thread([] { sw_thread_note_set("request", "of a thread that has ended"); }).join();
    const stackwatch::ThreadNote own{"request", "of the main thread"};
    const std::string log = std::async(std::launch::async, [this] {
                                {
                                    const stackwatch::ThreadNote gone{"step", "removed again"};
                                }
                                const stackwatch::ThreadNote note{"request", "of the worker"};
                                const Scope scope{"work", 20ms};
                                return await(SW_FAULT_HANG).log();
                            }).get();
    sw_note_set("request", nullptr);
    EXPECT_NE(log.find("\nNotes:\n  request: of the worker\n\n"), log.npos) << log;
    EXPECT_NE(log.find("):\n  request: of the main thread\n"), log.npos);
    for (const char *absent : {"of the process", "has ended\n", "removed again"})
        EXPECT_EQ(log.find(absent), log.npos) << absent;
}

TEST_F(Scopes, ALogHasTheLatestBreadcrumbsAsText)
{
    for (int i = 0; i < 100; i++)
        stackwatch::breadcrumb("step " + std::to_string(i));
    stackwatch::breadcrumb("two\nlines");
    stackwatch::breadcrumb(std::string(234, 'x') + "\xc3\xa9");
    const Scope scope{"work", 20ms};
    const std::string log = await(SW_FAULT_HANG).log();
    EXPECT_EQ(log.find("step 37\n"), log.npos);
    EXPECT_LT(log.find("step 38\n"), log.find("step 99\n"));
    EXPECT_NE(log.find("two\\x0alines\n"), log.npos);
    EXPECT_NE(log.find(" " + std::string(234, 'x') + "\n"), log.npos);
}

TEST_F(Scopes, MarksRaceWithLogsUnharmed)
{
    std::atomic<bool> done{false};
    std::thread busy([&done] {
        for (int i = 0; !done; i++) {
            const Scope scope{"busy", 1h};
            const stackwatch::ThreadNote note{"word", std::string(200, i % 2 ? 'a' : 'b')};
            stackwatch::breadcrumb(std::string(200, i % 2 ? 'a' : 'b'));
        }
    });
    for (int i = 0; i < 5; i++) {
        {
            const Scope scope{"work", 10ms};
            const std::string log = await(SW_FAULT_HANG).log();
            EXPECT_EQ(std::min(log.find("aaaaaaaabbbbbbbb"), log.find("bbbbbbbbaaaaaaaa")),
                      log.npos);
        }
        await(SW_FAULT_RECOVERED);
    }
    done = true;
    busy.join();
}

TEST_F(Scopes, FailuresAreExceptionsThatNameTheCause)
{
    try {
        const stackwatch::Monitor second;
        FAIL();
    } catch (const std::system_error &error) {
        EXPECT_EQ(error.code(), std::errc::device_or_resource_busy);
        EXPECT_TRUE(strstr(error.what(), "a monitor runs already")) << error.what();
    }
    EXPECT_THROW(stackwatch::Profile::load("no profile"), std::system_error);
    expect_no_other_news();
}

TEST(Owners, AProfileOutlivesItsSamplerAndSurvivesAMove)
{
    stackwatch::Profile profile;
    for (const stackwatch::Sampler sampler; !profile || !profile.sample_count();) {
        std::this_thread::sleep_for(20ms);
        profile = sampler.profile();
    }
    const auto loaded = stackwatch::Profile::load(profile.str(SW_FORMAT_CAPTURE));
    EXPECT_EQ(loaded.sample_count(), profile.sample_count());
    EXPECT_EQ(loaded.window(1, 2).sample_count(), 0U);
    EXPECT_NE(loaded.str().find("Sampling health"), std::string::npos);
}

static_assert(stackwatch::detail::whole_ms(1ns) == 1 && stackwatch::detail::whole_ms(2s) == 2000);
static_assert(stackwatch::detail::whole_ms(std::chrono::hours::max()) == UINT32_MAX);
static_assert(stackwatch::detail::whole_ms(-1s) == 0);

} // namespace
