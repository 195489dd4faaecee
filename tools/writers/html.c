/* The page: page.html with its style, its script and the profile put in. */
#include "tools/writers/page_data.h"

#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

/* The assembler finds the files through -I, so no build system needs a generator. */
#define EMBED(name, files)                                                                         \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name ":\n"              \
            ".irp file," files "\n.incbin \"tools/writers/page/\\file\"\n.endr\n"                  \
            ".byte 0\n.popsection");                                                               \
    extern const char(name)[] __attribute__((visibility("hidden")))

EMBED(swi_page_html, "page.html");
EMBED(swi_page_css, "page.css");
/* Each module comes after those that it imports. */
EMBED(swi_page_modules, "dom.js,format.js,profile.js,threads.js,view.js,tree.js,search.js,flame.js,"
                        "table.js,activity.js,lane.js,axis.js,timeline.js,stack.js,chain.js,"
                        "fault.js,header.js,controls.js,main.js");

/* A page that loads nothing cannot import. So the modules become one, without their import lines,
 * and no two of them may define the same name. */
static void put_script(struct swi_writer *out)
{
    for (const char *line = swi_page_modules, *end; (end = strchr(line, '\n')); line = end + 1)
        if (!swi_starts_with(line, "import "))
            swi_put(out, line, (size_t)(end - line) + 1);
}

/* Puts what the @NAME@ at `slot` stands for. */
static void fill_slot(struct swi_writer *out, struct swi_selection *selection, const char *slot,
                      const uint64_t nonce[2])
{
    if (swi_starts_with(slot, "@NONCE@"))
        swi_print(out, "%016" PRIx64 "%016" PRIx64, nonce[0], nonce[1]);
    else if (swi_starts_with(slot, "@STYLE@"))
        swi_put_string(out, swi_page_css);
    else if (swi_starts_with(slot, "@DATA@"))
        swi_write_page_data(out, selection);
    else
        put_script(out);
}

/* The page's policy runs only what carries the nonce, which no profile can know beforehand. */
int swi_write_html(struct swi_writer *out, struct swi_selection *selection)
{
    uint64_t nonce[2];
    if (getrandom(nonce, sizeof nonce, 0) != sizeof nonce)
        return swi_fail(selection->error, -EIO, "getrandom: %s", strerror(errno));
    const char *rest = swi_page_html;
    for (const char *slot; (slot = strchr(rest, '@')); rest = strchr(slot + 1, '@') + 1) {
        swi_put(out, rest, (size_t)(slot - rest));
        fill_slot(out, selection, slot, nonce);
    }
    swi_put_string(out, rest);
    return 0;
}
