/* Names locks from the symbol tables of their modules. */
#include "fault/waits/lock_names.h"

#include "base/writer.h"
#include "report/naming.h"

/* A global lock lies in the data of the module whose code comes last before it. */
static uint32_t name_lock(struct swi_profile *profile, struct swi_symbolizer *symbolizer,
                          uint64_t address)
{
    const struct swi_module *nearest = NULL;
    for (size_t i = 1; i < profile->modules.count; i++) {
        const struct swi_module *module = &profile->modules.at[i];
        if (module->start <= address && swi_profile_string(profile, module->path)[0] == '/' &&
            (!nearest || module->start > nearest->start))
            nearest = module;
    }
    if (!nearest)
        return 0;
    struct swi_symbols_module module = swi_symbols_module_of(profile, nearest);
    module.memory = &swi_own_memory;
    char name[200];
    char text[sizeof name + 24];
    uint64_t offset = 0;
    if (!swi_symbolize_data(symbolizer, &module, address - module.bias, name, sizeof name, &offset))
        return 0;
    return swi_profile_add_string(
        profile,
        offset ? swi_format(text, sizeof text, "%s+%lu", name, (unsigned long)offset) : name);
}

/* Each lock costs a pass over a symbol table, so it is named once, and only so many are. */
void swi_name_locks(struct swi_profile *profile, struct swi_rows threads,
                    struct swi_symbolizer *symbolizer)
{
    const struct swi_wait *named[32];
    size_t count = 0;
    for (SWI_EACH_ROW(thread, &profile->faults.threads, threads)) {
        struct swi_wait *wait = &thread->wait;
        if (!wait->address || wait->kind == SWI_WAIT_JOIN)
            continue;
        size_t i = 0;
        while (i < count && named[i]->address != wait->address)
            i++;
        if (i < count) {
            wait->name = named[i]->name;
        } else if (count < SWI_COUNT_OF(named)) {
            wait->name = name_lock(profile, symbolizer, wait->address);
            named[count++] = wait;
        }
    }
}
