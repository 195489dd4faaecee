/* Remembers where this process's latest libraries were loaded. The list of modules cannot: it
 * learns of a library only from a sample in it, and a reading of the maps costs far more. */
#include "fault/crash/library_history.h"

#include "base/lock.h"
#include "fault/crash/message.h"
#include "symbolize/elf.h"

#include <link.h>
#include <string.h>
#include <sys/auxv.h>

#define PATIENCE (100 * SWI_MS)
#define POLL_INTERVAL (50 * SWI_MS)

enum { KEPT = 128, LATEST = KEPT / 2, NODES_MAX = 1 << 16 };

/* The public start of the loader's struct link_map, with its name. */
struct node {
    struct links {
        uint64_t bias;
        uint64_t name;
        uint64_t dynamic;
        uint64_t next;
        uint64_t previous;
    } links;
    char path[SWI_LIBRARY_PATH_BYTES];
};

static struct {
    struct swi_lock lock;
    uint64_t debug; /* the loader's struct r_debug */
    uint64_t last_address;
    struct node last;      /* the list's, at the latest update */
    uint64_t next_poll_ns; /* the polling thread's */
    size_t added;
    struct library {
        uint64_t start;
        uint64_t end;
        char path[SWI_LIBRARY_PATH_BYTES];
    } ring[KEPT];
} history;

/* The loader puts it in the program's DT_DEBUG. A static program has none. */
static uint64_t find_debug(void)
{
    const ElfW(Phdr) *segments = (const void *)getauxval(AT_PHDR);
    uint64_t bias = 0;
    uint64_t dynamic = 0;
    for (size_t i = 0; segments && i < getauxval(AT_PHNUM); i++) {
        bias = segments[i].p_type == PT_PHDR ? (uintptr_t)segments - segments[i].p_vaddr : bias;
        dynamic = segments[i].p_type == PT_DYNAMIC ? segments[i].p_vaddr : dynamic;
    }
    ElfW(Dyn) entries[64];
    size_t size = dynamic ? swi_read_own_memory(bias + dynamic, entries, sizeof entries) : 0;
    for (size_t i = 0; i < size / sizeof *entries && entries[i].d_tag != DT_NULL; i++)
        if (entries[i].d_tag == DT_DEBUG)
            return entries[i].d_un.d_ptr;
    return 0;
}

static bool read_node(uint64_t address, struct node *node)
{
    enum { ROOM = SWI_LIBRARY_PATH_BYTES - 1 };
    uint64_t length = 0;
    *node = (struct node){0};
    if (!swi_memory_read(&swi_own_memory, address, &node->links, sizeof node->links))
        return false;
    swi_read_own_memory(node->links.name, node->path, ROOM);
    if (strlen(node->path) == ROOM &&
        swi_measure_string(&swi_own_memory, node->links.name, &length) && length > ROOM) {
        swi_read_own_memory(node->links.name + length - ROOM, node->path, ROOM);
        memset(node->path, '.', strlen("..."));
    }
    return true;
}

/* The loader only ever appends, so a list with the same last node has nothing new. */
static bool is_unchanged(void)
{
    struct node node;
    const uint64_t next_of_previous = history.last.links.previous + offsetof(struct links, next);
    return history.last_address && read_node(history.last_address, &node) &&
           memcmp(&node.links, &history.last.links, sizeof node.links) == 0 &&
           strcmp(node.path, history.last.path) == 0 &&
           swi_read_word(&swi_own_memory, next_of_previous) == history.last_address;
}

static const struct library *latest_at(uint64_t address)
{
    for (size_t age = 1; age <= SWI_MIN(history.added, (size_t)KEPT); age++) {
        const struct library *library = &history.ring[(history.added - age) % KEPT];
        if (address >= library->start && address < library->end)
            return library;
    }
    return NULL;
}

/* A library's first address is 0, so its ELF header lies at its bias. The node may be freed while
 * it is read; the header must then agree with it. */
static void add(const struct node *node)
{
    const struct library *known = latest_at(node->links.dynamic);
    struct swi_elf elf;
    if ((known && known->start == node->links.bias && strcmp(known->path, node->path) == 0) ||
        !*node->path || !swi_is_plain_text(node->path) ||
        swi_elf_init_loaded(&elf, swi_own_memory, node->links.bias) < 0)
        return;
    const struct swi_elf_segment *dynamic = swi_elf_segment(&elf, PT_DYNAMIC);
    if (!dynamic || elf.bias + dynamic->address != node->links.dynamic)
        return;
    struct library *library = &history.ring[history.added++ % KEPT];
    *library = (struct library){.start = node->links.bias};
    memcpy(library->path, node->path, sizeof library->path);
    for (const struct swi_elf_segment *part = elf.segments; part < elf.segments + elf.segment_count;
         part++)
        if (part->type == PT_LOAD)
            library->end = SWI_MAX(library->end, elf.bias + part->address + part->memory_size);
}

static void add_latest(void)
{
    uint64_t latest[LATEST];
    size_t count = 0;
    uint64_t address =
        swi_read_word(&swi_own_memory, history.debug + offsetof(struct r_debug, r_map));
    for (; address && count < NODES_MAX; count++) {
        latest[count % LATEST] = address;
        address = swi_read_word(&swi_own_memory, address + offsetof(struct links, next));
    }
    for (size_t i = swi_sub_saturating(count, LATEST); i < count; i++)
        if (read_node(latest[i % LATEST], &history.last))
            add(&history.last);
    history.last_address = count && !history.last.links.next ? latest[(count - 1) % LATEST] : 0;
}

void swi_library_history_update(void)
{
    const uint64_t none = 1;
    if (!swi_lock_until(&history.lock, swi_now() + PATIENCE))
        return;
    if (!history.debug)
        history.debug = find_debug() ?: none;
    if (history.debug != none && !is_unchanged())
        add_latest();
    swi_unlock(&history.lock);
}

void swi_library_history_poll(uint64_t now_ns)
{
    if (now_ns < history.next_poll_ns)
        return;
    history.next_poll_ns = now_ns + POLL_INTERVAL;
    swi_library_history_update();
}

bool swi_find_unloaded_library(uint64_t address, char path[SWI_LIBRARY_PATH_BYTES])
{
    char magic[SELFMAG];
    if (!swi_lock_until(&history.lock, swi_now() + PATIENCE))
        return false;
    const struct library *library = latest_at(address);
    bool is_gone = library && (!swi_memory_read(&swi_own_memory, library->start, magic, SELFMAG) ||
                               memcmp(magic, ELFMAG, SELFMAG) != 0);
    if (is_gone) {
        memcpy(path, library->path, SWI_LIBRARY_PATH_BYTES);
        path[SWI_LIBRARY_PATH_BYTES - 1] = '\0';
    }
    swi_unlock(&history.lock);
    return is_gone;
}

void swi_library_history_reset_after_fork(void)
{
    history.lock = (struct swi_lock){0};
}
