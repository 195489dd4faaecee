/* stackwatch list: the events and system calls of this machine, one a line. */
#include "stackwatch/pmu.h"
#include "tools/cli.h"
#include "tools/commands/commands.h"

#include <getopt.h>
#include <string.h>

static const char help[] =
    "Usage: stackwatch list [core|uncore|trace|syscalls]\n\n"
    "Prints names, one a line. Without a kind, it prints the first three.\n\n"
    "Kinds:\n"
    "  core      the CPU's and the kernel's counters that you can open here\n"
    "  uncore    the counters of other units\n"
    "  trace     tracepoints; reading them needs privilege\n"
    "  syscalls  the system calls that 'stackwatch syscalls -e' takes\n"
    "\nExamples:\n"
    "  stackwatch list syscalls\n"
    "  stackwatch list trace | grep sched\n";

static int print_names(const char **names, unsigned count)
{
    static struct swi_output output;
    if (!names)
        return swi_complain("%s", Perror());
    if (swi_output_open(&output, NULL))
        return SWI_EXIT_FAILURE;
    for (unsigned i = 0; i < count; i++)
        swi_print(&output.writer, "%s\n", names[i]);
    return swi_output_close(&output, SWI_EXIT_OK);
}

static int print_events(enum PmuEventType type)
{
    unsigned count;
    if (type == ALL_EVENT && !PmuEventList(TRACE_EVENT, &count))
        swi_warn("tracepoints are left out: %s", Perror());
    const char **names = PmuEventList(type, &count);
    int status = print_names(names, count);
    PmuEventListFree();
    return status;
}

static int print_syscalls(void)
{
    unsigned count;
    const char **names = PmuSysCallFuncList(&count);
    int status = print_names(names, count);
    PmuSysCallFuncListFree();
    return status;
}

int swi_command_list(int argc, char **argv)
{
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    static const char *const kinds[] = {
        [CORE_EVENT] = "core", [UNCORE_EVENT] = "uncore", [TRACE_EVENT] = "trace"};
    int option = getopt_long(argc, argv, ":h", options, NULL);
    if (option != -1)
        return option == 'h' ? swi_show(help) : swi_option_error(option, argv);
    if (optind == argc)
        return print_events(ALL_EVENT);
    if (optind + 1 < argc)
        return swi_usage_error("list", "give one kind at most");
    if (strcmp(argv[optind], "syscalls") == 0)
        return print_syscalls();
    for (size_t type = 0; type < SWI_COUNT_OF(kinds); type++)
        if (strcmp(argv[optind], kinds[type]) == 0)
            return print_events((enum PmuEventType)type);
    return swi_usage_error("list", "the kind is core, uncore, trace or syscalls, not '%s'",
                           argv[optind]);
}
