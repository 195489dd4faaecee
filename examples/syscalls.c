/* Traces its own system calls, and prints the slowest with its stack. Needs root or CAP_PERFMON. */
#include <stackwatch/pmu.h>

#include <stdio.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) static int wait_for_reply(void)
{
    const struct timespec pause = {.tv_nsec = 20 * 1000 * 1000};
    return nanosleep(&pause, NULL) ? 1 : 0;
}

static void print_call(const struct PmuTraceData *call)
{
    printf("%s took %.3f ms in thread %d (%s) and returned %lld\n", call->funcs, call->elapsedTime,
           call->tid, call->comm, (long long)call->returnValue);
    for (const struct Stack *frame = call->stack; frame; frame = frame->next) {
        const struct Symbol *symbol = frame->symbol;
        if (symbol->lineNum)
            printf("  %s at %s:%u\n", symbol->symbolName, symbol->fileName, symbol->lineNum);
        else
            printf("  %s in %s\n", symbol->symbolName, symbol->module);
    }
}

int main(void)
{
    int self = getpid();
    struct PmuTraceAttr attr = {
        .pidList = &self, .numPid = 1, .callStack = 1, .symbolMode = RESOLVE_ELF_DWARF};
    int pd = PmuTraceOpen(TRACE_SYS_CALL, &attr);
    if (pd == -1) {
        fprintf(stderr, "cannot trace: %s\n", Perror());
        return 1;
    }

    PmuTraceEnable(pd);
    int failures = (access("/no/such/file", R_OK) != 0) + wait_for_reply();
    PmuTraceDisable(pd);

    struct PmuTraceData *calls;
    int count = PmuTraceRead(pd, &calls);
    int slowest = 0;
    for (int i = 1; i < count; i++)
        if (calls[i].elapsedTime > calls[slowest].elapsedTime)
            slowest = i;
    printf("%d calls, of which %d failed\n", count, failures);
    if (count > 0)
        print_call(&calls[slowest]);
    PmuTraceClose(pd);
    return count > 0 ? 0 : 1;
}
