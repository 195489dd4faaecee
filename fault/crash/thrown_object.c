/* Reads a thrown C++ object by the Itanium C++ ABI's run-time type information. */
#include "fault/crash/thrown_object.h"

#include "base/writer.h"
#include "symbolize/symbols.h"

#include <string.h>

enum { WORD = 8, BASES_MAX = 32, MANGLED_BYTES = 1024 };

/* A std::type_info starts with these. What follows depends on its own class. */
enum { TYPE_VTABLE = 0, TYPE_NAME = 8, TYPE_BASES = 16 };

struct subobject {
    uint64_t type;
    uint64_t address;
};

struct subobjects {
    size_t count;
    struct subobject at[BASES_MAX];
};

/* The mangled name, which is cut to fit; "" if it is not one. */
static const char *name_of(const struct swi_memory *memory, uint64_t type, char *name, size_t size)
{
    static const char letters[] =
        "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_$.";
    uint64_t address = swi_read_word(memory, type + TYPE_NAME);
    name[memory->read(memory->context, address, name, size - 1)] = '\0';
    name += *name == '*'; /* gcc marks a type that is local to its file */
    return name[strspn(name, letters)] ? "" : name;
}

static bool is_named(const struct swi_memory *memory, uint64_t type, const char *wanted)
{
    char name[48];
    return strcmp(name_of(memory, type, name, sizeof name), wanted) == 0;
}

/* The type_info that comes before the functions in an object's vtable. */
static uint64_t dynamic_type(const struct swi_memory *memory, uint64_t object)
{
    return swi_read_word(memory, swi_read_word(memory, object) - WORD);
}

static void push(struct subobjects *list, uint64_t type, uint64_t address)
{
    if (list->count < BASES_MAX)
        list->at[list->count++] = (struct subobject){type, address};
}

static void push_bases(const struct swi_memory *memory, struct subobject derived,
                       struct subobjects *list)
{
    enum { IS_VIRTUAL = 1, OFFSET_SHIFT = 8 };
    uint64_t kind = dynamic_type(memory, derived.type + TYPE_VTABLE);
    uint64_t first = swi_read_word(memory, derived.type + TYPE_BASES);
    if (is_named(memory, kind, "N10__cxxabiv120__si_class_type_infoE"))
        push(list, first, derived.address);
    if (!is_named(memory, kind, "N10__cxxabiv121__vmi_class_type_infoE"))
        return;
    for (uint64_t i = 0; i < first >> 32 && list->count < BASES_MAX; i++) {
        uint64_t base = derived.type + TYPE_BASES + WORD + i * 2 * WORD;
        uint64_t flags = swi_read_word(memory, base + WORD);
        uint64_t offset = (uint64_t)((int64_t)flags >> OFFSET_SHIFT);
        if (flags & IS_VIRTUAL)
            offset = swi_read_word(memory, swi_read_word(memory, derived.address) + offset);
        push(list, swi_read_word(memory, base), derived.address + offset);
    }
}

/* The address of the object's runtime_error or logic_error, or 0. */
static uint64_t find_standard_base(const struct swi_memory *memory, struct subobject whole)
{
    struct subobjects list = {1, {whole}};
    for (size_t i = 0; i < list.count; i++) {
        if (is_named(memory, list.at[i].type, "St13runtime_error") ||
            is_named(memory, list.at[i].type, "St11logic_error"))
            return list.at[i].address;
        push_bases(memory, list.at[i], &list);
    }
    return 0;
}

/* In both libraries the text is shared, and follows its length, capacity and count of owners. */
static void read_shared_text(const struct swi_memory *memory, uint64_t text, char *message)
{
    struct {
        uint64_t length;
        uint64_t capacity;
        uint64_t owners;
    } head;
    char end = 1;
    if (swi_memory_read(memory, text - sizeof head, &head, sizeof head) &&
        head.length <= head.capacity && swi_memory_read(memory, text + head.length, &end, 1) &&
        !end)
        swi_read_message(memory, text, head.length, message);
}

static void read_text(const struct swi_memory *memory, struct subobject whole, char *message)
{
    uint64_t base = find_standard_base(memory, whole);
    uint64_t literal = swi_read_word(memory, whole.address);
    uint64_t length = 0;
    *message = '\0';
    if (base && dynamic_type(memory, base) == whole.type)
        read_shared_text(memory, swi_read_word(memory, base + WORD), message);
    else if (is_named(memory, whole.type, "PKc") && swi_measure_string(memory, literal, &length) &&
             swi_read_message(memory, literal, length, message) && !swi_is_plain_text(message))
        *message = '\0';
}

/* The demangler takes only whole symbols, so it is given that of the type's name. */
static void demangle_type(const char *mangled, char type[SWI_TYPE_NAME_BYTES])
{
    static const char lead[] = "typeinfo name for ";
    char symbol[MANGLED_BYTES];
    char text[SWI_TYPE_NAME_BYTES + sizeof lead - 1];
    bool is_demangled = swi_demangle(swi_format(symbol, sizeof symbol, "_ZTS%s", mangled), text,
                                     sizeof text) == text;
    swi_format(type, SWI_TYPE_NAME_BYTES, "%s", is_demangled ? text + strlen(lead) : mangled);
}

bool swi_read_thrown_object(const struct swi_memory *memory, uint64_t type, uint64_t object,
                            struct swi_exception *exception)
{
    static const char abi_namespace[] = "N10__cxxabiv1";
    char name[MANGLED_BYTES];
    const char *kind = name_of(memory, dynamic_type(memory, type + TYPE_VTABLE), name, sizeof name);
    /* libstdc++ gives ios_base::failure a type_info of a class of its own. */
    if (!swi_starts_with(kind, abi_namespace) && strcmp(kind, "St19__iosfail_type_info") != 0)
        return false;
    const char *mangled = name_of(memory, type, name, sizeof name);
    if (!*mangled)
        return false;
    demangle_type(mangled, exception->type);
    read_text(memory, (struct subobject){type, object}, exception->message);
    return true;
}
