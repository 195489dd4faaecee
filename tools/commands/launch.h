/* Starting a program with the preload library in it. Those that return int give an exit status,
 * having said why they failed. */
#ifndef SWI_TOOLS_COMMANDS_LAUNCH_H
#define SWI_TOOLS_COMMANDS_LAUNCH_H

#include "tools/cli.h"

/* Finds `name` as a shell would: 0, SWI_EXIT_NOT_FOUND or SWI_EXIT_CANNOT_RUN. */
int swi_find_program(const char *name, char path[PATH_MAX]);

/* Becomes the program. Returns only on failure. */
int swi_exec_program(const char *path, char **argv);

/* The preload library that was installed with this command. Returns 0 or a negative errno. */
int swi_find_preload(char path[PATH_MAX], struct swi_error *error);

/* Adds that library to LD_PRELOAD in this process's environment. */
int swi_set_up_preload(void);

/* Why the loader will not put our library into the program, or NULL if it will. `culprit` gets
 * the file that this is true of: for a script, its interpreter. */
const char *swi_preload_check(const char *path, char culprit[PATH_MAX]);

/* A foreign loader fails on our library. Past any other obstacle, children may still be entered. */
bool swi_preload_is_impossible(const char *obstacle);

#endif
