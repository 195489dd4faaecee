/* Messages and option parsing for the subcommands. */
#include "tools/cli.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void say_line(const char *ending, const char *format, va_list args)
{
    char buffer[4096];
    struct swi_writer out = swi_writer_to_fd(STDERR_FILENO, buffer, sizeof buffer);
    swi_put_string(&out, "stackwatch: ");
    swi_vprint(&out, format, args);
    swi_print(&out, "%s\n", ending);
    swi_writer_flush(&out);
}

void swi_say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say_line("", format, args);
    va_end(args);
}

int swi_usage_error(const char *command, const char *format, ...)
{
    char hint[80];
    swi_format(hint, sizeof hint, " (see 'stackwatch %s%s--help')", command ? command : "",
               command ? " " : "");
    va_list args;
    va_start(args, format);
    say_line(hint, format, args);
    va_end(args);
    return SWI_EXIT_USAGE;
}

int swi_option_error(int option, char **argv)
{
    const char *word = argv[optind - 1];
    if (option == ':')
        return swi_usage_error(argv[0], "%s needs a value", word);
    if (optopt > ' ' && optopt <= '~' && !swi_starts_with(word, "--"))
        return swi_usage_error(argv[0], "unknown option '-%c'", optopt);
    return swi_usage_error(argv[0], "unknown option '%s'", word);
}

bool swi_option_number(const char *command, const char *option, const char *text, long least,
                       long most, long *value)
{
    char *end;
    errno = 0;
    *value = strtol(text, &end, 10);
    if (!errno && end != text && !*end && *value >= least && *value <= most)
        return true;
    swi_usage_error(command, "%s takes a whole number from %ld to %ld, not '%s'", option, least,
                    most, text);
    return false;
}

int swi_show(const char *text)
{
    if (fputs(text, stdout) < 0 || fflush(stdout))
        return swi_complain("standard output: %s", strerror(errno));
    return SWI_EXIT_OK;
}

bool swi_wants_colour(int fd)
{
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(fd) && !(refusal && *refusal) && !(terminal && strcmp(terminal, "dumb") == 0);
}
