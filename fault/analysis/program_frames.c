/* Tells the program's own frames from those of its runtime. */
#include "fault/analysis/program_frames.h"

#include "report/text/frames.h"

#include <string.h>

static bool starts_with_any(const char *name, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

/* A static program has libc inside it, where only names tell it apart. */
static bool is_runtime_function(const char *name)
{
    static const char *const prefixes[] = {"__",       "_IO_", "_int_",
                                           "pthread_", "sem_", "libc_start_main"};
    return starts_with_any(name, prefixes, SWI_COUNT_OF(prefixes));
}

bool swi_is_programs_frame(const struct swi_profile *profile, uint32_t frame)
{
    static const char *const libraries[] = {"libc.so", "libc-",     "libpthread",   "ld-",
                                            "libm.so", "libstdc++", "libc++",       "libgcc_s",
                                            "[vdso]",  "libasan",   "libstackwatch"};
    uint32_t module = profile->frames.at[frame].module;
    return module &&
           !starts_with_any(swi_module_name(profile, module), libraries, SWI_COUNT_OF(libraries)) &&
           !is_runtime_function(swi_profile_string(profile, profile->frames.at[frame].name));
}

uint32_t swi_programs_part(const struct swi_profile *profile, uint32_t stack)
{
    for (uint32_t part = stack; part; part = profile->stacks.at[part].caller)
        if (swi_is_programs_frame(profile, profile->stacks.at[part].frame))
            return part;
    return stack;
}
