/* What we give a thread of the program and take back when it ends. */
#include "runtime/thread_exit.h"

#include "monitor/crash/signal_stack.h"

#include <errno.h>
#include <pthread.h>

static struct {
    pthread_once_t once;
    pthread_key_t signal_stack;
    int error;
} keys = {.once = PTHREAD_ONCE_INIT};

static void create_keys(void)
{
    keys.error = -pthread_key_create(&keys.signal_stack, swi_signal_stack_destroy);
}

int swi_thread_protect(void)
{
    int saved_errno = errno;
    pthread_once(&keys.once, create_keys);
    void *stack = NULL;
    int result = keys.error;
    /* A thread that has had one, and has turned it off, has its reasons. */
    if (result == 0 && !pthread_getspecific(keys.signal_stack))
        result = swi_signal_stack_create(&stack);
    if (stack && (result = -pthread_setspecific(keys.signal_stack, stack)) < 0)
        swi_signal_stack_destroy(stack);
    errno = saved_errno;
    return result;
}
