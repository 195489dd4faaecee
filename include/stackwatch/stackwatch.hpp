/* stackwatch for C++17: classes that release what they hold, over the calls of stackwatch.h. That
 * header states each call's limits and failures.
 *
 * A failure throws std::system_error, whose what() has the cause and the remedy. In a program that
 * is built without exceptions, the object or result is left empty, and sw_last_error() says why. */
#ifndef STACKWATCH_STACKWATCH_HPP
#define STACKWATCH_STACKWATCH_HPP

#include <stackwatch/stackwatch.h>

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace stackwatch
{

namespace detail
{

inline bool check(int result)
{
#ifdef __cpp_exceptions
    if (result < 0)
        throw std::system_error(-result, std::generic_category(), sw_last_error());
#endif
    return result >= 0;
}

using Duration = std::chrono::duration<double, std::milli>;

/* Rounded up, so that a short deadline does not become none. */
constexpr std::uint32_t whole_ms(Duration duration) noexcept
{
    const double ms = duration.count();
    if (!(ms > 0))
        return 0;
    if (ms >= UINT32_MAX)
        return UINT32_MAX;
    const auto whole = static_cast<std::uint32_t>(ms);
    return whole < ms ? whole + 1 : whole;
}

/* A copy with a NUL after it, made without allocating. A longer text is cut. */
template <std::size_t Size> class CString
{
  public:
    explicit CString(std::string_view text) noexcept
    {
        text_[text.copy(text_, Size - 1)] = '\0';
    }
    const char *get() const noexcept
    {
        return text_;
    }

  private:
    char text_[Size];
};

struct Destroy {
    void operator()(sw_profile *profile) const noexcept
    {
        sw_profile_destroy(profile);
    }
    void operator()(sw_sampler *sampler) const noexcept
    {
        sw_sampler_destroy(sampler);
    }
    void operator()(sw_watch *watch) const noexcept
    {
        sw_watch_destroy(watch);
    }
};

/* Owns a handle of the C API. It can be moved, and is then empty. */
template <class T> class Owner
{
  public:
    T *get() const noexcept
    {
        return handle_.get();
    }
    explicit operator bool() const noexcept
    {
        return handle_ != nullptr;
    }

  protected:
    /* Calls create(arguments..., &handle). */
    template <class Create, class... Arguments> void create(Create function, Arguments... arguments)
    {
        T *handle = nullptr;
        if (check(function(arguments..., &handle)))
            handle_.reset(handle);
    }

  private:
    std::unique_ptr<T, Destroy> handle_;
};

} // namespace detail

/* A deadline for the calling thread, until the end of the block. Scopes nest. The name is copied.
 * A coroutine must not hold one across a suspension, since it may go on in another thread. */
class [[nodiscard]] Scope
{
  public:
    Scope(std::string_view name, detail::Duration deadline) noexcept : name_(name)
    {
        sw_scope_begin(&scope_, name_.get(), detail::whole_ms(deadline));
    }
    ~Scope()
    {
        sw_scope_end(&scope_);
    }
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;

  private:
    detail::CString<64> name_;
    sw_scope scope_;
};

/* A note of the calling thread, which is removed at the end of the block. It never throws: a long
 * key or value is cut, and a note for which there is no room is left out. */
class [[nodiscard]] ThreadNote
{
  public:
    ThreadNote(std::string_view key, std::string_view value) noexcept : key_(key)
    {
        set(value);
    }
    ~ThreadNote()
    {
        sw_thread_note_set(key_.get(), nullptr);
    }
    ThreadNote(const ThreadNote &) = delete;
    ThreadNote &operator=(const ThreadNote &) = delete;

    /* False if it was left out. */
    bool set(std::string_view value) noexcept
    {
        return sw_thread_note_set(key_.get(), detail::CString<208>(value).get()) == 0;
    }

  private:
    detail::CString<48> key_;
};

/* Sets a note of the whole process. */
inline void note(const std::string &key, const std::string &value)
{
    detail::check(sw_note_set(key.c_str(), value.c_str()));
}

inline void breadcrumb(std::string_view text) noexcept
{
    sw_breadcrumb(detail::CString<240>(text).get());
}

/* A deadline for each turn of a loop. */
class Watch : public detail::Owner<sw_watch>
{
  public:
    Watch(std::string_view name, detail::Duration deadline)
    {
        create(sw_watch_create, detail::CString<64>(name).get(), detail::whole_ms(deadline));
    }
    void begin() noexcept
    {
        sw_watch_begin(get());
    }
    void beat() noexcept
    {
        sw_watch_beat(get());
    }
    void end() noexcept
    {
        sw_watch_end(get());
    }
};

class Profile : public detail::Owner<sw_profile>
{
  public:
    /* Reads the bytes of a capture, a fault log or a frame map. */
    static Profile load(std::string_view bytes)
    {
        Profile profile;
        profile.create(sw_profile_load, bytes.data(), bytes.size());
        return profile;
    }

    Profile window(std::uint64_t from_ns, std::uint64_t to_ns = 0) const
    {
        Profile profile;
        profile.create(sw_profile_window, get(), from_ns, to_ns);
        return profile;
    }

    std::size_t sample_count() const noexcept
    {
        return sw_profile_sample_count(get());
    }

    void write(int fd, sw_format format = SW_FORMAT_TEXT, int tid = 0) const
    {
        detail::check(sw_profile_write(get(), format, tid, fd));
    }

    std::string str(sw_format format = SW_FORMAT_TEXT, int tid = 0) const
    {
        std::string text(4096, '\0');
        std::size_t length = 0;
        int result = sw_profile_print(get(), format, tid, text.data(), text.size(), &length);
        if (result == -ENOSPC) {
            text.resize(length + 1);
            result = sw_profile_print(get(), format, tid, text.data(), text.size(), &length);
        }
        text.resize(detail::check(result) ? length : 0);
        return text;
    }

  private:
    friend class Sampler;
};

/* Samples from its construction on. The options' `size` is set for you, here and for Monitor. */
class Sampler : public detail::Owner<sw_sampler>
{
  public:
    explicit Sampler(sw_sampler_opts opts = {})
    {
        opts.size = sizeof opts;
        create(sw_sampler_create, &opts);
    }

    void stop()
    {
        detail::check(sw_sampler_stop(get()));
    }

    /* The times are those of sw_now(). By default it takes the whole history. */
    Profile profile(std::uint64_t from_ns = 0, std::uint64_t to_ns = 0) const
    {
        Profile profile;
        profile.create(sw_sampler_profile, get(), from_ns, to_ns);
        return profile;
    }

    sw_sampler_stats stats() const
    {
        sw_sampler_stats stats{};
        stats.size = sizeof stats;
        detail::check(sw_sampler_get_stats(get(), &stats));
        return stats;
    }
};

/* Logs hangs, deadlocks and crashes while it lives. A process has one at a time. */
class [[nodiscard]] Monitor
{
  public:
    /* Runs on a thread of the library. An exception that leaves it ends the program. */
    using Callback = std::function<void(const sw_fault &)>;

    explicit Monitor(sw_monitor_opts opts = {}, Callback callback = nullptr)
        : callback_(std::move(callback))
    {
        opts.size = sizeof opts;
        if (callback_) {
            opts.callback = call;
            opts.context = this;
        }
        started_ = detail::check(sw_monitor_start(&opts));
    }
    ~Monitor()
    {
        if (started_)
            sw_monitor_stop();
    }
    Monitor(const Monitor &) = delete;
    Monitor &operator=(const Monitor &) = delete;

    explicit operator bool() const noexcept
    {
        return started_;
    }

  private:
    static void call(const sw_fault *fault, void *self) noexcept
    {
        static_cast<Monitor *>(self)->callback_(*fault);
    }

    Callback callback_;
    bool started_ = false;
};

} // namespace stackwatch

#endif
