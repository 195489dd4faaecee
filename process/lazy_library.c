/* Loads a library when it is first needed. It then stays. Each failure is taken from dlerror(), so
 * that the host's next call of that does not tell of it. */
#include "process/lazy_library.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

int swi_load_lazy_library(const char *library, const char *const *names, size_t count, void *table,
                          struct swi_error *error)
{
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        return swi_fail(error, -ENOENT, "%s; install that library", dlerror());
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(handle, names[i]);
        if (!function)
            return swi_fail(error, -ENOSYS, "%s; install a newer %s", dlerror(), library);
        memcpy((char *)table + i * sizeof function, &function, sizeof function);
    }
    return 0;
}
