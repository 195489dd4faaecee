/* Finds CPython in a module by the names that it exports for its extensions, which stripping
 * leaves. */
#include "symbolize/symtab.h"
#include "table/script_frames.h"
#include "unwind/python/python.h"

#include <errno.h>

static bool exports(const struct swi_elf *elf, const char *name)
{
    struct swi_symtab_entry entry;
    return swi_symtab_find_export(elf, name, &entry);
}

static enum swi_vm_match refuse(struct swi_error *refusal, const char *what)
{
    swi_error_set(refusal, -ENOTSUP, "%s", what);
    return SWI_VM_REFUSED;
}

static enum swi_vm_match recognize(struct swi_vm *vm, const struct swi_elf *elf, const char *path,
                                   struct swi_error *refusal)
{
    struct swi_symtab_entry runtime;
    struct swi_symtab_entry version;
    if (!elf->is_64 || !exports(elf, "PyEval_EvalCode"))
        return SWI_VM_ABSENT;
    if (!swi_symtab_find_export(elf, "Py_Version", &version))
        return refuse(refusal, "a CPython without Py_Version, as 3.10 and older are, and only 3.11 "
                               "to 3.15 are known");
    if (!swi_symtab_find_export(elf, "_PyRuntime", &runtime))
        return refuse(refusal, "a CPython that does not export _PyRuntime");
    if (exports(elf, "PyModule_Create2TraceRefs"))
        return refuse(refusal, "a CPython built with Py_TRACE_REFS, whose layout is not known");
    vm->fills_module = strstr(swi_base_name(path), "python") != NULL;
    vm->state.python =
        (struct swi_python){.runtime = elf->bias + runtime.start, .runtime_size = runtime.size};
    return swi_py_choose_layout(&vm->state.python, &elf->source,
                                swi_py_load(&elf->source, elf->bias + version.start, 0), refusal)
               ? SWI_VM_READABLE
               : SWI_VM_REFUSED;
}

const struct swi_language swi_python_language = {
    .name = "Python",
    .module = SWI_PYTHON_MODULE,
    .least_code_bytes = 512 << 10,
    .recognize = recognize,
    .read_stack = swi_py_read_stack,
    .explain_wait = swi_py_explain_wait,
};
