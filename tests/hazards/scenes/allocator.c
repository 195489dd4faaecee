/* A program that is always inside its allocator or the loader. */
#include "tests/hazards/scenes/scene.h"

#include <dlfcn.h>
#include <link.h>

static bool finished;

static int linger(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)module;
    (void)size;
    (void)unused;
    sampled_work();
    return 1;
}

SCENE(lingers_in_the_loader)
{
    dl_iterate_phdr(linger, NULL);
    for (uint64_t end = cpu_ns() + 60 * MS; cpu_ns() < end;) {
        void *library = dlopen("libm.so.6", RTLD_NOW);
        CHECK(library && dlclose(library) == 0);
    }
}

static void *allocate(void *unused)
{
    for (size_t size = 1; !__atomic_load_n(&finished, __ATOMIC_RELAXED); size += 4099) {
        void *volatile block = malloc(size % (1 << 20));
        free(block);
    }
    return unused;
}

/* Some allocators leave their locks held in a child, which is fine if it only execs or exits. */
SCENE(forks_while_allocating)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, allocate, NULL) == 0);
    for (int i = 0; i < 30; i++) {
        pid_t child = fork();
        if (child == 0) {
            sleep_ms(i % 10 ? 0 : 30);
            _exit(0);
        }
        reap(child);
    }
    __atomic_store_n(&finished, true, __ATOMIC_RELAXED);
    CHECK(pthread_join(thread, NULL) == 0);
    sampled_work();
}
