/* The names of script frames. A name's id is its hash, or the next number that no other name has.
 */
#include "symbolize/script_names.h"

#include <string.h>

enum { LEAST_SWEPT_BYTES = 64 << 10 };

void swi_script_names_deinit(struct swi_script_names *names)
{
    swi_vec_deinit(&names->text);
    swi_index_deinit(&names->index);
}

const char *swi_script_names_get(const struct swi_script_names *names, uint32_t id)
{
    struct swi_index_probe probe = swi_index_probe(&names->index, id);
    uint32_t place = swi_index_next(&names->index, &probe);
    return place ? names->text.at + place - 1 : NULL;
}

static bool store(struct swi_script_names *names, uint32_t id, const char *name)
{
    size_t offset = names->text.count;
    size_t size = strlen(name) + 1;
    char *room = offset + size <= SWI_SCRIPT_NAMES_BYTES ? swi_vec_grow(&names->text, size) : NULL;
    if (room)
        memcpy(room, name, size);
    return room && swi_index_add(&names->index, id, (uint32_t)offset + 1);
}

uint32_t swi_script_names_add(struct swi_script_names *names, const char *name)
{
    for (uint32_t id = (uint32_t)swi_hash_bytes(name, strlen(name));; id++) {
        if (!id)
            continue;
        const char *known = swi_script_names_get(names, id);
        if (!known)
            return store(names, id, name) ? id : 0;
        if (strcmp(known, name) == 0)
            return id;
    }
}

bool swi_script_names_need_sweep(const struct swi_script_names *names)
{
    size_t size = names->text.count;
    return size > SWI_MAX(2 * names->kept_bytes, (size_t)LEAST_SWEPT_BYTES) ||
           size > (size_t)SWI_SCRIPT_NAMES_BYTES / 4 * 3;
}

void swi_script_names_keep(struct swi_script_names *kept, const struct swi_script_names *names,
                           uint32_t id)
{
    const char *name = swi_script_names_get(names, id);
    if (name && !swi_script_names_get(kept, id))
        store(kept, id, name);
}

void swi_script_names_replace(struct swi_script_names *names, const struct swi_script_names *kept)
{
    swi_script_names_deinit(names);
    names->text = kept->text;
    names->index = kept->index;
    names->kept_bytes = kept->text.count;
}
