/* Continues a text with a language model, printing as it goes. scripts/example-models exports SmolLM2 for it. */

#include <cameo/cameo.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(cameo_error *error) {
    if (error) {
        fprintf(stderr, "%s\n", cameo_error_get_message(error));
        exit(1);
    }
}

int main(int argc, char **argv) {
    if (argc < 3 || argc > 4) {
        fprintf(stderr, "usage: %s FOLDER PROMPT [TOKENS]\n", argv[0]);
        return 2;
    }
    cameo_generator *generator;
    cameo_request *request;
    cameo_generation *generation;
    check(cameo_make_generator(argv[1], NULL, NULL, &generator));
    check(cameo_make_request(generator, &request));
    check(cameo_request_set_text(request, argv[2], strlen(argv[2])));
    check(cameo_request_set_option(request, "max_tokens", argc > 3 ? argv[3] : "100"));
    check(cameo_generate(generator, request, &generation));
    const char *text = argv[2];
    size_t length = strlen(text);
    for (int64_t id = 0; id >= 0;) {
        fwrite(text, 1, length, stdout);
        fflush(stdout);
        check(cameo_generation_next(generation, NULL, &id));
        if (id >= 0) check(cameo_generation_get_text(generation, &text, &length));
    }
    putchar('\n');
    cameo_delete_generation(generation);
    cameo_delete_request(request);
    cameo_delete_generator(generator);
    return 0;
}
