/* Gathers a profile's records into faults. */
#include "tools/faults.h"

#include "base/sort.h"

#include <errno.h>
#include <string.h>

/* Records of one fault compare as equal. Only a stall has follow-ups; any other fault is told from
 * the next by its time. */
static int compare_identity(const struct swi_fault_record *a, const struct swi_fault_record *b)
{
    if (a->pid != b->pid)
        return SWI_ORDER(a->pid, b->pid);
    if (a->tid != b->tid)
        return SWI_ORDER(a->tid, b->tid);
    if (a->stall_id || b->stall_id)
        return SWI_ORDER(a->stall_id, b->stall_id);
    return a->kind != b->kind ? SWI_ORDER(a->kind, b->kind) : SWI_ORDER(a->at_ns, b->at_ns);
}

static int by_time(const void *left, const void *right, void *context)
{
    const struct swi_fault_record *a = ((const struct swi_fault *)left)->first;
    const struct swi_fault_record *b = ((const struct swi_fault *)right)->first;
    (void)context;
    return a->at_ns != b->at_ns ? SWI_ORDER(a->at_ns, b->at_ns) : SWI_ORDER(a, b);
}

static int by_identity_then_time(const void *left, const void *right, void *context)
{
    int order = compare_identity(((const struct swi_fault *)left)->first,
                                 ((const struct swi_fault *)right)->first);
    return order ? order : by_time(left, right, context);
}

int swi_fault_list_init(swi_fault_list *faults, const struct swi_profile *profile)
{
    size_t count = profile->faults.records.count;
    *faults = (swi_fault_list){0};
    if (count && !swi_vec_grow(faults, count))
        return -ENOMEM;
    struct swi_fault *list = faults->at;
    for (size_t i = 0; i < count; i++)
        list[i].first = list[i].last = &profile->faults.records.at[i];
    swi_sort(list, count, sizeof *list, by_identity_then_time, NULL);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (!kept || !swi_fault_has(&list[kept - 1], list[i].first))
            list[kept++] = list[i];
        else if (list[i].first->stage != SWI_STAGE_FIRST &&
                 list[kept - 1].last->stage != SWI_STAGE_ENDED)
            list[kept - 1].last = list[i].first;
    }
    faults->count = kept;
    swi_sort(list, kept, sizeof *list, by_time, NULL);
    return 0;
}

bool swi_fault_has(const struct swi_fault *fault, const struct swi_fault_record *record)
{
    return compare_identity(fault->first, record) == 0;
}

bool swi_fault_has_moved_on(const struct swi_analysis *analysis)
{
    return analysis->record->kind == SWI_FAULT_HANG && analysis->share.total &&
           !swi_is_still_waiting(analysis);
}

uint32_t swi_fault_stack(const struct swi_analysis *analysis)
{
    if (swi_fault_has_moved_on(analysis))
        return analysis->share.first.stack;
    return analysis->subject ? analysis->subject->stack : 0;
}

const char *swi_fault_note(const struct swi_profile *profile, const struct swi_fault_record *record,
                           const char *key)
{
    for (SWI_EACH_ROW(note, &profile->faults.notes, record->notes))
        if (strcmp(swi_profile_string(profile, note->key), key) == 0)
            return swi_profile_string(profile, note->value);
    return NULL;
}

const char *swi_fault_kind_name(const struct swi_analysis *analysis)
{
    switch (analysis->record->kind) {
    case SWI_FAULT_CRASH:
        return "crash";
    case SWI_FAULT_DEADLOCK:
        return "deadlock";
    case SWI_FAULT_HANG:
        return analysis->cycle ? "deadlock" : "hang";
    default:
        return "dump";
    }
}
