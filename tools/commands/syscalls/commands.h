/* The subcommands about system calls. Each is called as those of tools/commands/commands.h are. */
#ifndef SWI_TOOLS_COMMANDS_SYSCALLS_COMMANDS_H
#define SWI_TOOLS_COMMANDS_SYSCALLS_COMMANDS_H

int swi_command_syscalls(int argc, char **argv);
int swi_command_list(int argc, char **argv);

#endif
