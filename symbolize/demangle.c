/* Demangles C++ and Rust names through libiberty's callbacks, which need no heap. */
#include "symbolize/symbols.h"

#ifdef SWI_HAVE_DEMANGLER

#include "base/arch/arch.h"

#include <string.h>

/* Debian keeps this header in a folder; Fedora, Arch and Alpine do not. */
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

/* The Rust demangler reads this table of ASCII's character classes. libiberty's own is under the
 * LGPL with no linking exception, and the linker leaves it out once the name is defined. It must be
 * in this object, which is linked before the demangler. It is weak and has every class, for a
 * program that links us statically and uses libiberty too. */
enum {
    CONTROL = 0x2,
    PRINTING = 0x10,
    HEX = 0x100,
    STARTS_NAME = 0x200,
    DIGIT = 0x4 | PRINTING | HEX,
    LOWER = 0x8 | PRINTING | STARTS_NAME,
    UPPER = 0x80 | PRINTING | STARTS_NAME,
    PUNCTUATION = 0x20 | PRINTING,
    BLANK = 0x1,
    SPACE = 0x40,
    ENDS_LINE = 0x400,
    WITHIN_LINE = 0x800,
};

__attribute__((weak, used)) const unsigned short _sch_istable[256] = {
    [0] = CONTROL | WITHIN_LINE,
    [1 ... '\b'] = CONTROL,
    ['\t'] = CONTROL | SPACE | WITHIN_LINE | BLANK,
    ['\n'] = CONTROL | SPACE | ENDS_LINE,
    ['\v' ... '\f'] = CONTROL | SPACE | WITHIN_LINE,
    ['\r'] = CONTROL | SPACE | ENDS_LINE,
    ['\r' + 1 ... ' ' - 1] = CONTROL,
    [' '] = PRINTING | SPACE | WITHIN_LINE | BLANK,
    ['!' ... '/'] = PUNCTUATION,
    ['0' ... '9'] = DIGIT,
    [':' ... '@'] = PUNCTUATION,
    ['A' ... 'F'] = UPPER | HEX,
    ['G' ... 'Z'] = UPPER,
    ['[' ... '^'] = PUNCTUATION,
    ['_'] = PUNCTUATION | STARTS_NAME,
    ['`'] = PUNCTUATION,
    ['a' ... 'f'] = LOWER | HEX,
    ['g' ... 'z'] = LOWER,
    ['{' ... '~'] = PUNCTUATION,
    [0x7f] = CONTROL,
};

/* The compiler's own jump cannot be interposed or fortified. */
#ifdef SWI_LACKS_BUILTIN_JUMP
#include <setjmp.h>
typedef jmp_buf landing;
#define MARK(place) _setjmp(place)
#define JUMP(place) _longjmp(place, 1)
#else
typedef void *landing[5];
#define MARK(place) __builtin_setjmp(place)
#define JUMP(place) __builtin_longjmp(place, 1)
#endif

/* The demangler's use of the stack grows with the name. libiberty has the same limit for C++. */
enum { MAX_MANGLED_BYTES = 1024, MAX_TEMPLATE_COPIES = 4096 };

/* Against work that puts out nothing, which no callback can stop. Of 9,000 names with packs from
 * LLVM, node and libstdc++, none has more than 2^14 paths. */
enum { MAX_REFERENCE_PATHS = 1 << 16, MAX_BINDER_DIGITS = 2 };

#define BASE_36 "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define BASE_62 BASE_36 "abcdefghijklmnopqrstuvwxyz"

static const char ellipsis[] = "...";

struct output {
    char *buffer;
    size_t room;
    size_t used;
    bool second_run; /* what differs from the first run's output is a 'u' */
    landing full;
};

typedef int demangler(const char *name, int options, demangle_callbackref put, void *context);

static void put(const char *text, size_t size, void *context)
{
    struct output *out = context;
    for (size_t i = 0; i < size; i++) {
        /* Back references can double the output with every few bytes of a name, and a callback
         * has no other way to stop it. The demangler holds nothing that would leak. */
        if (out->used == out->room)
            JUMP(out->full);
        char *at = &out->buffer[out->used++];
        *at = (char)(out->second_run && *at != text[i] ? 'u' : text[i]);
    }
}

static bool run(demangler *demangle, const char *name, struct output *out)
{
    out->used = 0;
    if (MARK(out->full)) {
        memcpy(out->buffer + out->room - strlen(ellipsis), ellipsis, sizeof ellipsis);
        return true;
    }
    bool done = demangle(name, DMGL_PARAMS | DMGL_ANSI, put, out) != 0;
    out->buffer[out->used] = '\0';
    return done && out->used;
}

/* libiberty mallocs for a Punycode identifier, which is 'u' and a length. Only a full parser could
 * tell that from the "u8" in "read_u8", so each such 'u' becomes a letter that the grammar has no
 * use for: harmless inside an identifier, an error elsewhere. Returns whether there was any. */
static bool copy_rust_name(char *copy, const char *name, char stand_in)
{
    const char *suffix = strstr(name, ".llvm.");
    size_t length = suffix ? (size_t)(suffix - name) : strlen(name);
    bool any = false;
    for (size_t i = 0; i < length; i++) {
        bool hide = name[1] == 'R' && name[i] == 'u' && name[i + 1] >= '0' && name[i + 1] <= '9';
        copy[i] = (char)(hide ? stand_in : name[i]);
        any |= hide;
    }
    copy[length] = '\0';
    return any;
}

/* libiberty counts up to the number of lifetimes in a for<...>, even where it does not print it. */
static bool has_huge_binder(const char *name)
{
    for (const char *at = name; (at = strchr(at + 1, 'G'));) {
        size_t digits = strspn(at + 1, BASE_62);
        if ((at[-1] == 'F' || at[-1] == 'D') && digits > MAX_BINDER_DIGITS && at[digits + 1] == '_')
            return true;
    }
    return false;
}

static void discard(const char *text, size_t size, void *context)
{
    (void)text, (void)size, (void)context;
}

/* Before 2022, libiberty followed a back reference to itself until the stack overflowed. Its header
 * has no version, so this asks whether it refuses a name that is merely too deep. */
static bool limits_recursion(void)
{
    enum { UNKNOWN, YES, NO, DEPTH = 1100 };
    static int answer; /* it orders no other memory */
    if (__atomic_load_n(&answer, __ATOMIC_RELAXED) == UNKNOWN) {
        char name[DEPTH + 16];
        char *end = stpcpy(name, "_RINvC1a1f");
        memcpy((char *)memset(end, 'R', DEPTH) + DEPTH, "lE", sizeof "lE");
        __atomic_store_n(&answer, rust_demangle_callback(name, 0, discard, NULL) ? NO : YES,
                         __ATOMIC_RELAXED);
    }
    return __atomic_load_n(&answer, __ATOMIC_RELAXED) == YES;
}

static bool may_have_back_reference(const char *name)
{
    for (const char *at = name; (at = strchr(at + 1, 'B'));)
        if (at[strspn(at, BASE_62)] == '_')
            return true;
    return false;
}

static bool demangle_rust(const char *name, struct output *out)
{
    if (name[1] == 'R' &&
        (has_huge_binder(name) || (may_have_back_reference(name) && !limits_recursion())))
        return false;
    char copy[MAX_MANGLED_BYTES + 1];
    bool hidden = copy_rust_name(copy, name, 'Z');
    bool done = run(rust_demangle_callback, copy, out);
    if (!done || !hidden)
        return done;
    copy_rust_name(copy, name, 'J');
    out->second_run = true;
    return run(rust_demangle_callback, copy, out);
}

/* libiberty takes up to 64 bytes of stack for each pair of a template and a reference to a template
 * parameter. This counts all that looks like either. */
static bool has_too_many_templates(const char *name)
{
    size_t templates = 0;
    size_t references = 0;
    for (; *name; name++) {
        templates += *name == 'I';
        references += (*name == 'R' || *name == 'O') && (name[1] == 'T' || name[1] == 'S');
    }
    return templates * references > MAX_TEMPLATE_COPIES;
}

/* The number in a back reference, S_ or S<base 36>_, from 1 on. 0 if `text` starts with none. */
static uint32_t back_reference(const char *text)
{
    size_t digits = strspn(text + 1, BASE_36);
    if (text[0] != 'S' || text[digits + 1] != '_')
        return 0;
    uint32_t number = 0;
    for (size_t i = 1; i <= digits; i++)
        number = number * 36 + (uint32_t)(text[i] <= '9' ? text[i] - '0' : text[i] - 'A' + 10);
    return digits ? number + 2 : 1;
}

/* To expand a pack, libiberty first searches the pattern for it, along every path through the back
 * references. On such a path both their positions and their numbers fall, so this counts the
 * sequences that do. What only looks like a reference adds to the count, and so hides nothing. */
static bool has_endless_pack_search(const char *name)
{
    if (!strstr(name, "Dp") && !strstr(name, "sp") && !strstr(name, "sZ") && !strstr(name, "sP"))
        return false;
    struct {
        uint32_t number;
        uint32_t paths;
    } seen[MAX_MANGLED_BYTES];
    uint32_t total = 0;
    for (size_t count = 0; total <= MAX_REFERENCE_PATHS && (name = strchr(name + 1, 'S'));) {
        seen[count].number = back_reference(name);
        seen[count].paths = 1;
        if (!seen[count].number)
            continue;
        for (size_t i = 0; i < count; i++)
            seen[count].paths += seen[i].number < seen[count].number ? seen[i].paths : 0;
        total += seen[count++].paths;
    }
    return total > MAX_REFERENCE_PATHS;
}

static bool demangle_cxx(const char *name, struct output *out)
{
    return !has_too_many_templates(name) && !has_endless_pack_search(name) &&
           run(cplus_demangle_v3_callback, name, out);
}

const char *swi_demangle(const char *name, char *buffer, size_t size)
{
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R') || size <= sizeof ellipsis)
        return name;
    if (strnlen(name, MAX_MANGLED_BYTES + 1) > MAX_MANGLED_BYTES)
        return name;
    struct output out = {.room = size - 1};
    out.buffer = buffer;
    /* Rust first: its older names are valid C++ too, but for the hash and the escapes. */
    return demangle_rust(name, &out) || demangle_cxx(name, &out) ? buffer : name;
}

#else

const char *swi_demangle(const char *name, char *buffer, size_t size)
{
    if (size)
        *buffer = '\0';
    return name;
}

#endif
