/* Figures as people read them. */
#include "report/text/words.h"

#include "base/writer.h"

#define SAY(words, ...) swi_format((words)->text, sizeof(words)->text, __VA_ARGS__)

const char *swi_duration_words(struct swi_words *words, double ns)
{
    if (ns < 1e6)
        return SAY(words, "%.0f us", ns / 1e3);
    if (ns < 1e9)
        return SAY(words, "%.*f ms", ns < 1e8, ns / 1e6);
    if (ns < 120e9)
        return SAY(words, "%.2f s", ns / 1e9);
    uint64_t seconds = (uint64_t)SWI_MIN(ns / 1e9, 1e18);
    if (seconds < 3600)
        return SAY(words, "%lu min %02lu s", seconds / 60, seconds % 60);
    return SAY(words, "%lu h %02lu min", seconds / 3600, seconds / 60 % 60);
}

const char *swi_share_words(struct swi_words *words, uint64_t part, uint64_t whole)
{
    if (!part || part >= whole)
        return part ? "100%" : "0%";
    double percent = 100.0 * (double)part / (double)whole;
    if (percent < 0.05 || percent >= 99.95)
        return percent < 1 ? "<0.1%" : ">99.9%";
    return SAY(words, "%.*f%%", percent < 9.95 || percent > 99, percent);
}

static unsigned days_in_year(unsigned year)
{
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) ? 366 : 365;
}

static unsigned days_in_month(unsigned year, unsigned month)
{
    static const uint8_t days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return days[month] + (month == 1 ? days_in_year(year) - 365 : 0);
}

const char *swi_date_words(struct swi_words *words, uint64_t realtime_ns)
{
    uint64_t seconds = realtime_ns / SWI_SECOND;
    uint64_t day = seconds / 86400;
    unsigned year = 1970;
    unsigned month = 0;
    while (day >= days_in_year(year))
        day -= days_in_year(year++);
    while (month < 11 && day >= days_in_month(year, month))
        day -= days_in_month(year, month++);
    return SAY(words, "%u-%02u-%02lu %02lu:%02lu:%02lu.%03lu UTC", year, month + 1, day + 1,
               seconds / 3600 % 24, seconds / 60 % 60, seconds % 60, realtime_ns / SWI_MS % 1000);
}

const char *swi_amount_words(struct swi_words *words, uint64_t count, uint64_t period_ns)
{
    struct swi_words time;
    if (!period_ns)
        return SAY(words, "%lu sample%s", count, swi_plural(count));
    return SAY(words, "%lu sample%s, %s", count, swi_plural(count),
               swi_duration_words(&time, (double)count * (double)period_ns));
}

const char *swi_state_words(enum swi_state state)
{
    if (state == SWI_STATE_CPU)
        return "on a CPU";
    return state == SWI_STATE_RUNNABLE ? "waiting for a CPU" : swi_state_name(state);
}
