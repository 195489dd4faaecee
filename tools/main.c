/* The stackwatch command: its table of subcommands, and the help that lists them. */
#include "tools/cli.h"
#include "tools/commands/commands.h"

#include <stdio.h>
#include <string.h>

static const struct command {
    const char *name;
    const char *summary;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"inspect", "say what any running process is stuck in, or busy with", swi_command_inspect},
    {"run", "record a program, and log its hangs and crashes", swi_command_run},
    {"report", "read captures, fault logs, frame maps and perf.data", swi_command_report},
    {"dump", "ask a running process for a fault log", swi_command_dump},
    {"group", "sort fault logs by their cause", swi_command_group},
    {"syscalls", "say which system calls take a program's time", swi_command_syscalls},
    {"list", "list the events and system calls of this machine", swi_command_list},
    {"doctor", "say what this host allows, and how to get more", swi_command_doctor},
};

static void print_overview(FILE *to)
{
    (void)fputs("Usage: stackwatch COMMAND [OPTION...]\n\n"
                "Explains where a program's threads spend their time, and why it hung or crashed.\n"
                "\nCommands:\n",
                to);
    for (size_t i = 0; i < SWI_COUNT_OF(commands); i++)
        (void)fprintf(to, "  %-10s%s\n", commands[i].name, commands[i].summary);
    (void)fputs("\nOptions:\n"
                "  -h, --help     show this help; each command has its own\n"
                "  -V, --version  show the version\n"
                "\nExamples:\n"
                "  stackwatch inspect 4711\n"
                "  stackwatch run -- xz -T2 -k big.tar\n"
                "  stackwatch report stackwatch.capture\n"
                "  stackwatch report stackwatch.capture --format html -o profile.html\n",
                to);
}

static int dispatch(int argc, char **argv)
{
    for (size_t i = 0; i < SWI_COUNT_OF(commands); i++)
        if (strcmp(argv[0], commands[i].name) == 0)
            return commands[i].run(argc, argv);
    return swi_usage_error(NULL, "unknown %s '%s'", argv[0][0] == '-' ? "option" : "command",
                           argv[0]);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return SWI_EXIT_USAGE;
    }
    const char *word = argv[1];
    if (strcmp(word, "help") == 0 && argc > 2)
        return dispatch(2, (char *[]){argv[2], "--help", NULL});
    if (strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
        print_overview(stdout);
        return swi_show("");
    }
    if (strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0)
        return swi_show("stackwatch " SWI_VERSION "\n");
    return dispatch(argc - 1, argv + 1);
}
