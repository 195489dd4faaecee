/* Keeps the modules of a live process up to date, and answers which one holds a pc. */
#include "symbolize/modules.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/sys.h"
#include "process/seccomp_probe.h"
#include "symbolize/layout.h"
#include "symbolize/rescan.h"

#include <sys/auxv.h>
#include <sys/uio.h>
#include <unistd.h>

enum { FINGERPRINTS_A_READ = 32, PEEK_COST_NS = 1500, NEAR_BYTES = 1 << 30, LOWEST_PC = 64 << 10 };

/* A range that changes hands in two batches running may also do so and change back within one,
 * unseen. It stays in dispute until it has been left alone for this many. */
enum { CHURN_BATCHES = 8 };

struct swi_modules {
    struct swi_process process;
    int kept_fd;
    char maps[SWI_PROC_PATH_BYTES];
    struct swi_code_view view;
    struct swi_layout layout;
    struct swi_layout previous;
    struct swi_rescan_budget budget;
    SWI_VEC(uint32_t) watched;
    uint64_t batch;
    uint64_t next_verdict; /* the first end of a dispute that find() has shown, or 0 */
    bool changed;          /* for a pc that find() has found, since the batch began */
    struct swi_script_names script_names;
    struct swi_layout_reader reader;
};

static struct swi_module_record *record_of(const struct swi_modules *modules, uint32_t id)
{
    return swi_records_get(&modules->reader.records, id);
}

/* Samples from before the change come in this batch and, unless it is just beginning, the next. */
static uint64_t end_of_dispute(const struct swi_modules *modules, bool at_batch_start)
{
    return modules->batch ? modules->batch + (at_batch_start ? 1 : 2) : 0;
}

static void unload(struct swi_modules *modules, struct swi_module_record *record)
{
    modules->changed |= record->watched;
    record->image.module.loaded = false;
    record->watched = false;
}

/* Marks the ranges that have changed hands. Returns whether any range of code is new. */
static bool compare_ranges(struct swi_modules *modules, uint64_t dispute_end)
{
    const swi_ranges *before = &modules->previous.code;
    bool any_new = false;
    for (size_t i = 0; i < modules->layout.code.count; i++) {
        struct swi_range *range = &modules->layout.code.at[i];
        bool known = false;
        for (size_t j = swi_ranges_search(before, range->start);
             j < before->count && before->at[j].start < range->end; j++) {
            const struct swi_range *old = &before->at[j];
            const struct swi_module_record *owner = record_of(modules, old->module);
            bool same = old->module == range->module && (!owner || owner->image.module.loaded);
            bool churns = modules->batch && old->disputed_until >= modules->batch;
            modules->changed |= !same && (!owner || owner->watched);
            known |= same && old->start <= range->start && old->end >= range->end;
            uint64_t until =
                same ? old->disputed_until : dispute_end + (churns ? CHURN_BATCHES : 0);
            range->disputed_until = SWI_MAX(range->disputed_until, until);
        }
        any_new |= !known;
    }
    return any_new;
}

static void update_records(struct swi_modules *modules)
{
    const struct swi_layout_reader *reader = &modules->reader;
    for (size_t i = 0; i < reader->records.all.count; i++) {
        struct swi_module_record *record = &reader->records.all.at[i];
        /* Anonymous code comes and goes all the time, and has no rules to forget. */
        if (record->seen == reader->scan || record->image.module.code.module == reader->jit)
            record->image.module.loaded = true;
        else
            unload(modules, record);
    }
}

static int read_maps(struct swi_modules *modules)
{
    bool kept = modules->kept_fd >= 0;
    int fd = kept ? modules->kept_fd : swi_open(AT_FDCWD, modules->maps, O_RDONLY);
    if (fd < 0)
        return fd;
    if (kept)
        swi_sys(SYS_lseek, fd, 0, SEEK_SET);
    struct swi_layout next = modules->previous;
    int result = swi_layout_read(&modules->reader, fd, &modules->layout, &next);
    if (!kept)
        swi_close(&fd);
    modules->previous = result < 0 ? next : modules->layout;
    if (result == 0)
        modules->layout = next;
    return result;
}

static uint64_t cpu_time(void)
{
    uint64_t ns = 0;
    return swi_clock_read(CLOCK_THREAD_CPUTIME_ID, &ns) ? ns : swi_now();
}

static int scan(struct swi_modules *modules, bool at_batch_start, uint64_t now_ns)
{
    uint64_t began = cpu_time();
    int result = read_maps(modules);
    bool any_new = result == 0 && compare_ranges(modules, end_of_dispute(modules, at_batch_start));
    if (result == 0)
        update_records(modules);
    swi_rescan_done(&modules->budget, swi_sub_saturating(cpu_time(), began), any_new, now_ns);
    return result;
}

int swi_modules_scan(struct swi_modules *modules)
{
    return scan(modules, false, swi_now());
}

/* A new library lies next to other mappings, where nothing could be read at the last scan. */
static bool could_be_new(const struct swi_modules *modules, uint64_t pc)
{
    const swi_ranges *data = &modules->layout.data;
    size_t i = swi_ranges_search(data, swi_sub_saturating(pc, NEAR_BYTES));
    bool is_near = i < data->count && swi_sub_saturating(data->at[i].start, pc) < NEAR_BYTES;
    return !data->count || (is_near && !swi_ranges_find(data, pc));
}

static bool worth_a_scan(struct swi_modules *modules, uint64_t pc, uint64_t now_ns)
{
    struct swi_rescan_budget *budget = &modules->budget;
    if (swi_rescan_allowed(budget, SWI_RESCAN_DOUBT, now_ns))
        return true;
    if (!swi_rescan_allowed(budget, SWI_RESCAN_EVIDENCE, now_ns) || !could_be_new(modules, pc))
        return false;
    uint8_t byte;
    swi_rescan_charge(budget, PEEK_COST_NS, now_ns);
    return swi_memory_read(&modules->view.memory, pc, &byte, 1);
}

/* The program, its loader, libc, the vDSO and we ourselves stay. Most stacks hold nothing else,
 * and then a batch needs no system call. */
static bool is_permanent(const struct swi_modules *modules, const struct swi_image *image)
{
    const struct swi_loaded_module *module = &image->module;
    const uint64_t anchors[] = {getauxval(AT_ENTRY), getauxval(AT_SYSINFO_EHDR),
                                (uintptr_t)getauxval, (uintptr_t)is_permanent};
    bool anchored = module->bias && module->bias == getauxval(AT_BASE);
    for (size_t i = 0; i < SWI_COUNT_OF(anchors); i++)
        anchored |= anchors[i] >= module->code.start && anchors[i] < module->code.end;
    return anchored && image->whole && !modules->process.pid;
}

/* Whether the range's module is still there. From now on each batch checks that. */
static bool watch(struct swi_modules *modules, const struct swi_range *range)
{
    struct swi_module_record *record = record_of(modules, range->module);
    if (!record || record->watched)
        return true;
    if (record->image.module.loaded && !swi_image_in_place(&modules->view.memory, &record->image))
        unload(modules, record);
    if (!record->image.module.loaded)
        return false;
    bool listed = is_permanent(modules, &record->image);
    for (size_t i = 0; i < modules->watched.count; i++)
        listed |= modules->watched.at[i] == range->module;
    record->watched = listed || swi_vec_add(&modules->watched, range->module);
    return true;
}

static struct swi_code_region region_of(struct swi_modules *modules, const struct swi_range *range)
{
    struct swi_code_region region = {0};
    const struct swi_module_record *record = record_of(modules, range->module);
    if (range->disputed_until > modules->batch) {
        if (!modules->next_verdict || range->disputed_until < modules->next_verdict)
            modules->next_verdict = range->disputed_until;
    } else if (record && record->image.module.loaded) {
        region = record->image.module.code;
    } else if (record) {
        /* It is gone, and the budget has put off the scan that will tell what is here now. */
        modules->changed = true;
    }
    region.start = range->start;
    region.end = range->end;
    return region;
}

static bool find(void *context, uint64_t pc, struct swi_code_region *region)
{
    struct swi_modules *modules = context;
    const struct swi_range *range = swi_ranges_find(&modules->layout.code, pc);
    if (range ? !watch(modules, range) : pc >= LOWEST_PC) {
        uint64_t now_ns = swi_now();
        if (range ? swi_rescan_allowed(&modules->budget, SWI_RESCAN_EVIDENCE, now_ns)
                  : worth_a_scan(modules, pc, now_ns)) {
            scan(modules, false, now_ns);
            range = swi_ranges_find(&modules->layout.code, pc);
            if (range)
                watch(modules, range);
        }
    }
    if (range)
        *region = region_of(modules, range);
    return range != NULL;
}

/* One system call for them all. False also where that call is not to be had. */
static bool all_in_place(const struct swi_modules *modules, const uint32_t *ids, size_t count)
{
    uint8_t expected[FINGERPRINTS_A_READ * SWI_FINGERPRINT_BYTES];
    uint8_t found[sizeof expected];
    struct iovec from[FINGERPRINTS_A_READ];
    struct iovec to = {found, 0};
    for (size_t i = 0; i < count; i++) {
        const struct swi_fingerprint *print = &record_of(modules, ids[i])->image.fingerprint;
        from[i] = (struct iovec){(void *)print->address, print->size};
        memcpy(expected + to.iov_len, print->bytes, print->size);
        to.iov_len += print->size;
    }
    memset(found, 0, to.iov_len);
    return swi_call_is_safe(SWI_CALL_PROCESS_VM_READV) &&
           swi_sys(SYS_process_vm_readv, modules->process.pid ? modules->process.tid : swi_gettid(),
                   &to, 1, from, count) == (long)to.iov_len &&
           memcmp(found, expected, to.iov_len) == 0;
}

static void prune_watched(struct swi_modules *modules)
{
    size_t kept = 0;
    for (size_t i = 0; i < modules->watched.count; i++) {
        const struct swi_module_record *record = record_of(modules, modules->watched.at[i]);
        if (record && record->watched)
            modules->watched.at[kept++] = modules->watched.at[i];
    }
    modules->watched.count = kept;
}

/* Returns whether any module that find() has handed out is gone. */
static bool unload_missing(struct swi_modules *modules)
{
    bool any = false;
    prune_watched(modules);
    for (size_t first = 0; first < modules->watched.count; first += FINGERPRINTS_A_READ) {
        const uint32_t *ids = &modules->watched.at[first];
        size_t count = SWI_MIN(modules->watched.count - first, (size_t)FINGERPRINTS_A_READ);
        if (all_in_place(modules, ids, count))
            continue;
        for (size_t i = 0; i < count; i++) {
            struct swi_module_record *record = record_of(modules, ids[i]);
            if (!swi_image_in_place(&modules->view.memory, &record->image)) {
                unload(modules, record);
                any = true;
            }
        }
    }
    return any;
}

/* Whether find() has handed out code whose change no fingerprint would surely show. */
static bool any_in_doubt(const struct swi_modules *modules)
{
    for (size_t i = 0; i < modules->watched.count; i++) {
        const struct swi_image *image = &record_of(modules, modules->watched.at[i])->image;
        if (!image->whole || !*image->module.build_id)
            return true;
    }
    return false;
}

bool swi_modules_begin_batch(struct swi_modules *modules, uint64_t now_ns)
{
    modules->batch++;
    bool missing = unload_missing(modules);
    if ((missing || any_in_doubt(modules)) &&
        swi_rescan_allowed(&modules->budget, missing ? SWI_RESCAN_EVIDENCE : SWI_RESCAN_DOUBT,
                           now_ns))
        scan(modules, true, now_ns);
    bool verdict = modules->next_verdict && modules->next_verdict <= modules->batch;
    bool changed = modules->changed || verdict;
    modules->next_verdict = changed ? 0 : modules->next_verdict;
    modules->changed = false;
    return changed;
}

int swi_modules_create(int pid, struct swi_modules **out, struct swi_error *error)
{
    *out = NULL;
    if (pid < 0)
        return swi_fail(error, -EINVAL, "%d is not a process id", pid);
    struct swi_modules *modules = swi_map(sizeof *modules, "stackwatch modules");
    if (!modules)
        return swi_fail(error, -ENOMEM, "no memory for the list of modules");
    modules->process = swi_process_of(pid);
    swi_process_path(&modules->process, "maps", modules->maps);
    swi_process_path(&modules->process, "exe", modules->reader.exe);
    modules->kept_fd = -1;
    modules->reader.memory = modules->process.memory;
    modules->view = (struct swi_code_view){find, modules, modules->reader.memory};
    *out = modules;
    return 0;
}

void swi_modules_destroy(struct swi_modules *modules)
{
    if (!modules)
        return;
    swi_close(&modules->kept_fd);
    swi_vec_deinit(&modules->layout.code);
    swi_vec_deinit(&modules->layout.data);
    swi_vec_deinit(&modules->previous.code);
    swi_vec_deinit(&modules->previous.data);
    swi_vec_deinit(&modules->watched);
    swi_script_names_deinit(&modules->script_names);
    swi_records_deinit(&modules->reader.records);
    swi_unmap(modules, sizeof *modules);
}

void swi_modules_keep_open(struct swi_modules *modules)
{
    if (modules->kept_fd < 0)
        modules->kept_fd = swi_open(AT_FDCWD, modules->maps, O_RDONLY);
}

const struct swi_code_view *swi_modules_view(struct swi_modules *modules)
{
    return &modules->view;
}

const struct swi_loaded_module *swi_modules_get(const struct swi_modules *modules, uint32_t id)
{
    const struct swi_module_record *record = record_of(modules, id);
    return record ? &record->image.module : NULL;
}

const struct swi_loaded_module *swi_modules_next(const struct swi_modules *modules, size_t *at)
{
    const struct swi_module_records *records = &modules->reader.records;
    return *at < records->all.count ? &records->all.at[(*at)++].image.module : NULL;
}

struct swi_script_names *swi_modules_script_names(const struct swi_modules *modules)
{
    return (struct swi_script_names *)&modules->script_names;
}
