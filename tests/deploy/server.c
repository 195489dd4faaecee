/* A server whose one request is slow, and which then crashes. */
#include <poll.h>
#include <unistd.h>

__attribute__((noinline)) static void slow_request(void)
{
    usleep(1600000);
    __asm__ volatile("");
}

__attribute__((noinline)) static void bad_request(void)
{
    __builtin_trap();
}

int main(void)
{
    poll(NULL, 0, 100);
    slow_request();
    poll(NULL, 0, 500);
    bad_request();
}
