// What the tests of the public API share.
#include "tests/api/support.h"

#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <sys/wait.h>
#include <unistd.h>

bool contains(const std::string &text, const std::string &part)
{
    return text.find(part) != std::string::npos;
}

std::string read_file(const std::string &path)
{
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    return text.str();
}

extern "C" FRAME void first_work(uint64_t ms)
{
    burn(ms * MS);
}

extern "C" FRAME void second_work(uint64_t ms)
{
    burn(ms * MS + 1);
}

extern "C" FRAME void parked(int fd)
{
    char byte;
    EXPECT_EQ(read(fd, &byte, 1), 1);
}

Parked::Parked(const std::function<void()> &first)
{
    std::promise<int> started;
    std::future<int> its_tid = started.get_future();
    require(pipe(ends) == 0, "pipe");
    thread = std::thread([this, first, started = std::move(started)]() mutable {
        started.set_value(gettid());
        first();
        parked(ends[0]);
    });
    tid = its_tid.get();
}

Parked::~Parked()
{
    require(write(ends[1], "", 1) == 1, "write");
    thread.join();
    close(ends[0]);
    close(ends[1]);
}

static void must(int result)
{
    if (result < 0)
        throw std::runtime_error(sw_last_error());
}

Profile::Profile(sw_profile *taken) : handle(taken, sw_profile_destroy)
{
    for (size_t i = 0; i < sw_profile_sample_count(taken); i++) {
        Sample sample{{}, ";", 0};
        sw_frame frame{};
        sample.size = sizeof(sw_sample);
        frame.size = sizeof frame;
        must(sw_profile_get_sample(taken, i, &sample));
        for (uint64_t stack = sample.stack; stack; stack = frame.caller, sample.depth++) {
            must(sw_profile_get_frame(taken, stack, &frame));
            sample.stack_text.insert(0, std::string(";") + frame.name);
        }
        samples.push_back(sample);
    }
}

Profile Profile::load(const std::string &bytes)
{
    sw_profile *loaded;
    must(sw_profile_load(bytes.data(), bytes.size(), &loaded));
    return Profile(loaded);
}

std::string Profile::print(sw_format format, int tid) const
{
    size_t length = 0;
    sw_profile_print(handle.get(), format, tid, nullptr, 0, &length);
    std::string text(length, '?');
    must(sw_profile_print(handle.get(), format, tid, text.data(), length + 1, nullptr));
    return text;
}

uint64_t Profile::count(const std::function<bool(const Sample &)> &wanted) const
{
    uint64_t total = 0;
    for (const Sample &sample : samples)
        total += wanted(sample) ? sample.count : 0;
    return total;
}

uint64_t Profile::of(int tid) const
{
    return count([&](const Sample &sample) { return sample.tid == tid; });
}

uint64_t Profile::in(const std::string &frame, int tid) const
{
    return count([&](const Sample &sample) {
        return (!tid || sample.tid == tid) && contains(sample.stack_text, ";" + frame + ";");
    });
}

sw_sampler_opts options(uint32_t freq_hz, sw_engine engine)
{
    sw_sampler_opts opts{};
    opts.size = sizeof opts;
    opts.freq_hz = freq_hz;
    opts.engine = engine;
    return opts;
}

Sampler::Sampler(const sw_sampler_opts &opts)
{
    sw_sampler *created;
    must(sw_sampler_create(&opts, &created));
    handle.reset(created, sw_sampler_destroy);
}

Profile Sampler::profile(uint64_t from_ns, uint64_t to_ns) const
{
    sw_profile *taken;
    must(sw_sampler_profile(get(), from_ns, to_ns, &taken));
    return Profile(taken);
}

sw_sampler_stats Sampler::stats() const
{
    sw_sampler_stats stats{};
    stats.size = sizeof stats;
    must(sw_sampler_get_stats(get(), &stats));
    return stats;
}

void Sampler::await(int tid) const
{
    for (uint64_t begun = sw_now(); !profile(begun).of(tid); sleep_ms(10))
        if (sw_now() > begun + 20000 * MS)
            throw std::runtime_error("the thread was never found");
}

Scratch::Scratch() : path(testing::TempDir() + "stackwatch-api-XXXXXX")
{
    require(mkdtemp(path.data()) != nullptr, "mkdtemp");
}

Scratch::~Scratch()
{
    std::filesystem::remove_all(path);
}

int in_child(const std::function<void()> &body)
{
    (void)fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        EXPECT_NO_THROW(body());
        (void)fflush(stdout);
        _exit(testing::Test::HasFailure());
    }
    int status = -1;
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
