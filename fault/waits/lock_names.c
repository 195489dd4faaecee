/* Names locks from the symbol tables of their modules. */
#include "fault/waits/lock_names.h"

#include "base/writer.h"
#include "fault/analysis/shares.h"
#include "process/process.h"
#include "report/naming.h"

struct namer {
    struct swi_profile *profile;
    struct swi_symbolizer *symbolizer;
    bool is_live;
    const struct swi_thread_state *named[48];
    size_t count;
};

/* A global lock lies in the data of the module whose code comes last before it. */
static uint32_t name_lock(const struct namer *namer, int pid, uint64_t address)
{
    struct swi_profile *profile = namer->profile;
    const struct swi_module *nearest = NULL;
    for (size_t i = 1; i < profile->modules.count; i++) {
        const struct swi_module *module = &profile->modules.at[i];
        if (module->pid == pid && module->start <= address &&
            swi_profile_string(profile, module->path)[0] == '/' &&
            (!nearest || module->start > nearest->start))
            nearest = module;
    }
    if (!nearest || (!namer->is_live && !nearest->build_id))
        return 0;
    struct swi_symbols_module module = swi_symbols_module_of(profile, nearest);
    const struct swi_process process = swi_process_of(pid);
    module.memory = namer->is_live ? &process.memory : NULL;
    char name[200];
    char text[sizeof name + 24];
    uint64_t offset = 0;
    if (!swi_symbolize_data(namer->symbolizer, &module, address - module.bias, name, sizeof name,
                            &offset))
        return 0;
    return swi_profile_add_string(
        profile,
        offset ? swi_format(text, sizeof text, "%s+%lu", name, (unsigned long)offset) : name);
}

/* Each lock costs a pass over a symbol table, so it is named once, and only so many are. */
static void name_wait(struct namer *namer, struct swi_thread_state *thread)
{
    struct swi_wait *wait = &thread->wait;
    if (!wait->address || wait->name || wait->kind == SWI_WAIT_JOIN)
        return;
    size_t i = 0;
    while (i < namer->count &&
           (namer->named[i]->pid != thread->pid || namer->named[i]->wait.address != wait->address))
        i++;
    if (i < namer->count) {
        wait->name = namer->named[i]->wait.name;
    } else if (namer->count < SWI_COUNT_OF(namer->named)) {
        wait->name = name_lock(namer, thread->pid, wait->address);
        namer->named[namer->count++] = thread;
    }
}

/* The fault's own thread and the waits for held locks go before those of idle threads. */
static void name_locks(struct namer namer, const struct swi_fault_record *record)
{
    const struct swi_faults *faults = &namer.profile->faults;
    for (SWI_EACH_ROW(thread, &faults->threads, record->threads))
        if (thread->tid == record->tid)
            name_wait(&namer, thread);
    for (SWI_EACH_ROW(thread, &faults->threads, record->threads))
        if (thread->wait.holders.count)
            name_wait(&namer, thread);
    for (SWI_EACH_ROW(thread, &faults->threads, record->threads))
        name_wait(&namer, thread);
}

static void name_shares(const struct namer *namer, const struct swi_fault_record *record)
{
    size_t left = 4;
    for (SWI_EACH_ROW(share, &namer->profile->faults.shares, record->shares))
        if (left && share->object && swi_is_futex(namer->profile, share->syscall)) {
            share->name = share->name ? share->name : name_lock(namer, record->pid, share->object);
            left--;
        }
}

void swi_name_shares(struct swi_profile *profile, const struct swi_fault_record *record,
                     struct swi_symbolizer *symbolizer)
{
    name_shares(&(struct namer){profile, symbolizer, .is_live = true}, record);
}

void swi_name_locks(struct swi_profile *profile, const struct swi_fault_record *record,
                    struct swi_symbolizer *symbolizer)
{
    name_locks((struct namer){profile, symbolizer, .is_live = true}, record);
}

void swi_name_stored_locks(struct swi_profile *profile, struct swi_symbolizer *symbolizer)
{
    for (size_t i = 0; i < profile->faults.records.count; i++) {
        const struct swi_fault_record *record = &profile->faults.records.at[i];
        const struct namer namer = {profile, symbolizer, .is_live = false};
        name_locks(namer, record);
        name_shares(&namer, record);
    }
}
