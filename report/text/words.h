/* Figures as people read them. The text returned lasts as long as the swi_words does.
 * Signal-safe. */
#ifndef SWI_REPORT_TEXT_WORDS_H
#define SWI_REPORT_TEXT_WORDS_H

#include "table/profile.h"

struct swi_words {
    char text[48];
};

/* "250 us", "12.5 ms", "3.20 s", "4 min 10 s", "2 h 05 min". */
const char *swi_duration_words(struct swi_words *words, double ns);

/* "94%", "0.4%"; never "0%" or "100%" unless it is just that. */
const char *swi_share_words(struct swi_words *words, uint64_t part, uint64_t whole);

/* "2024-02-29 13:05:09.250 UTC". localtime takes locks. */
const char *swi_date_words(struct swi_words *words, uint64_t realtime_ns);

/* "12 samples, 120 ms"; no time where period_ns is 0. */
const char *swi_amount_words(struct swi_words *words, uint64_t count, uint64_t period_ns);

/* "on a CPU", "waiting for a CPU", "blocked", "stopped". */
const char *swi_state_words(enum swi_state state);

static inline const char *swi_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

#endif
