/* Times the cheapest system call. Usage: getppid CALLS */
#include "bench/loads/load.h"

int main(int argc, char **argv)
{
    require(argc == 2, "usage: getppid CALLS");
    int calls = number(argv[1]);
    int64_t start = now_ns();
    for (int i = 0; i < calls; i++)
        getppid();
    result("call_ns", (double)(now_ns() - start) / calls);
    return 0;
}
