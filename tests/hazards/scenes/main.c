/* Plays the scene that its argument names. With none, lists the scenes. */
#include "tests/hazards/scenes/scene.h"

static struct {
    const char *name;
    void (*play)(void);
} scenes[128];
static size_t scene_count;

void add_scene(const char *name, void (*play)(void))
{
    scenes[scene_count].name = name;
    scenes[scene_count++].play = play;
}

int main(int argc, char **argv)
{
    CHECK(errno == 0);
    for (size_t i = 0; i < scene_count; i++) {
        if (argc == 1) {
            puts(scenes[i].name);
        } else if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].play();
            return 0;
        }
    }
    return argc == 1 ? 0 : 2;
}
