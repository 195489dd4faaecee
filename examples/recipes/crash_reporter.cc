/* Crashes beside Abseil's crash reporter. Both write their report. */
#include <absl/debugging/failure_signal_handler.h>
#include <cstdio>
#include <stackwatch/stackwatch.hpp>

static int *volatile nowhere;

[[gnu::noinline]] void bad_store()
{
    *nowhere = 1;
}

int main()
try {
    absl::InstallFailureSignalHandler({});
    sw_monitor_opts opts{};
    opts.flags = SW_MONITOR_LOG_BEFORE_CHAINING;
    const stackwatch::Monitor monitor{opts};

    bad_store();
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "stackwatch: %s\n", error.what());
    return 1;
}
