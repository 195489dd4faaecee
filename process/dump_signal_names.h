/* The signals that can get a dump: those that end a process by default, and are sent from outside.
 * It is all inline because the preload library uses it too. Signal-safe. */
#ifndef SWI_PROCESS_DUMP_SIGNAL_NAMES_H
#define SWI_PROCESS_DUMP_SIGNAL_NAMES_H

#include "process/signals.h"

#include <string.h>

#define SWI_DUMP_SIGNAL_NAMES "HUP, INT, QUIT, TERM, USR1, USR2, ALRM and XCPU"

/* Without "SIG". NULL for any other signal. */
static inline const char *swi_dump_signal_name(int number)
{
    static const char *const names[] = {
        [SIGHUP] = "HUP",   [SIGINT] = "INT",   [SIGQUIT] = "QUIT", [SIGTERM] = "TERM",
        [SIGUSR1] = "USR1", [SIGUSR2] = "USR2", [SIGALRM] = "ALRM", [SIGXCPU] = "XCPU"};
    return (size_t)number < SWI_COUNT_OF(names) ? names[number] : NULL;
}

enum { SWI_DUMP_LABEL_BYTES = sizeof "dump on SIGTERM" };

static inline const char *swi_dump_signal_label(char label[SWI_DUMP_LABEL_BYTES], int number)
{
    stpcpy(stpcpy(label, "dump on SIG"), swi_dump_signal_name(number));
    return label;
}

/* Reads "TERM,SIGQUIT" as a mask. 0 if any name is not one of these. */
static inline uint64_t swi_parse_dump_signals(const char *list)
{
    uint64_t mask = 0;
    do {
        list += swi_starts_with(list, "SIG") ? 3 : 0;
        size_t length = strcspn(list, ",");
        int number = SIGXCPU;
        for (; number; number--) {
            const char *name = swi_dump_signal_name(number);
            if (name && strlen(name) == length && strncmp(name, list, length) == 0)
                break;
        }
        if (!number)
            return 0;
        mask |= swi_signal_bit(number);
        list += length;
    } while (*list++);
    return mask;
}

#endif
