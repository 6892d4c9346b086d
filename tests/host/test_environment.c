/* Every variable that the library asks for must be in the table of docs/hosting.md. */
#include "host.h"

static char manual[1 << 15];
static bool was_asked;

static bool is_documented(const char *name) {
    char quoted[256];
    snprintf(quoted, sizeof quoted, "`%s`", strncmp(name, "TRACT_", 6) == 0 ? "TRACT_*" : name);
    return strstr(strstr(manual, "## Environment"), quoted) != NULL;
}

char *getenv(const char *name) {
    check(is_documented(name), "an undocumented variable", name);
    was_asked = true;
    return NULL;
}

int main(void) {
    FILE *file = fopen(SOURCE_DIR "/docs/hosting.md", "r");
    CHECK(file != NULL && fread(manual, 1, sizeof manual - 1, file) > 0 && fclose(file) == 0);
    tour();
    CHECK(was_asked);
}
