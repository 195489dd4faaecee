/* The subcommands of the stackwatch command. */
#ifndef SWI_TOOLS_COMMANDS_COMMANDS_H
#define SWI_TOOLS_COMMANDS_COMMANDS_H

/* Each gets its own name as argv[0], answers --help, and returns the exit status. */
int swi_command_run(int argc, char **argv);
int swi_command_report(int argc, char **argv);
int swi_command_inspect(int argc, char **argv);
int swi_command_dump(int argc, char **argv);
int swi_command_group(int argc, char **argv);
int swi_command_syscalls(int argc, char **argv);
int swi_command_list(int argc, char **argv);
int swi_command_doctor(int argc, char **argv);

#endif
