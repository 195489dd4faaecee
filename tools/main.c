/* The entry point of the stackwatch command. */
#include "tools/commands/commands.h"

int main(int argc, char **argv)
{
    return swi_command_main(argc, argv);
}
