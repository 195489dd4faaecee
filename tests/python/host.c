/* python_host LIBPYTHON CODE: a program that loads the interpreter late, and has it run the code.
 */
#include <dlfcn.h>
#include <stdio.h>

static __attribute__((noinline)) int run_plugin(void *python, const char *code)
{
    void (*initialize)(void) = (void (*)(void))dlsym(python, "Py_Initialize");
    int (*run)(const char *) = (int (*)(const char *))dlsym(python, "PyRun_SimpleString");
    initialize();
    return run(code) != 0;
}

int main(int argc, char **argv)
{
    void *python = argc == 3 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    if (!python) {
        fprintf(stderr, "%s\n", argc == 3 ? dlerror() : "usage: python_host LIBPYTHON CODE");
        return 2;
    }
    /* Returning its own result would be a tail call, which takes main() off the stack. */
    return run_plugin(python, argv[2]) ? 3 : 0;
}
