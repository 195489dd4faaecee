/* Demangles C++ and Rust names through libiberty's callbacks, which need no heap. */
#include "symbolize/symbols.h"

#ifdef SWI_HAVE_DEMANGLER

#include <libiberty/demangle.h>
#include <string.h>

/* The compiler's own jump cannot be interposed or fortified. clang lacks it on this one target. */
#if defined(__clang__) && defined(__aarch64__)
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
enum { MAX_MANGLED_BYTES = 1024 };

static const char ellipsis[] = "...";

struct output {
    char *buffer;
    size_t room;
    size_t used;
    char stand_in; /* for 'u', or 0 */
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
        out->buffer[out->used++] =
            (char)(out->stand_in && text[i] == out->stand_in ? 'u' : text[i]);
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
 * use for and the name lacks: inside an identifier it is put back, and elsewhere it is an error. */
static bool hide_punycode(char *name, char *stand_in)
{
    const char *spare = "ZJHVW";
    while (*spare && strchr(name, *spare))
        spare++;
    for (char *at = name; (at = strchr(at, 'u')); at++) {
        if (at[1] < '0' || at[1] > '9')
            continue;
        if (!*spare)
            return false;
        *at = *stand_in = *spare;
    }
    return true;
}

static bool demangle_rust(const char *name, size_t length, struct output *out)
{
    char copy[MAX_MANGLED_BYTES + 1];
    memcpy(copy, name, length + 1);
    char *suffix = strstr(copy, ".llvm.");
    if (suffix)
        *suffix = '\0';
    bool done = (name[1] != 'R' || hide_punycode(copy, &out->stand_in)) &&
                run(rust_demangle_callback, copy, out);
    out->stand_in = 0;
    return done;
}

const char *swi_demangle(const char *name, char *buffer, size_t size)
{
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R') || size <= sizeof ellipsis)
        return name;
    size_t length = strnlen(name, MAX_MANGLED_BYTES + 1);
    struct output out = {.room = size - 1};
    out.buffer = buffer;
    /* Rust first: its older names are valid C++ too, but for the hash and the escapes. */
    bool done = length <= MAX_MANGLED_BYTES &&
                (demangle_rust(name, length, &out) || run(cplus_demangle_v3_callback, name, &out));
    return done ? buffer : name;
}

#else

const char *swi_demangle(const char *name, char *buffer, size_t size)
{
    if (size)
        *buffer = '\0';
    return name;
}

#endif
