/* The one table of the code that is not the program's own. */
#include "fault/analysis/runtime_frames.h"

#include "fault/analysis/python.h"
#include "report/text/frames.h"
#include "report/text/short_name.h"

#include <string.h>

enum subject {
    MODULE,        /* the last part of its path */
    FUNCTION,      /* its short name */
    RUST_FUNCTION, /* a C++ program may well have a namespace "core" of its own */
    INLINED_FILE,  /* DWARF gives many inlined functions no scope, so only their file tells */
};

/* Patterns are separated by spaces. Each '*' stands for any text, and '?' for one byte. */
static const struct {
    enum subject subject;
    const char *patterns;
} runtimes[] = {
    /* libc. A static program has it inside, where only names tell it apart. */
    {MODULE, "libc.so* libc-2.* libpthread* libm.so* libm-2.* librt.so* librt-2.* libdl.so* "
             "libdl-2.* ld-linux* ld-musl* ld-2.* [vdso]"},
    {FUNCTION,
     "__* _IO_* _int_* _dl_* pthread_* sem_* futex_wait* libc_start_main* _start _start_c "
     "start_thread clone clone3 syscall abort raise gsignal kill malloc calloc realloc "
     "free cfree malloc_printerr malloc_consolidate munmap_chunk unlink_chunk sysmalloc "
     "memcpy memmove memset memcmp strcpy strncpy strlen strcmp read write poll ppoll "
     "select epoll_wait nanosleep clock_nanosleep usleep sleep pause"},
    {INLINED_FILE, "*/include/*bits/*"},

    /* C++. A name that is too long to demangle stays as it is. A lambda that is inlined has no name
     * but "operator()", and counts as the function around it. */
    {MODULE, "libstdc++* libc++* libgcc_s* libunwind*"},
    {FUNCTION, "std::* _ZSt* _ZNSt* _ZNKSt* _Unwind_* operator?new* operator?delete* operator() "
               "execute_native_thread_routine abort_message demangling_terminate_handler"},
    {INLINED_FILE, "*/include/c++/*"},

    /* Rust */
    {MODULE, "libstd-*.so"},
    {FUNCTION, "rust_panic* rust_begin_unwind rust_eh_personality"},
    {RUST_FUNCTION, "core::* alloc::* panic_abort::* panic_unwind::* hashbrown::* parking_lot*::*"},
    {INLINED_FILE, "/rustc/* */rustlib/src/* library/*.rs"},

    /* Go */
    {FUNCTION, "runtime.* runtime/* internal/* sync.* syscall.* time.Sleep _cgo_* x_cgo_* "
               "*._Cfunc_* crosscall* gosave_systemstack_switch"},

    /* Allocators and sanitizers */
    {MODULE, "libjemalloc* libtcmalloc* libmimalloc* libasan* libtsan* libubsan* libclang_rt*"},
    {FUNCTION, "je_* tcmalloc::*"},

    /* The locks, loops and fatal messages of libraries that serve as a runtime */
    {MODULE, "libglib-2.0* libgobject-2.0* libabsl_* libglog*"},
    {FUNCTION, "absl::* AbslInternal* google::LogMessage* qAbort qt_assert* qt_message_fatal "
               "QMessageLogger::fatal os::abort VMError::* node::Abort node::Assert V8_Fatal "
               "v8::base::OS::Abort Py_FatalError _Py_FatalError*"},

    {MODULE, "libstackwatch*"},
    {FUNCTION, "swi_*"},
};

/* Whether `text` fits the pattern that ends at the next space. */
static bool fits(const char *pattern, const char *text)
{
    const char *after_star = NULL;
    const char *retry = NULL;
    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = text;
        } else if (*pattern == '?' || (*pattern == *text && *text != ' ')) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++retry;
        } else {
            return false;
        }
    }
    pattern += strspn(pattern, "*");
    return !*pattern || *pattern == ' ';
}

static const char *next_pattern(const char *pattern)
{
    const char *space = strchr(pattern, ' ');
    return space ? space + 1 : NULL;
}

static bool is_listed(enum subject subject, const char *text)
{
    for (size_t i = 0; *text && i < SWI_COUNT_OF(runtimes); i++) {
        const char *pattern = runtimes[i].subject == subject ? runtimes[i].patterns : NULL;
        for (; pattern; pattern = next_pattern(pattern))
            if (fits(pattern, text))
                return true;
    }
    return false;
}

/* A C++ name ends with its parameters and their qualifiers. A Rust name has none. */
static bool has_parameters(const char *name)
{
    const char *close = strrchr(name, ')');
    return close && !strpbrk(close, ">:");
}

bool swi_is_runtime_frame(const struct swi_profile *profile, uint32_t frame)
{
    const struct swi_frame *details = &profile->frames.at[frame];
    char name[SWI_SHORT_NAME_BYTES];
    if (details->flags & SWI_FRAME_SCRIPT)
        return swi_script_origin_of(profile, frame) == SWI_ORIGIN_STANDARD_LIBRARY;
    return details->flags & SWI_FRAME_VM ||
           is_listed(MODULE, swi_module_name(profile, details->module)) ||
           is_listed(FUNCTION, swi_frame_short_name(profile, frame, name)) ||
           (!has_parameters(swi_profile_string(profile, details->name)) &&
            is_listed(RUST_FUNCTION, name)) ||
           (details->inline_depth &&
            is_listed(INLINED_FILE, swi_profile_string(profile, details->file)));
}
