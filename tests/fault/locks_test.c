/* Recognizing glibc's locks from a futex call, and finding cycles. */
#include "base/sys.h"
#include "fault/waits/locks.h"
#include "tests/unit.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <unistd.h>

enum { LOCK_PI2 = 13 };

static struct swi_lock_wait match(const void *word, uint64_t op, uint64_t value)
{
    const struct swi_proc_syscall call = {.number = SYS_futex,
                                          .args = {(uintptr_t)word, op, value}};
    return swi_match_lock(&call, &swi_own_memory);
}

/* A copy of a mutex that this thread holds, marked as a waiter would mark it. */
static pthread_mutex_t contended(int type, int robust, int protocol)
{
    pthread_mutex_t mutex;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutexattr_setrobust(&attributes, robust);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    assert_int_equal(pthread_mutex_init(&mutex, &attributes), 0);
    pthread_mutex_lock(&mutex);
    pthread_mutex_t image = mutex;
    pthread_mutex_unlock(&mutex);
    image.__data.__lock = robust || protocol ? image.__data.__lock | (int)FUTEX_WAITERS : 2;
    return image;
}

static void assert_mine(struct swi_lock_wait lock, enum swi_wait_kind kind, const void *address)
{
    assert_int_equal(lock.kind, kind);
    assert_int_equal(lock.owner, swi_gettid());
    assert_int_equal(lock.address, (uintptr_t)address);
}

TEST(mutexes_of_every_type_name_their_owner)
{
    for (int type = 0; type <= PTHREAD_MUTEX_ADAPTIVE_NP; type++) {
        pthread_mutex_t mutex = contended(type, 0, 0);
        assert_mine(match(&mutex, FUTEX_WAIT_PRIVATE, 2), SWI_WAIT_MUTEX, &mutex);
        mutex = contended(type, PTHREAD_MUTEX_ROBUST, 0);
        assert_mine(match(&mutex, FUTEX_WAIT, (uint32_t)mutex.__data.__lock), SWI_WAIT_MUTEX,
                    &mutex);
        mutex = contended(type, 0, PTHREAD_PRIO_INHERIT);
        assert_mine(match(&mutex, FUTEX_LOCK_PI_PRIVATE, 0), SWI_WAIT_MUTEX, &mutex);
        assert_mine(match(&mutex, LOCK_PI2 | FUTEX_PRIVATE_FLAG, 0), SWI_WAIT_MUTEX, &mutex);
    }
}

TEST(a_mutex_with_any_field_amiss_names_nobody)
{
    enum { WORD, COUNT, OWNER, USERS, KIND, LIST = 6 };
    static const uint32_t changes[][2] = {{WORD, 0},         {WORD, 3},   {COUNT, 1},  {OWNER, 0},
                                          {OWNER, 1U << 23}, {USERS, 0},  {KIND, 1},   {KIND, 16},
                                          {KIND, 32},        {KIND, 128}, {KIND, ~0U}, {LIST, 8}};
    for (size_t i = 0; i < SWI_COUNT_OF(changes); i++) {
        pthread_mutex_t mutex = contended(PTHREAD_MUTEX_NORMAL, 0, 0);
        memcpy((char *)&mutex + sizeof(uint32_t) * changes[i][0], &changes[i][1], sizeof(uint32_t));
        assert_int_equal(match(&mutex, FUTEX_WAIT_PRIVATE, 2).kind, SWI_WAIT_OTHER);
    }
}

TEST(a_call_that_does_not_fit_the_mutex_names_nobody)
{
    pthread_mutex_t mutex = contended(PTHREAD_MUTEX_NORMAL, 0, 0);
    assert_false(match(&mutex, FUTEX_WAIT_PRIVATE, 0).kind);
    assert_false(match(&mutex, FUTEX_WAIT_PRIVATE, 1).kind);
    assert_false(match(&mutex, FUTEX_WAIT, 2).kind);
    assert_false(match(&mutex, FUTEX_WAKE_PRIVATE, 2).kind);
    assert_false(match(&mutex, FUTEX_LOCK_PI_PRIVATE, 0).kind);
    assert_false(match(NULL, FUTEX_WAIT_PRIVATE, 2).kind);
    struct swi_proc_syscall call = {.number = SYS_read,
                                    .args = {(uintptr_t)&mutex, FUTEX_WAIT_PRIVATE, 2, 8}};
    assert_false(swi_match_lock(&call, &swi_own_memory).kind);
    call.number = SYS_futex;
    assert_true(swi_match_lock(&call, &swi_own_memory).timed);
}

TEST(an_rwlock_names_its_writer_and_counts_its_readers)
{
    pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    pthread_rwlock_wrlock(&lock);
    pthread_rwlock_t image = lock;
    pthread_rwlock_unlock(&lock);
    assert_mine(match(&image.__data.__wrphase_futex, FUTEX_WAIT_BITSET_PRIVATE, 3), SWI_WAIT_RWLOCK,
                &image);
    assert_mine(match(&image.__data.__writers_futex, FUTEX_WAIT_BITSET_PRIVATE, 3), SWI_WAIT_RWLOCK,
                &image);

    pthread_rwlock_rdlock(&lock);
    image = lock;
    pthread_rwlock_unlock(&lock);
    assert_false(match(&image.__data.__wrphase_futex, FUTEX_WAIT_BITSET_PRIVATE, 2).kind);
    image.__data.__readers |= 2; /* a writer has come */
    image.__data.__writers_futex = 1;
    struct swi_lock_wait wait = match(&image.__data.__wrphase_futex, FUTEX_WAIT_BITSET_PRIVATE, 2);
    assert_int_equal(wait.readers, 1);
    assert_int_equal(wait.owner, 0);
}

static bool may_wait(uint64_t op, uint64_t value)
{
    return swi_may_wait_for_lock(
        &(struct swi_proc_syscall){.number = SYS_futex, .args = {8, op, value}});
}

TEST(every_call_that_takes_a_lock_is_worth_matching)
{
    assert_true(may_wait(FUTEX_WAIT_PRIVATE, 2));
    assert_true(may_wait(FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 2));
    assert_true(may_wait(FUTEX_LOCK_PI_PRIVATE, 0));
    assert_true(may_wait(LOCK_PI2 | FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME, 0));
    assert_false(may_wait(FUTEX_WAIT_BITSET_PRIVATE, 0));
    assert_false(may_wait(FUTEX_WAKE_PRIVATE, 1));
}

struct join {
    pthread_t joined;
    struct swi_lock_wait seen;
    int joined_tid;
};

/* Watches the main thread until that joins this one. */
static void *watch_main_thread(void *argument)
{
    struct join *join = argument;
    join->joined_tid = swi_gettid();
    for (int tries = 0; tries < 10000 && join->seen.kind != SWI_WAIT_JOIN; tries++) {
        char text[256];
        struct swi_proc_syscall call;
        long size = swi_read_file(AT_FDCWD, "/proc/self/syscall", text, sizeof text);
        if (size > 0 && swi_proc_parse_syscall(swi_cursor(text, (size_t)size), &call) &&
            !call.running)
            join->seen = swi_match_lock(&call, &swi_own_memory);
        usleep(1000);
    }
    return NULL;
}

TEST(a_join_in_this_libc_names_the_joined_thread)
{
    struct join join = {0};
    assert_int_equal(pthread_create(&join.joined, NULL, watch_main_thread, &join), 0);
    assert_int_equal(pthread_join(join.joined, NULL), 0);
    assert_int_equal(join.seen.kind, SWI_WAIT_JOIN);
    assert_int_equal(join.seen.owner, join.joined_tid);
}

TEST(a_join_on_the_state_names_the_thread_only_if_every_field_fits)
{
    enum {
        TID = 32,
        ROBUST_OFFSET = TID + 3,
        KEYS = TID + 8,
        KEYS_ADDRESS = TID + 72,
        STATE = TID + 107
    };
    uint64_t words[STATE + 8] = {[TID] = 4242, [ROBUST_OFFSET] = (uint64_t)-32, [STATE] = 2};
    words[KEYS_ADDRESS] = (uintptr_t)&words[KEYS];
    struct swi_lock_wait wait = match(&words[STATE], FUTEX_WAIT_BITSET, 2);
    assert_int_equal(wait.kind, SWI_WAIT_JOIN);
    assert_int_equal(wait.owner, 4242);
    assert_false(match(&words[STATE], FUTEX_WAIT_BITSET_PRIVATE, 2).kind);
    assert_false(match(&words[STATE], FUTEX_WAIT_BITSET, 3).kind);
    static const size_t fields[] = {TID, ROBUST_OFFSET, KEYS_ADDRESS, STATE};
    for (size_t i = 0; i < SWI_COUNT_OF(fields); i++) {
        uint64_t right = words[fields[i]];
        words[fields[i]] = 0;
        assert_false(match(&words[STATE], FUTEX_WAIT_BITSET, 2).kind);
        words[fields[i]] = right;
    }
}

TEST(counters_and_pointers_name_nobody)
{
    uint64_t seed = 3;
    for (int i = 0; i < 5000; i++) {
        uint64_t words[12];
        for (size_t j = 0; j < SWI_COUNT_OF(words); j++)
            words[j] = test_random(&seed) & 1 ? test_random(&seed) % 4 : (uintptr_t)&words[j];
        words[4] = 2;
        assert_int_equal(match(&words[4], FUTEX_WAIT_PRIVATE, 2).owner, 0);
    }
}

enum { THREADS = 40 };

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mutexes_of_every_type_name_their_owner),
        cmocka_unit_test(a_mutex_with_any_field_amiss_names_nobody),
        cmocka_unit_test(a_call_that_does_not_fit_the_mutex_names_nobody),
        cmocka_unit_test(an_rwlock_names_its_writer_and_counts_its_readers),
        cmocka_unit_test(every_call_that_takes_a_lock_is_worth_matching),
        cmocka_unit_test(a_join_in_this_libc_names_the_joined_thread),
        cmocka_unit_test(a_join_on_the_state_names_the_thread_only_if_every_field_fits),
        cmocka_unit_test(counters_and_pointers_name_nobody),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
