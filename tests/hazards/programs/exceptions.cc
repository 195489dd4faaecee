// Unwinds by exception, pthread_exit and cancellation, and prints what was destroyed and caught.
#include "tests/sampler/fixtures/work.h"

#include <atomic>
#include <pthread.h>
#include <stdexcept>
#include <unistd.h>

#ifdef LINKED
#include <stackwatch/stackwatch.h>
#endif

static std::atomic<int> destroyed;

struct Witness {
    ~Witness()
    {
        destroyed++;
    }
};

FRAME static void fail()
{
    const Witness witness;
    burn(MS / 50);
    throw std::runtime_error("expected");
}

static void *leave(void *by_exit)
{
    const Witness witness;
    if (by_exit)
        pthread_exit(nullptr);
    pthread_cancel(pthread_self());
    pause();
    return nullptr;
}

int main()
{
#ifdef LINKED
    require(sw_monitor_start(nullptr) == 0, sw_last_error());
#endif
    int caught = 0;
    for (int i = 0; i < 2000; i++) {
        try {
            fail();
        } catch (const std::runtime_error &) {
            caught++;
        }
    }
    for (void *by_exit : {static_cast<void *>(&caught), static_cast<void *>(nullptr)}) {
        pthread_t thread;
        require(pthread_create(&thread, nullptr, leave, by_exit) == 0, "pthread_create");
        pthread_join(thread, nullptr);
    }
    printf("caught %d, destroyed %d\n", caught, destroyed.load());
}
