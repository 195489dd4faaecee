// What the tests of the public API share: threads to sample, and profiles as plain values.
#ifndef SWI_TESTS_API_SUPPORT_H
#define SWI_TESTS_API_SUPPORT_H

#include "tests/sampler/fixtures/work.h"

#include <atomic>
#include <functional>
#include <future>
#include <gtest/gtest.h>
#include <memory>
#include <stackwatch/stackwatch.h>
#include <string>
#include <thread>
#include <vector>

// A call must give this negative errno, with these words in its message.
#define EXPECT_REFUSED(call, code, words)                                                          \
    do {                                                                                           \
        EXPECT_EQ(call, -(code));                                                                  \
        EXPECT_PRED2(contains, sw_last_error(), words);                                            \
    } while (0)

bool contains(const std::string &text, const std::string &part);
std::string read_file(const std::string &path);

// They burn this much CPU time.
extern "C" void first_work(uint64_t ms);
extern "C" void second_work(uint64_t ms);

// A thread that does `first`, and then waits in parked() until this is destroyed.
struct Parked {
    explicit Parked(const std::function<void()> &first = [] {});
    ~Parked();
    int tid = 0;
    int ends[2] = {-1, -1};
    std::thread thread;
};

struct Sample : sw_sample {
    std::string stack_text; // ";root;...;leaf;"
    size_t depth;
};

struct Profile {
    explicit Profile(sw_profile *taken);
    static Profile load(const std::string &bytes);
    std::string print(sw_format format, int tid = 0) const;
    uint64_t count(const std::function<bool(const Sample &)> &wanted) const;
    uint64_t of(int tid) const;
    uint64_t in(const std::string &frame, int tid = 0) const;

    std::shared_ptr<sw_profile> handle;
    std::vector<Sample> samples;
};

sw_sampler_opts options(uint32_t freq_hz = 0, sw_engine engine = SW_ENGINE_AUTO);

struct Sampler {
    explicit Sampler(const sw_sampler_opts &opts = options());
    Profile profile(uint64_t from_ns = 0, uint64_t to_ns = 0) const;
    sw_sampler_stats stats() const;
    // Returns once the thread has been found.
    void await(int tid) const;
    sw_sampler *get() const
    {
        return handle.get();
    }

    std::shared_ptr<sw_sampler> handle;
};

// A folder that goes away with its files.
struct Scratch {
    Scratch();
    ~Scratch();
    std::string path;
};

// Runs the body in a forked child, and returns its exit status: 1 if an expectation failed.
int in_child(const std::function<void()> &body);

#endif
