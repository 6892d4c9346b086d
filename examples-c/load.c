/* Opens Cameo at run time, so the program builds and starts without it. It tries each path in turn.
 *
 *     cc load.c $(pkg-config --cflags cameo) -ldl -o load && ./load /opt/cameo/libcameo.so build/libcameo.so
 */
#include <cameo/cameo.h>
#include <stdio.h>
#include <stdlib.h>

typedef void (*any_function)(void);

#ifdef _WIN32
#include <windows.h>

#include <shellapi.h>

#define LONGEST_PATH 32768

/* The "A" functions lose what the code page lacks, so paths are UTF-8 here, and UTF-16 for the system. */
static const char *argument(char **argv, int index) {
    static char text[3 * LONGEST_PATH];
    int count;
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), &count);
    const bool converted =
        wide && index < count && WideCharToMultiByte(CP_UTF8, 0, wide[index], -1, text, sizeof text, NULL, NULL);
    LocalFree(wide);
    return converted ? text : argv[index];
}

static void *open_library(const char *path) {
    static wchar_t wide[LONGEST_PATH], full[LONGEST_PATH];
    if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, wide, LONGEST_PATH) ||
        !GetFullPathNameW(wide, LONGEST_PATH, full, NULL)) {
        fprintf(stderr, "%s: not a path (error %lu)\n", path, GetLastError());
        return NULL;
    }
    /* These flags want a full path, and keep the current folder out of the search for its dependencies. */
    HMODULE library = LoadLibraryExW(full, NULL, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    if (!library) {
        const DWORD cause = GetLastError();
        const bool missing = GetFileAttributesW(full) == INVALID_FILE_ATTRIBUTES;
        fprintf(stderr, "%s: %s (error %lu)\n", path, missing ? "no such file" : "cannot be loaded", cause);
    }
    return library;
}

static any_function find(void *library, const char *name) { return (any_function)GetProcAddress(library, name); }
static void close_library(void *library) { FreeLibrary(library); }

#else
#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

static const char *argument(char **argv, int index) { return argv[index]; }

static void *open_library(const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        const bool missing = access(path, F_OK) != 0 && errno == ENOENT;
        fprintf(stderr, "%s: %s (%s)\n", path, missing ? "no such file" : "cannot be loaded", dlerror());
    }
    return library;
}

static any_function find(void *library, const char *name) {
    /* ISO C has no cast from a pointer to data to one to a function. */
    union {
        void *data;
        any_function function;
    } symbol = {dlsym(library, name)};
    return symbol.function;
}

static void close_library(void *library) { dlclose(library); }
#endif

/* Gives the table, and leaves the library open for good; or says why not, and gives NULL. */
static const cameo_api *load_cameo(const char *path) {
    typedef const cameo_api *(*get_api_function)(uint32_t version);
    void *library = open_library(path);
    if (!library) return NULL;

    const get_api_function get_api = (get_api_function)find(library, "cameo_get_api");
    /* The newest table that both sides know. Even the first has get_version. */
    uint32_t version = CAMEO_API_VERSION;
    const cameo_api *api = NULL;
    while (get_api && version > 0 && !(api = get_api(version))) version--;
    if (version == CAMEO_API_VERSION && api) return api;

    if (!get_api) {
        fprintf(stderr, "%s: not Cameo: it has no cameo_get_api\n", path);
    } else {
        fprintf(stderr, "%s: too old: it has API version %u (Cameo %s), and this program needs %u (Cameo %s)\n", path,
                (unsigned)version, api ? api->get_version() : "unknown", (unsigned)CAMEO_API_VERSION, CAMEO_VERSION);
    }
    close_library(library);
    return NULL;
}

static const cameo_api *cameo;

static void check(cameo_error *error) {
    if (error == NULL) return;
    fprintf(stderr, "error: %s\n", cameo->error_get_message(error));
    cameo->delete_error(error);
    exit(EXIT_FAILURE);
}

static float square_root(float x) {
    float y;
    cameo_model_data_builder *graph;
    cameo_model_data *data;
    cameo_profile_table *table;
    cameo_model_builder *builder;
    cameo_model *model;
    check(cameo->make_model_data_builder(21, &graph));
    check(cameo->model_data_builder_add_input(graph, "x", CAMEO_FLOAT32, NULL, 0));
    check(cameo->model_data_builder_add_node(graph, "", "Sqrt", (const char *[]){"x"}, 1, (const char *[]){"y"}, 1));
    check(cameo->model_data_builder_add_output(graph, "y"));
    check(cameo->build_model_data(graph, &data));
    check(cameo->build_profile_table(NULL, data, &table));
    check(cameo->make_model_builder(table, &builder));
    check(cameo->model_builder_attach_external_buffer(builder, "x", &x, sizeof x));
    check(cameo->model_builder_attach_external_buffer(builder, "y", &y, sizeof y));
    check(cameo->build_model(builder, data, &model));
    check(cameo->model_run(model, NULL));

    cameo->delete_model(model);
    cameo->delete_model_builder(builder);
    cameo->delete_profile_table(table);
    cameo->delete_model_data(data);
    cameo->delete_model_data_builder(graph);
    return y;
}

int main(int argc, char **argv) {
    if (argc < 2) fprintf(stderr, "usage: %s LIBRARY...\n", argv[0]);
    for (int i = 1; i < argc && !cameo; i++) cameo = load_cameo(argument(argv, i));
    if (!cameo) return EXIT_FAILURE;

    printf("Cameo %s says that the square root of 49 is %g\n", cameo->get_version(), (double)square_root(49));
    return EXIT_SUCCESS;
}
