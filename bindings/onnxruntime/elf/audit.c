/* The dynamic linker's auditor for `cameo exec`; see rtld-audit(7). It runs inside the linker, so it is C. */

#define _GNU_SOURCE
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *drop_in;

static int is_named(const char *path, const char *start) {
    const char *slash = strrchr(path, '/');
    return strncmp(slash != NULL ? slash + 1 : path, start, strlen(start)) == 0;
}

/* The user hears at once, since a service never ends. The file tells `cameo exec` that it need say no more. */
static void report(const char *message) {
    dprintf(STDERR_FILENO, "cameo: %s\n", message);
    const char *path = getenv("CAMEO_EXEC_REPORT");
    int file = path != NULL ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    if (file < 0) return;
    dprintf(file, "%s\n", message);
    close(file);
}

unsigned int la_version(unsigned int version) {
    drop_in = getenv("CAMEO_EXEC_LIBRARY");
    return drop_in == NULL ? 0 : version < LAV_CURRENT ? version : LAV_CURRENT;
}

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned int flag) {
    (void)cookie;
    /* A wheel's own copy of a library has a hash after its name. */
    int is_runtime = is_named(name, "libonnxruntime.so") || is_named(name, "onnxruntime.so") ||
                     (is_named(name, "libonnxruntime-") && !is_named(name, "libonnxruntime-genai") &&
                      !is_named(name, "libonnxruntime-extensions"));
    return (char *)(flag == LA_SER_ORIG && is_runtime ? drop_in : name);
}

unsigned int la_objopen(struct link_map *map, Lmid_t space, uintptr_t *cookie) {
    (void)space, (void)cookie;
    if (strcmp(map->l_name, drop_in) == 0) report("the switch took: Cameo is loaded in place of ONNX Runtime");
    if (is_named(map->l_name, "onnxruntime_pybind11_state"))
        report("Python's onnxruntime package has its engine linked in, and cannot be switched: install cameo-onnx, "
               "and call cameo_onnx.install_as_onnxruntime() before importing it");
    return 0;
}
