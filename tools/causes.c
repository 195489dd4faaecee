/* The table that `group` fills and prints. */
#include "tools/causes.h"

#include "base/json.h"
#include "base/sort.h"
#include "report/text/words.h"

#include <stdlib.h>
#include <string.h>

struct swi_cause {
    size_t count;
    char *signature, *first_time, *last_time, *last_path, *last_verdict;
    size_t first_part, part_count; /* once they are sorted */
};

/* The logs of one cause whose note has one value. */
struct swi_cause_part {
    size_t cause;
    size_t count;
    char *value; /* NULL for those without the note */
};

static bool set_text(char **field, const char *text)
{
    char *copy = strdup(text);
    if (copy) {
        free(*field);
        *field = copy;
    }
    return copy != NULL;
}

static uint64_t hash_of(const char *text)
{
    return text ? swi_hash_bytes(text, strlen(text) + 1) : 0;
}

static bool add_part(struct swi_causes *causes, size_t cause, const char *value)
{
    uint64_t key = swi_hash_mix(hash_of(value), cause);
    if (!swi_idmap_get(&causes->by_value, key)) {
        struct swi_cause_part *part = swi_vec_push(&causes->parts);
        if (!part || (value && !set_text(&part->value, value)) ||
            !swi_idmap_set(&causes->by_value, key, (uint32_t)causes->parts.count))
            return false;
        part->cause = cause;
    }
    causes->parts.at[swi_idmap_get(&causes->by_value, key) - 1].count++;
    return true;
}

bool swi_causes_add(struct swi_causes *causes, const struct swi_occurrence *log)
{
    uint64_t key = hash_of(log->signature);
    if (!swi_idmap_get(&causes->by_signature, key)) {
        struct swi_cause *added = swi_vec_push(&causes->list);
        if (!added || !set_text(&added->signature, log->signature) ||
            !set_text(&added->first_time, log->time) || !set_text(&added->last_time, "") ||
            !swi_idmap_set(&causes->by_signature, key, (uint32_t)causes->list.count))
            return false;
    }
    size_t index = swi_idmap_get(&causes->by_signature, key) - 1;
    struct swi_cause *cause = &causes->list.at[index];
    cause->count++;
    causes->logs++;
    if (strcmp(log->time, cause->first_time) < 0 && !set_text(&cause->first_time, log->time))
        return false;
    if (strcmp(log->time, cause->last_time) >= 0 &&
        !(set_text(&cause->last_time, log->time) && set_text(&cause->last_path, log->path) &&
          set_text(&cause->last_verdict, log->verdict)))
        return false;
    return !causes->note || add_part(causes, index, log->value);
}

static int by_count(const void *left, const void *right, void *context)
{
    const struct swi_cause *a = left;
    const struct swi_cause *b = right;
    (void)context;
    return a->count != b->count ? SWI_ORDER(b->count, a->count)
                                : strcmp(a->signature, b->signature);
}

static int by_cause_then_value(const void *left, const void *right, void *context)
{
    const struct swi_cause_part *a = left;
    const struct swi_cause_part *b = right;
    (void)context;
    if (a->cause != b->cause)
        return SWI_ORDER(a->cause, b->cause);
    return a->value && b->value ? strverscmp(a->value, b->value) : SWI_ORDER(!a->value, !b->value);
}

static void sort(struct swi_causes *causes)
{
    swi_sort(causes->parts.at, causes->parts.count, sizeof *causes->parts.at, by_cause_then_value,
             NULL);
    for (size_t i = causes->parts.count; i-- > 0;) {
        struct swi_cause *cause = &causes->list.at[causes->parts.at[i].cause];
        cause->first_part = i;
        cause->part_count++;
    }
    swi_sort(causes->list.at, causes->list.count, sizeof *causes->list.at, by_count, NULL);
}

static void put_text(struct swi_writer *out, const struct swi_causes *causes,
                     const struct swi_cause *cause)
{
    swi_print(out, "\n%6zu  %s\n", cause->count, cause->signature);
    if (cause->count > 1)
        swi_print(out, "        first:   %s\n", cause->first_time);
    swi_print(out, "        latest:  %s, in %s\n        verdict: %s\n", cause->last_time,
              cause->last_path, cause->last_verdict);
    for (size_t i = 0; i < cause->part_count; i++) {
        const struct swi_cause_part *part = &causes->parts.at[cause->first_part + i];
        if (part->value)
            swi_print(out, "        %7zu  with %s %s\n", part->count, causes->note, part->value);
        else
            swi_print(out, "        %7zu  with no %s\n", part->count, causes->note);
    }
}

static void put_json(struct swi_json *json, const struct swi_causes *causes,
                     const struct swi_cause *cause)
{
    swi_json_object(json, NULL);
    swi_json_uint(json, "count", cause->count);
    swi_json_string(json, "signature", cause->signature);
    swi_json_string(json, "first", cause->first_time);
    swi_json_string(json, "latest", cause->last_time);
    swi_json_string(json, "path", cause->last_path);
    swi_json_string(json, "verdict", cause->last_verdict);
    if (causes->note)
        swi_json_array(json, "by");
    for (size_t i = 0; i < cause->part_count; i++) {
        const struct swi_cause_part *part = &causes->parts.at[cause->first_part + i];
        swi_json_object(json, NULL);
        swi_json_string(json, "value", part->value);
        swi_json_uint(json, "count", part->count);
        swi_json_end(json);
    }
    if (causes->note)
        swi_json_end(json);
    swi_json_end(json);
}

void swi_causes_write(struct swi_writer *out, struct swi_causes *causes, bool as_json)
{
    size_t count = causes->list.count;
    sort(causes);
    if (!as_json) {
        swi_print(out, "%zu log%s, %zu cause%s\n", causes->logs, swi_plural(causes->logs), count,
                  swi_plural(count));
        for (size_t i = 0; i < count; i++)
            put_text(out, causes, &causes->list.at[i]);
        return;
    }
    struct swi_json json = {.out = out, .line_depth = 2, .spaced = true};
    swi_json_object(&json, NULL);
    swi_json_uint(&json, "logs", causes->logs);
    swi_json_optional(&json, "note", causes->note);
    swi_json_array(&json, "causes");
    for (size_t i = 0; i < count; i++)
        put_json(&json, causes, &causes->list.at[i]);
    swi_json_end(&json);
    swi_json_end(&json);
}

void swi_causes_deinit(struct swi_causes *causes)
{
    for (size_t i = 0; i < causes->list.count; i++) {
        const struct swi_cause *cause = &causes->list.at[i];
        char *texts[] = {cause->signature, cause->first_time, cause->last_time, cause->last_path,
                         cause->last_verdict};
        for (size_t at = 0; at < SWI_COUNT_OF(texts); at++)
            free(texts[at]);
    }
    for (size_t i = 0; i < causes->parts.count; i++)
        free(causes->parts.at[i].value);
    swi_vec_deinit(&causes->list);
    swi_vec_deinit(&causes->parts);
    swi_idmap_deinit(&causes->by_signature);
    swi_idmap_deinit(&causes->by_value);
}
