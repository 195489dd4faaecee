/* Tells from a program's file whether the loader will honour LD_PRELOAD for it. */
#include "tools/commands/launch.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

/* The kernel's limits: how much of a #! line it reads, and how many it follows. */
enum { HEAD_BYTES = 256, INTERPRETERS_MAX = 5 };

struct program {
    union {
        Elf64_Ehdr elf;
        char text[HEAD_BYTES + 1];
    } head;
    char loader[PATH_MAX]; /* "" if it names none */
    bool is_library;       /* it has a SONAME, as the loader itself does */
};

static bool has_soname(int fd, const Elf64_Phdr *dynamic)
{
    Elf64_Dyn entries[64];
    ssize_t size = pread(fd, entries, sizeof entries, (off_t)dynamic->p_offset);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *entries && entries[i].d_tag != DT_NULL; i++)
        if (entries[i].d_tag == DT_SONAME)
            return true;
    return false;
}

static void read_segments(int fd, struct program *program)
{
    const Elf64_Ehdr *elf = &program->head.elf;
    for (size_t i = 0; i < elf->e_phnum && !program->loader[0]; i++) {
        Elf64_Phdr segment;
        off_t offset = (off_t)(elf->e_phoff + i * sizeof segment);
        if (pread(fd, &segment, sizeof segment, offset) != sizeof segment)
            return;
        if (segment.p_type == PT_DYNAMIC)
            program->is_library = has_soname(fd, &segment);
        if (segment.p_type == PT_INTERP &&
            pread(fd, program->loader, SWI_MIN(segment.p_filesz, PATH_MAX - 1),
                  (off_t)segment.p_offset) < 0)
            return;
    }
}

static bool is_elf(const struct program *program)
{
    return memcmp(program->head.text, ELFMAG, SELFMAG) == 0;
}

/* What cannot be read stays zero. */
static void read_program(const char *path, struct program *program)
{
    memset(program, 0, sizeof *program);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return;
    if (read(fd, program->head.text, HEAD_BYTES) > 0 && is_elf(program) &&
        program->head.elf.e_ident[EI_CLASS] == ELFCLASS64)
        read_segments(fd, program);
    close(fd);
}

static const char *privilege_obstacle(const char *path)
{
    struct stat status;
    struct statvfs mount;
    if (stat(path, &status) || (statvfs(path, &mount) == 0 && mount.f_flag & ST_NOSUID))
        return NULL;
    bool may_change_ids = prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1;
    if (may_change_ids && status.st_mode & S_ISUID && status.st_uid != getuid())
        return "is setuid";
    if (may_change_ids && status.st_mode & S_ISGID && status.st_gid != getgid())
        return "is setgid";
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return "has file capabilities";
    return NULL;
}

static const char other_architecture[] = "is built for another architecture";
static const char other_libc[] = "is built for another C library";

bool swi_preload_is_impossible(const char *obstacle)
{
    return obstacle == other_architecture || obstacle == other_libc;
}

static const char *elf_obstacle(const struct program *program)
{
    struct program own;
    read_program("/proc/self/exe", &own);
    if (!is_elf(&own))
        return NULL;
    if (program->head.elf.e_machine != own.head.elf.e_machine ||
        program->head.elf.e_ident[EI_CLASS] != own.head.elf.e_ident[EI_CLASS])
        return other_architecture;
    if (!program->loader[0])
        return program->is_library ? NULL : "is statically linked";
    if (!strstr(program->loader, "ld-musl") != !strstr(own.loader, "ld-musl"))
        return other_libc;
    return NULL;
}

const char *swi_preload_check(const char *path, char culprit[PATH_MAX])
{
    (void)snprintf(culprit, PATH_MAX, "%s", path);
    for (int depth = 0; depth < INTERPRETERS_MAX; depth++) {
        struct program program;
        read_program(culprit, &program);
        if (!swi_starts_with(program.head.text, "#!")) {
            const char *obstacle = is_elf(&program) ? elf_obstacle(&program) : NULL;
            return obstacle ? obstacle : privilege_obstacle(culprit);
        }
        const char *name = program.head.text + 2 + strspn(program.head.text + 2, " \t");
        (void)snprintf(culprit, PATH_MAX, "%.*s", (int)strcspn(name, " \t\n"), name);
    }
    return NULL;
}
