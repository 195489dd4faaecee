/* Sequences of aarch64 instructions. */
#include "base/arch/idioms.h"

#include <string.h>

enum { WORDS = sizeof(struct swi_code_window) / sizeof(uint32_t), AT_PC = WORDS / 2 };

bool swi_is_in_spin_loop(const struct swi_code_window *code)
{
    const uint32_t yield = 0xd503203f, wfe = 0xd503205f, isb = 0xd5033fdf;
    uint32_t words[WORDS];
    memcpy(words, code, sizeof words);
    for (size_t i = AT_PC - 2; i <= AT_PC + 1; i++)
        if (words[i] == yield || words[i] == wfe || words[i] == isb)
            return true;
    return false;
}

bool swi_is_in_generic_syscall(const struct swi_code_window *code)
{
    const uint32_t mov_x6_x7 = 0xaa0703e6, svc = 0xd4000001;
    uint32_t words[WORDS];
    memcpy(words, code, sizeof words);
    return words[AT_PC - 2] == mov_x6_x7 && words[AT_PC - 1] == svc;
}
