/* Shortens demangled names. It works on their text, because stored logs and DWARF give no mangled
 * name that a demangler could print more briefly. */
#include "report/text/short_name.h"

#include "report/text/frames.h"

#include <string.h>

/* Each '<' that turns out to be a comparison costs one more pass over the name. */
enum { COMPARISONS_MAX = 8 };

struct shortening {
    const char *at;
    const char *end;
    char *buffer;
    size_t used;
    unsigned comparisons;
    bool has_parameters; /* the last thing read was a parameter list, or a qualifier after one */
};

static bool is_word_byte(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
           (byte >= '0' && byte <= '9') || byte == '_' || byte == '$' || byte & 0x80;
}

static bool comes_next(const struct shortening *name, const char *text)
{
    size_t size = strlen(text);
    return (size_t)(name->end - name->at) >= size && memcmp(name->at, text, size) == 0;
}

static bool skip(struct shortening *name, const char *text)
{
    bool found = comes_next(name, text);
    name->at += found ? strlen(text) : 0;
    return found;
}

static void append(struct shortening *name, const char *text, size_t size)
{
    size = SWI_MIN(size, SWI_SHORT_NAME_BYTES - 1 - name->used);
    memcpy(name->buffer + name->used, text, size);
    name->used += size;
}

static void copy(struct shortening *name, size_t size)
{
    append(name, name->at, size);
    name->at += size;
}

static bool drop_ending(struct shortening *name, const char *text)
{
    size_t size = strlen(text);
    bool found = name->used >= size && memcmp(name->buffer + name->used - size, text, size) == 0;
    name->used -= found ? size : 0;
    return found;
}

/* The bracket that closes the one at `open`, or NULL. Inside other brackets, '<' and '>' may be
 * operators, and do not count. */
static const char *closing_bracket(const char *open, const char *end)
{
    int angles = 0;
    int others = 0;
    for (const char *at = open; at < end; at++) {
        others +=
            (*at == '(' || *at == '[' || *at == '{') - (*at == ')' || *at == ']' || *at == '}');
        if (!others && *open == '<')
            angles += (*at == '<') - (*at == '>' && at[-1] != '-');
        if (others <= 0 && !angles)
            return at;
    }
    return NULL;
}

static void skip_brackets(struct shortening *name)
{
    const char *close = closing_bracket(name->at, name->end);
    bool was_cut = name->end[-1] == '.';
    if (close)
        name->at = close + 1;
    else if (*name->at == '<' && !was_cut && name->comparisons++ < COMPARISONS_MAX)
        name->at++;
    else
        name->at = name->end;
}

/* What follows the word "operator". A conversion's type runs up to the parameters. */
static void copy_operator(struct shortening *name)
{
    size_t left = (size_t)(name->end - name->at);
    size_t size = comes_next(name, "()") || comes_next(name, "[]") ? 2
                  : comes_next(name, " ") || comes_next(name, "\"\"")
                      ? strcspn(name->at, "(<")
                      : strspn(name->at, "+-*/%^&|~!=<>,");
    copy(name, SWI_MIN(size, left));
    if (comes_next(name, " <"))
        name->at++;
}

static void copy_word(struct shortening *name)
{
    const char *word = name->at;
    while (name->at < name->end && is_word_byte(*name->at))
        name->at++;
    size_t size = (size_t)(name->at - word);
    if (size > 2 && memcmp(word, "$_", 2) == 0) { /* clang's name for a lambda */
        append(name, "{lambda}", strlen("{lambda}"));
        return;
    }
    append(name, word, size);
    if (size == strlen("operator") && memcmp(word, "operator", size) == 0)
        copy_operator(name);
}

/* "{lambda(int)#2}", "{closure#0}" and "{{closure}}" keep only their words. */
static void copy_braces(struct shortening *name)
{
    const char *words = name->at + strspn(name->at, "{");
    skip_brackets(name);
    append(name, "{", 1);
    if (words < name->at)
        append(name, words, SWI_MIN(strcspn(words, "(<#:}"), (size_t)(name->at - words)));
    append(name, "}", 1);
}

static void read_name(struct shortening *name);

/* Rust's "<Type as Trait>::method" goes by the type, or by the trait if the type has no path. */
static void copy_rust_receiver(struct shortening *name, const char *close)
{
    const char *end = name->end;
    const char *as = name->at + 1;
    for (int depth = 0; as < close && (depth || !swi_starts_with(as, " as ")); as++)
        depth += (*as == '<') - (*as == '>' && as[-1] != '-');
    bool has_path = memmem(name->at, (size_t)(as - name->at), "::", 2) != NULL;
    bool by_type = as == close || (has_path && !strchr("[(", name->at[1]));
    name->at = by_type ? name->at + 1 : as + 4;
    name->end = by_type ? as : close;
    name->at += strspn(name->at, "&*<");
    if (name->at < name->end)
        read_name(name);
    name->at = close + 1;
    name->end = end;
    name->has_parameters = false;
}

/* A space ends a return type or words such as "virtual thunk to", unless a qualifier follows. */
static void read_space(struct shortening *name)
{
    name->at++;
    if (skip(name, "(*") || skip(name, "(&")) { /* it returns a pointer to a function or array */
        name->used = 0;
        return;
    }
    if (name->has_parameters) {
        while (name->at < name->end && (is_word_byte(*name->at) || *name->at == '&'))
            name->at++;
    } else if (comes_next(name, "(") && !comes_next(name, "(anonymous")) { /* decltype's operand */
        skip_brackets(name);
    } else if (!comes_next(name, "[")) {
        name->used = 0;
    }
}

static void read_name(struct shortening *name)
{
    while (name->at < name->end) {
        char next = *name->at;
        if (skip(name, "(anonymous namespace)::"))
            continue;
        if (next == ' ') {
            read_space(name);
            continue;
        }
        if (next == ')')
            return;
        name->has_parameters = next == '(';
        if (next == '<')
            drop_ending(name, "::"); /* Rust's "parse::<u32>" */
        if (next == '(' || next == '<' || next == '[')
            skip_brackets(name);
        else if (next == '{')
            copy_braces(name);
        else if (is_word_byte(next))
            copy_word(name);
        else
            copy(name, 1);
    }
}

/* A lambda's call operator, and the function that a pointer to it calls, are the lambda. */
static void drop_lambda_call(struct shortening *name)
{
    if (drop_ending(name, "{lambda}::operator()") || drop_ending(name, "{lambda}::_FUN") ||
        drop_ending(name, "{lambda}::__invoke"))
        append(name, "{lambda}", strlen("{lambda}"));
}

/* Where the suffixes start that compilers give their copies of a function. Any other dot is part of
 * the name, as in Go. */
static const char *find_clone_suffix(const char *name, const char *end)
{
    static const char *const suffixes[] = {
        ".cold", ".isra.",      ".constprop.",   ".part.",   ".lto_priv.", ".llvm.",
        ".abi0", ".localalias", ".specialized.", ".__uniq.", "._omp_fn.",
    };
    for (const char *dot = name + 1; dot < end && (dot = memchr(dot, '.', (size_t)(end - dot)));
         dot++) {
        if (dot[1] && dot + 1 + strspn(dot + 1, "0123456789") == end)
            return dot;
        for (size_t i = 0; i < SWI_COUNT_OF(suffixes); i++) {
            size_t size = strlen(suffixes[i]);
            if (strncmp(dot, suffixes[i], size) == 0 &&
                (dot[size - 1] == '.' || !is_word_byte(dot[size])))
                return dot;
        }
    }
    return end;
}

/* Go's "main.(*T).Run" and Python's "run (app.py:3)" have a dot or a space before their bracket. */
static bool is_cxx_or_rust(const char *name)
{
    const char *bracket = strpbrk(name, "(<");
    return strstr(name, "::") || strstr(name, ">(") || strstr(name, "[abi:") ||
           (bracket && bracket > name && bracket[-1] != '.' && bracket[-1] != ' ');
}

static const char *finish(struct shortening *name)
{
    name->buffer[name->used] = '\0';
    return name->buffer;
}

const char *swi_short_name(const char *name, char buffer[SWI_SHORT_NAME_BYTES])
{
    const char *end = name + strlen(name);
    struct shortening shortening = {.at = name, .end = end};
    shortening.buffer = buffer;
    if (is_cxx_or_rust(name)) {
        const char *close = *name == '<' ? closing_bracket(name, end) : NULL;
        if (close)
            copy_rust_receiver(&shortening, close);
        read_name(&shortening);
        drop_lambda_call(&shortening);
    }
    if (!shortening.used)
        append(&shortening, name, (size_t)(end - name));
    finish(&shortening);
    shortening.used = (size_t)(find_clone_suffix(buffer, buffer + shortening.used) - buffer);
    return finish(&shortening);
}

static bool is_lambda_wrapper(const char *short_name)
{
    static const char *const wrappers[] = {
        "std::_Function_handler::_M_invoke",
        "std::thread::_State_impl::_M_run",
        "std::__1::__function::__func::operator()",
        "std::__1::__thread_proxy",
    };
    for (size_t i = 0; i < SWI_COUNT_OF(wrappers); i++)
        if (strcmp(short_name, wrappers[i]) == 0)
            return true;
    return false;
}

/* Shortens the first lambda among a name's template arguments. False if there is none. */
static bool shorten_first_lambda(const char *name, char buffer[SWI_SHORT_NAME_BYTES])
{
    const char *lambda = strstr(name, "::{lambda(");
    lambda = lambda ? lambda : strstr(name, "::$_");
    if (!lambda)
        return false;
    const char *start = lambda;
    for (int depth = 0; start > name && (depth || !strchr("<(,", start[-1])); start--)
        depth += (start[-1] == ')' || start[-1] == '>') - (start[-1] == '(' || start[-1] == '<');
    struct shortening shortening = {.at = start, .end = lambda};
    shortening.buffer = buffer;
    read_name(&shortening);
    append(&shortening, "::{lambda}", strlen("::{lambda}"));
    finish(&shortening);
    return start > name;
}

const char *swi_frame_short_name(const struct swi_profile *profile, uint32_t frame,
                                 char buffer[SWI_SHORT_NAME_BYTES])
{
    const struct swi_frame *details = &profile->frames.at[frame];
    const char *name = swi_profile_string(profile, details->name);
    /* Marks, and the names that runtimes give their own code, follow no grammar that is known. */
    if (swi_frame_is_mark(details) || *swi_module_name(profile, details->module) == '[') {
        struct shortening whole = {.buffer = buffer};
        append(&whole, name, strlen(name));
        return finish(&whole);
    }
    char lambda[SWI_SHORT_NAME_BYTES];
    if (is_lambda_wrapper(swi_short_name(name, buffer)) && shorten_first_lambda(name, lambda))
        memcpy(buffer, lambda, strlen(lambda) + 1);
    return buffer;
}

void swi_put_short_label(struct swi_writer *out, const struct swi_profile *profile, uint32_t frame)
{
    char name[SWI_SHORT_NAME_BYTES];
    if (!(profile->frames.at[frame].flags & SWI_FRAME_SCRIPT) &&
        *swi_frame_short_name(profile, frame, name))
        swi_print(out, "%s", name);
    else
        swi_put_frame_label(out, profile, frame);
}
