/* How to get from a frame's registers to its caller's, and the interpreters that read it from an
 * unwind table. */
#ifndef SWI_UNWIND_CFI_RULE_H
#define SWI_UNWIND_CFI_RULE_H

#include "base/arch/arch.h"
#include "symbolize/ehframe.h"

/* As a base register: the canonical frame address, which is sp as it was before the call. */
enum { SWI_BASE_CFA = SWI_REG_COUNT };

enum swi_place_kind {
    SWI_PLACE_SAME,      /* the register has not changed */
    SWI_PLACE_UNDEFINED, /* lost for good; for the return address, there is no caller */
    SWI_PLACE_UNKNOWN,   /* the table says it in a way that we do not follow */
    SWI_PLACE_VALUE,     /* base + offset */
    SWI_PLACE_MEMORY,    /* stored at base + offset */
};

struct swi_place {
    int32_t offset;
    uint8_t kind;
    uint8_t base;
    /* This many times VG joins the offset. VG is the size of an SVE vector, in words. */
    int16_t vg_factor;
};

/* A place, where `scale` times the register `index` joins the offset and `addend` is added last.
 * Only OpenSSL's assembly needs those three. */
struct swi_formula {
    struct swi_place place;
    int32_t addend;
    uint8_t index;
    uint8_t scale;
};

struct swi_rule {
    struct swi_formula cfa;
    /* The caller's registers. SWI_REG_PC is the return address, and SWI_REG_SP the CFA unless the
     * rule says otherwise. */
    struct swi_place saved[SWI_REG_COUNT];
    bool signal_frame;
};

static inline struct swi_place swi_place(enum swi_place_kind kind, unsigned base, int64_t offset)
{
    if (offset != (int32_t)offset)
        return (struct swi_place){.kind = SWI_PLACE_UNKNOWN};
    return (struct swi_place){(int32_t)offset, (uint8_t)kind, (uint8_t)base, 0};
}

static inline bool swi_place_is(struct swi_place place, enum swi_place_kind kind, unsigned base)
{
    return place.kind == kind && place.base == base && !place.vg_factor;
}

static inline bool swi_rule_reads_vg(const struct swi_rule *rule)
{
    for (unsigned reg = 0; reg < SWI_REG_COUNT; reg++)
        if (rule->saved[reg].vg_factor)
            return true;
    return rule->cfa.place.vg_factor;
}

/* Only a function that ends in __builtin_eh_return() saves registers 0 and 1, in which a handler
 * gets its exception. */
static inline bool swi_rule_delivers_exception(const struct swi_rule *rule)
{
    return !rule->signal_frame && rule->saved[0].kind == SWI_PLACE_MEMORY &&
           rule->saved[1].kind == SWI_PLACE_MEMORY;
}

/* The two interpreters. Each gives the rule in force at pc, which `fde` covers, or false. A return
 * address may carry a signature whatever the table says: the walk strips every one. */
bool swi_cfi_rule(const struct swi_memory *memory, const struct swi_fde *fde, uint64_t pc,
                  struct swi_rule *rule);
bool swi_libunwind_rule(const struct swi_memory *memory, const struct swi_fde *fde, uint64_t pc,
                        struct swi_rule *rule);

/* Gives each stretch of the function with its rule, in order, until `visit` returns false. It stops
 * before the first expression, which may mean something else at each address. */
typedef bool swi_row_visitor(void *context, struct swi_span code, const struct swi_rule *rule);
void swi_cfi_each_row(const struct swi_memory *memory, const struct swi_fde *fde,
                      swi_row_visitor *visit, void *context);

/* Reduces a DWARF expression, as it stands at pc, to a formula of kind VALUE or MEMORY. With
 * `push_cfa` the CFA is on its stack at the start. */
bool swi_expression_reduce(struct swi_cursor expression, uint64_t pc, bool push_cfa,
                           struct swi_formula *formula);

#endif
