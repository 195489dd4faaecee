/* Copies a thread's script frames. */
#include "unwind/vm/vm.h"

#include <string.h>

struct copier {
    struct swi_script_stack *to;
    const char *text;
    size_t used;
    struct swi_text_memo copied;
};

static bool copy_string(struct copier *copier, uint32_t *offset)
{
    uint32_t *copy = swi_text_memo_at(&copier->copied, *offset);
    if (!*copy) {
        size_t size = strlen(copier->text + *offset) + 1;
        if (size > sizeof copier->to->text - copier->used)
            return false;
        memcpy(copier->to->text + copier->used, copier->text + *offset, size);
        *copy = (uint32_t)copier->used;
        copier->used += size;
    }
    *offset = *copy;
    return true;
}

bool swi_script_stack_copy(struct swi_script_stack *to, const struct swi_script_stack *from)
{
    struct copier copier = {to, from->text, .used = 1}; /* offset 0 is the empty string */
    to->count = from->count;
    to->is_cut = from->is_cut;
    to->text_used = sizeof to->text;
    for (size_t i = 0; i < from->count; i++) {
        to->frames[i] = from->frames[i];
        if (!copy_string(&copier, &to->frames[i].function) ||
            !copy_string(&copier, &to->frames[i].file))
            return false;
    }
    return true;
}
