/* A program with a crash handler of its own adds stackwatch's report to its log, here stdout. */
#include <stackwatch/stackwatch.h>

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void on_crash(int number, siginfo_t *info, void *context)
{
    static const char heading[] = "=== the app's own crash log ===\n";
    if (write(STDOUT_FILENO, heading, sizeof heading - 1) > 0) {
        struct sw_report_opts report = {
            .size = sizeof report, .siginfo = info, .ucontext = context};
        sw_report_write(STDOUT_FILENO, &report);
    }
    (void)raise(number); /* SA_RESETHAND has put the default action back */
}

__attribute__((noinline)) static void apply_update(volatile int *record)
{
    *record = 1; // NOLINT(clang-analyzer-core.NullDereference)
}

int main(void)
{
    struct sw_sampler *sampler; /* gives the report its history */
    if (sw_sampler_create(NULL, &sampler) < 0) {
        (void)fprintf(stderr, "stackwatch: %s\n", sw_last_error());
        return 1;
    }
    sw_thread_protect();
    struct sigaction action = {.sa_sigaction = on_crash,
                               .sa_flags = (int)(SA_SIGINFO | SA_ONSTACK | SA_RESETHAND)};
    sigaction(SIGSEGV, &action, NULL);

    usleep(200000);
    int *volatile missing = NULL;
    apply_update(missing);
    return 0;
}
