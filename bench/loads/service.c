/* A host with a crowd of threads, which runs until its input ends. It prints an empty line once
 * they have started. Usage: service KIND THREADS; crowd.h has the kinds. */
#include "bench/loads/crowd.h"
#include "bench/loads/load.h"

int main(int argc, char **argv)
{
    require(argc == 3, "usage: service KIND THREADS");
    start_crowd(argv[1], number(argv[2]));
    putchar('\n');
    (void)fflush(stdout);
    while (getchar() != EOF)
        continue;
    result("lesser_wait_percent", lesser_wait_percent());
    return 0;
}
