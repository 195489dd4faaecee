/* A growable array in mapped memory. A zeroed one is empty. Growing may move the items. It takes
 * whole pages, so use it for a few long lists rather than many short ones. Signal-safe. */
#ifndef SWI_BASE_VEC_H
#define SWI_BASE_VEC_H

#include "base/util.h"

#define SWI_VEC(type)                                                                              \
    struct {                                                                                       \
        type *at;                                                                                  \
        size_t count;                                                                              \
        size_t mapped;                                                                             \
    }

/* Appends n zeroed items and returns the first, or NULL when memory runs out. */
#define swi_vec_grow(vec, n) ((__typeof__((vec)->at))swi_vec_append((vec), sizeof *(vec)->at, (n)))
#define swi_vec_push(vec) swi_vec_grow(vec, 1)

/* Appends a copy of a value, which may be a compound literal. False when memory runs out. */
#define swi_vec_add(vec, ...)                                                                      \
    swi_vec_copy_in((vec), sizeof *(vec)->at, (__typeof__(*(vec)->at)[]){__VA_ARGS__}, 1)

/* Unmaps the items and leaves the array empty. */
void swi_vec_deinit(void *vec);

void *swi_vec_append(void *vec, size_t item_size, size_t n);

static inline bool swi_vec_copy_in(void *vec, size_t item_size, const void *items, size_t n)
{
    void *room = swi_vec_append(vec, item_size, n);
    if (room)
        memcpy(room, items, n * item_size);
    return room != NULL;
}

struct swi_bytes {
    char *at;
    size_t count;
    size_t mapped;
};

#endif
