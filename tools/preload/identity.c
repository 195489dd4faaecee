/* Stands in for the calls that change user, group and root. libc makes the first two on every
 * thread, and aborts if they work on some only. Capabilities belong to a thread, so where the
 * program has changed its own, our threads are started anew to inherit them. */
#include "tools/preload/preload.h"

#include "base/sys.h"

#include <grp.h>
#include <linux/capability.h>
#include <stackwatch/stackwatch.h>
#include <unistd.h>

/* Those of our threads: the low halves of the permitted and effective sets. */
static uint64_t inherited;

static uint64_t own_capabilities(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2] = {0};
    swi_sys(SYS_capget, &header, sets);
    return (uint64_t)sets[0].permitted << 32 | sets[0].effective;
}

void swi_preload_note_capabilities(void)
{
    if (!swi_preload_is_bare_child())
        __atomic_store_n(&inherited, own_capabilities(), __ATOMIC_RELAXED);
}

static void share_capabilities(void)
{
    if (own_capabilities() != __atomic_load_n(&inherited, __ATOMIC_RELAXED) && sw_suspend() == 1)
        sw_resume();
}

/* `new_user` is the effective user after the call, or 0 if the call does not set it. */
// NOLINTBEGIN(bugprone-macro-parentheses): `arguments` brings its own
#define IDENTITY_CALL(name, parameters, arguments, new_user)                                       \
    SWI_NEXT(name)                                                                                 \
    SWI_EXPORT int name parameters                                                                 \
    {                                                                                              \
        if (!swi_preload_is_running())                                                             \
            return next_##name() arguments;                                                        \
        swi_preload_catch_up();                                                                    \
        swi_preload_admit_user(new_user);                                                          \
        share_capabilities();                                                                      \
        int result = next_##name() arguments;                                                      \
        swi_preload_note_capabilities();                                                           \
        return result;                                                                             \
    }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved names
IDENTITY_CALL(setuid, (uid_t user), (user), user)
IDENTITY_CALL(seteuid, (uid_t user), (user), user)
IDENTITY_CALL(setreuid, (uid_t real, uid_t effective), (real, effective), effective)
IDENTITY_CALL(setresuid, (uid_t real, uid_t effective, uid_t saved),
              (real, effective, saved), effective)
IDENTITY_CALL(setgid, (gid_t group), (group), 0)
IDENTITY_CALL(setegid, (gid_t group), (group), 0)
IDENTITY_CALL(setregid, (gid_t real, gid_t effective), (real, effective), 0)
IDENTITY_CALL(setresgid, (gid_t real, gid_t effective, gid_t saved),
              (real, effective, saved), 0)
IDENTITY_CALL(setgroups, (size_t count, const gid_t *groups), (count, groups), 0)
IDENTITY_CALL(initgroups, (const char *user, gid_t group), (user, group), 0)
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
// clang-format on

SWI_NEXT(chroot)

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
SWI_EXPORT int chroot(const char *path)
{
    swi_preload_catch_up();
    return next_chroot()(path);
}
