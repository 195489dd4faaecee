/* Asks each reader for a crash's reason. A runtime's message or exception outlives its occasion, so
 * each counts only if the stack shows that runtime ending the process. */
#include "fault/crash/collect_reason.h"

#include "fault/analysis/crash_cause.h"
#include "fault/analysis/reason.h"
#include "fault/analysis/runtime_frames.h"
#include "fault/crash/abort_message.h"
#include "fault/crash/exception.h"
#include "fault/crash/library_history.h"
#include "fault/crash/own_reason.h"
#include "fault/crash/rust_panic.h"
#include "symbolize/symtab.h"

#include <string.h>

struct inquiry {
    struct swi_profile *profile;
    const struct swi_crash_site *site;
    uint32_t stack;
    struct swi_reason reason; /* its kind starts as what the stack's names tell */
    char message[SWI_MESSAGE_BYTES];
};

/* The frame that has called abort(), or 0 if no frame has that name. */
static uint32_t caller_of_abort(const struct inquiry *inquiry)
{
    const struct swi_profile *profile = inquiry->profile;
    for (uint32_t stack = inquiry->stack; stack; stack = profile->stacks.at[stack].caller)
        if (strcmp(swi_leaf_name(profile, stack), "abort") == 0 ||
            strcmp(swi_leaf_name(profile, stack), "__GI_abort") == 0)
            return profile->stacks.at[stack].caller;
    return 0;
}

struct variable_search {
    struct swi_symtab table;
    const char *name;
    uint64_t address;
};

static bool compare_variable(void *context, const struct swi_symtab_entry *entry)
{
    struct variable_search *search = context;
    char name[32] = "";
    if (entry->type == STT_OBJECT && entry->size == sizeof(void *))
        swi_symtab_name(&search->table, entry->name, name, sizeof name);
    search->address = strcmp(name, search->name) == 0 ? entry->start : 0;
    return !search->address;
}

/* A static program exports nothing, but its file may still have symbols. */
static uint64_t find_in_program_file(const struct swi_elf *loaded, const char *name)
{
    struct swi_elf file;
    struct variable_search search = {.name = name};
    if (swi_elf_open(&file, "/proc/thread-self/exe", NULL) < 0)
        return 0;
    if (swi_elf_same_layout(loaded, &file) && swi_symtab_find(&file, SHT_SYMTAB, &search.table))
        swi_symtab_each(&search.table, compare_variable, &search);
    swi_elf_close(&file);
    return search.address ? loaded->bias + search.address : 0;
}

/* The address of a pointer that the module of a frame defines, or 0. */
static uint64_t find_variable(const struct inquiry *inquiry, uint32_t stack, const char *name)
{
    const struct swi_code_view *view = swi_modules_view(inquiry->site->modules);
    struct swi_code_region region = {0};
    struct swi_symtab_entry entry;
    struct swi_elf elf;
    view->find(view->context, swi_leaf_frame(inquiry->profile, stack)->pc - 1, &region);
    const struct swi_loaded_module *module = swi_modules_get(inquiry->site->modules, region.module);
    if (!module || swi_elf_init_loaded(&elf, swi_own_memory, module->header) < 0)
        return 0;
    return swi_symtab_find_export(&elf, name, &entry) ? elf.bias + entry.start
                                                      : find_in_program_file(&elf, name);
}

static bool take_abort_message(struct inquiry *inquiry)
{
    uint32_t caller = caller_of_abort(inquiry);
    if (!caller ||
        !swi_is_runtime_frame(inquiry->profile, inquiry->profile->stacks.at[caller].frame))
        return false;
    if (inquiry->reason.kind == SWI_REASON_ASSERTION &&
        swi_read_glib_message(&swi_own_memory, find_variable(inquiry, caller, "__glib_assert_msg"),
                              inquiry->message))
        return true;
    if (!swi_read_libc_message(&swi_own_memory, find_variable(inquiry, caller, "__abort_msg"),
                               inquiry->message))
        return false;
    /* An assertion's words may be translated, and may quote anything. */
    if (inquiry->reason.kind != SWI_REASON_ASSERTION)
        inquiry->reason.kind = (uint8_t)swi_kind_of_libc_message(inquiry->message);
    return true;
}

/* In a stripped program with its runtime inside, only the addresses in the exception tell this.
 * libstdc++'s default for the unexpected handler is std::terminate(), and the function that calls
 * the terminate handler lies just before that one. */
static bool is_terminating(const struct inquiry *inquiry, const struct swi_exception *exception)
{
    const uint64_t before = 256;
    const uint64_t after = 32;
    for (uint32_t stack = inquiry->stack; stack;
         stack = inquiry->profile->stacks.at[stack].caller) {
        const struct swi_frame *frame = swi_leaf_frame(inquiry->profile, stack);
        uint64_t start = frame->function + inquiry->profile->modules.at[frame->module].bias;
        if ((frame->function && start == exception->terminate_handler && !frame->name) ||
            frame->pc - (exception->unexpected_handler - before) < before + after)
            return true;
    }
    return inquiry->reason.kind == SWI_REASON_TERMINATE;
}

static bool take_exception(struct inquiry *inquiry)
{
    struct swi_exception exception;
    enum swi_reason_kind kind = inquiry->reason.kind;
    if ((kind && kind != SWI_REASON_TERMINATE) ||
        !swi_read_exception(&swi_own_memory, inquiry->site->fault.storage, &exception) ||
        !is_terminating(inquiry, &exception))
        return false;
    inquiry->reason.kind = SWI_REASON_EXCEPTION;
    inquiry->reason.type = swi_profile_add_string(inquiry->profile, exception.type);
    memcpy(inquiry->message, exception.message, sizeof inquiry->message);
    return true;
}

/* Frames with names would have shown a panic. libc's own frames are passed over, because they leave
 * much of their memory as an earlier panic may have written it. */
static bool take_rust_panic(struct inquiry *inquiry)
{
    const struct swi_crash_site *site = inquiry->site;
    uint32_t caller = caller_of_abort(inquiry);
    bool is_stripped = !swi_leaf_frame(inquiry->profile, caller ? caller : inquiry->stack)->name;
    size_t first = 0;
    while (caller && first < site->count &&
           site->frames[first].pc != swi_leaf_frame(inquiry->profile, caller)->pc)
        first++;
    if ((inquiry->reason.kind != SWI_REASON_PANIC && (inquiry->reason.kind || !is_stripped)) ||
        !swi_read_rust_panic(&swi_own_memory, site->sps + first, site->count - first,
                             inquiry->message))
        return false;
    inquiry->reason.kind = SWI_REASON_PANIC;
    return true;
}

static void take_unloaded_library(struct inquiry *inquiry, const struct swi_fault_record *record)
{
    const struct swi_signal *signal = &record->signal;
    char path[SWI_LIBRARY_PATH_BYTES];
    if (signal->number != SIGSEGV || !swi_signal_has_address(signal) ||
        signal->access == SWI_ACCESS_STACK_END ||
        (signal->code != SEGV_MAPERR && signal->address != record->pc) ||
        !swi_find_unloaded_library(signal->address, path))
        return;
    inquiry->reason.kind = SWI_REASON_UNLOADED;
    inquiry->reason.library = swi_profile_add_string(inquiry->profile, path);
}

/* It gives way to what a runtime has found, but for the assertion that a macro may end with. */
static void take_own_reason(struct inquiry *inquiry, const struct swi_fault_record *record)
{
    enum swi_reason_kind kind = inquiry->reason.kind;
    bool is_from_outside = record->signal.code <= 0 && record->signal.sender != record->pid;
    if (!is_from_outside && (!*inquiry->message || kind == SWI_REASON_ASSERTION) &&
        kind != SWI_REASON_UNLOADED &&
        swi_own_reason_get(record->tid, record->at_ns, inquiry->message) && !kind)
        inquiry->reason.kind = SWI_REASON_PROGRAM;
}

void swi_collect_reason(struct swi_profile *profile, struct swi_fault_record *record,
                        const struct swi_crash_site *site)
{
    struct inquiry inquiry = {profile, site, swi_crashed_stack(profile, record),
                              .reason = swi_reason_of(profile, record)};
    bool is_abort = record->signal.number == SIGABRT && record->signal.code <= 0 &&
                    record->signal.sender == record->pid;
    if (is_abort && !take_exception(&inquiry) && !take_abort_message(&inquiry))
        take_rust_panic(&inquiry);
    take_unloaded_library(&inquiry, record);
    take_own_reason(&inquiry, record);
    if (!site->fault.omits_messages)
        inquiry.reason.message = swi_profile_add_string(profile, inquiry.message);
    record->reason = inquiry.reason;
}
