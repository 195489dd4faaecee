/* What the subcommands share: exit codes, messages, options and output files. */
#ifndef SWI_TOOLS_CLI_H
#define SWI_TOOLS_CLI_H

#include "base/error.h"
#include "base/writer.h"

#include <limits.h>

enum swi_exit {
    SWI_EXIT_OK = 0,
    SWI_EXIT_FAILURE = 1, /* bad input, or output that cannot be written */
    SWI_EXIT_USAGE = 2,
    SWI_EXIT_CANNOT_RUN = 126, /* these two as a shell gives them */
    SWI_EXIT_NOT_FOUND = 127,
};

/* One line on stderr, led by "stackwatch: ". The format is swi_print()'s, so %s is escaped. */
void swi_say(const char *format, ...) SWI_PRINTF(1, 2);
#define swi_warn(...) swi_say("warning: " __VA_ARGS__)

/* return swi_complain("%s: %s", path, error.text); */
#define swi_complain(...) (swi_say(__VA_ARGS__), SWI_EXIT_FAILURE)

/* The same, pointing to the help of `command` (NULL: the overview). Returns SWI_EXIT_USAGE. */
int swi_usage_error(const char *command, const char *format, ...) SWI_PRINTF(2, 3);

/* The usage error for getopt_long()'s '?' or ':'. Put ':' first in its option string (after any
 * '+'), so that it prints nothing itself. argv[0] is the subcommand. */
int swi_option_error(int option, char **argv);

/* Reads an option's decimal value. If it is none or out of range: a usage error, and false. */
bool swi_option_number(const char *command, const char *option, const char *text, long least,
                       long most, long *value);

/* Prints help on stdout. Returns the exit status. */
int swi_show(const char *text);

/* True on a terminal that is not dumb, unless NO_COLOR is set. */
bool swi_wants_colour(int fd);

/* A file that appears whole or not at all, with mode 0600; or stdout, a device or a pipe, written
 * in place. It must not move while open. */
struct swi_output {
    struct swi_writer writer;
    const char *name;         /* for messages */
    char path[PATH_MAX];      /* where the file will appear; "" if it is written in place */
    char temporary[PATH_MAX]; /* "" while the file has no name */
    char buffer[1 << 16];
};

/* NULL or "-" is stdout. Returns an exit status, having said why it failed. */
int swi_output_open(struct swi_output *output, const char *path);

/* Takes the exit status of the writing. With 0 it flushes and publishes; with any other it leaves
 * what was at the path before. Returns the final status, having said why it failed. */
int swi_output_close(struct swi_output *output, int status);

#endif
