/* Before a process of root's becomes another user, gives that user a place for its fault logs: a
 * directory of its own in the fault directory. It is found by its name, so it serves the process's
 * children and the programs that it runs too. */
#include "tools/preload/preload.h"

#include "monitor/log_file.h"
#include "process/signals.h"

#include <dirent.h>
#include <endian.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define ACL_NAME "system.posix_acl_access"

enum { USERS_MAX = 64, SEARCH = 1, ACL_VERSION = 2 };
enum { TAG_OWNER = 1, TAG_USER = 2, TAG_OWNING_GROUP = 4, TAG_MASK = 16, TAG_OTHERS = 32 };

/* As the kernel has it: little-endian, and sorted by tag and id. */
struct acl {
    uint32_t version;
    struct acl_entry {
        uint16_t tag;
        uint16_t rights;
        uint32_t id;
    } entries[USERS_MAX + 4];
};

static char fault_dir[SWI_LOG_DIR_BYTES];

void swi_preload_note_fault_dir(const char *path)
{
    if (path && path[0] == '/' && strlen(path) < sizeof fault_dir)
        memcpy(fault_dir, path, strlen(path) + 1);
}

/* Whether no entry of the directory gives any of these rights. */
static bool entries_deny(int dir_fd, mode_t rights)
{
    _Alignas(struct dirent) char buffer[1024] = {0};
    long size;
    while ((size = swi_sys(SYS_getdents64, dir_fd, buffer, sizeof buffer)) > 0) {
        for (long at = 0; at < size;) {
            const struct dirent *entry = (const void *)(buffer + at);
            struct stat info = {0};
            at += entry->d_reclen;
            if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
                continue;
            swi_sys(SYS_newfstatat, dir_fd, entry->d_name, &info, AT_SYMLINK_NOFOLLOW);
            if (info.st_mode & rights)
                return false;
        }
    }
    return size == 0;
}

static struct acl_entry acl_entry(uint16_t tag, unsigned rights, uint32_t id)
{
    return (struct acl_entry){htole16(tag), htole16(rights & 7), htole32(id)};
}

/* Returns how many entries there are, or a negative errno. */
static long read_acl(int dir_fd, mode_t mode, struct acl *acl)
{
    long size = swi_sys(SYS_fgetxattr, dir_fd, ACL_NAME, acl, sizeof *acl - sizeof *acl->entries);
    if (size != -ENODATA)
        return size < 0 ? size : size / (long)sizeof *acl->entries;
    *acl = (struct acl){htole32(ACL_VERSION),
                        {acl_entry(TAG_OWNER, mode >> 6, UINT32_MAX),
                         acl_entry(TAG_OWNING_GROUP, mode >> 3, UINT32_MAX),
                         acl_entry(TAG_MASK, mode >> 3, UINT32_MAX),
                         acl_entry(TAG_OTHERS, mode, UINT32_MAX)}};
    return 4;
}

/* Lets the user pass through the directory, but not list it or write to it. Where the file system
 * has no ACLs, everyone may pass. */
static void allow_search(int dir_fd, mode_t mode, uid_t user)
{
    struct acl acl = {0};
    long count = read_acl(dir_fd, mode, &acl);
    if (count == -EOPNOTSUPP)
        swi_sys(SYS_fchmod, dir_fd, mode | S_IXGRP | S_IXOTH);
    if (count < 4)
        return;
    struct acl_entry *end = acl.entries + count;
    struct acl_entry *place = acl.entries + 1;
    end[-2].rights |= htole16(SEARCH); /* the mask */
    while (le16toh(place->tag) == TAG_USER && le32toh(place->id) < user)
        place++;
    if (le16toh(place->tag) != TAG_USER || le32toh(place->id) != user) {
        memmove(place + 1, place, (size_t)(end++ - place) * sizeof *place);
        *place = acl_entry(TAG_USER, SEARCH, user);
    }
    swi_sys(SYS_fsetxattr, dir_fd, ACL_NAME, &acl, (char *)end - (char *)&acl, 0);
}

/* Another process may be doing the same, so an empty directory of root's is taken as just made. */
static void make_user_dir(int dir_fd, uid_t user)
{
    char name[SWI_LOG_NAME_BYTES];
    struct stat info = {0};
    (void)snprintf(name, sizeof name, SWI_LOG_USER_DIR, user);
    swi_sys(SYS_mkdirat, dir_fd, name, 0700);
    int fd = swi_open(dir_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (swi_sys(SYS_fstat, fd, &info) == 0 && info.st_uid == 0 && entries_deny(fd, S_IFMT) &&
        swi_sys(SYS_fchmod, fd, 0700) == 0)
        swi_sys(SYS_fchown, fd, user, -1);
    swi_close(&fd);
}

/* Only in a directory that none but root can change. A private one stays shut if it shields
 * something that the user could then open, as a home directory does. */
static void admit(uid_t user)
{
    struct stat info = {0};
    int fd = swi_open(AT_FDCWD, fault_dir, O_RDONLY | O_DIRECTORY);
    if (swi_sys(SYS_fstat, fd, &info) == 0 && info.st_uid == 0 &&
        !(info.st_mode & (S_IWGRP | S_IWOTH)) && info.st_nlink < USERS_MAX + 2) {
        bool is_private = !(info.st_mode & S_IXOTH);
        bool may_open = is_private && entries_deny(fd, S_IRWXG | S_IRWXO);
        if (may_open)
            allow_search(fd, info.st_mode & 07777, user);
        if (may_open || !is_private)
            make_user_dir(fd, user);
    }
    swi_close(&fd);
}

/* The child has no exit signal, and runs none of the program's handlers. */
static void admit_in_child(uid_t user)
{
    uint64_t mask = swi_mask_signals(SIG_SETMASK, UINT64_MAX);
    long child = swi_sys(SYS_clone, 0);
    if (child == 0) {
        swi_sys(SYS_prctl, PR_SET_DUMPABLE, 0);
        admit(user);
        swi_sys(SYS_exit_group, 0);
    }
    if (child > 0)
        swi_sys(SYS_wait4, child, 0, __WALL);
    swi_mask_signals(SIG_SETMASK, mask);
}

void swi_preload_admit_user(uid_t user)
{
    static uid_t latest; /* some servers change user for every request */
    if (!fault_dir[0] || user == 0 || user == (uid_t)-1 || swi_sys(SYS_geteuid) != 0 ||
        __atomic_exchange_n(&latest, user, __ATOMIC_RELAXED) == user)
        return;
    /* A seccomp filter may kill for these calls. */
    if (swi_sys(SYS_prctl, PR_GET_SECCOMP) > 0)
        admit_in_child(user);
    else
        admit(user);
}
