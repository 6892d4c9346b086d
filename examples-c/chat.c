/* Answers each line of standard input, and remembers the conversation. Usage: chat FOLDER */
#include <cameo/cameo.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(cameo_error *error) {
    if (error) fprintf(stderr, "%s\n", cameo_error_get_message(error)), exit(1);
}

int main(int argc, char **argv) {
    cameo_generator *generator;
    cameo_request *request;
    check(cameo_make_generator(argc > 1 ? argv[1] : ".", NULL, NULL, &generator));
    check(cameo_make_request(generator, &request));
    for (char line[1 << 16]; fgets(line, sizeof line, stdin); putchar('\n')) {
        cameo_generation *generation;
        const char *text;
        char *answer = NULL;
        size_t length, total = 0;
        check(cameo_request_add_message(request, "user", line, strcspn(line, "\r\n")));
        check(cameo_generate(generator, request, &generation));
        for (int64_t id; check(cameo_generation_next(generation, NULL, &id)), id >= 0; total += length) {
            check(cameo_generation_get_text(generation, &text, &length));
            if (!(answer = realloc(answer, total + length + 1))) return 1;
            fwrite(memcpy(answer + total, text, length), 1, length, stdout);
            fflush(stdout);
        }
        check(cameo_request_add_message(request, "assistant", answer, total));
        cameo_delete_generation(generation);
        free(answer);
    }
    cameo_delete_request(request);
    cameo_delete_generator(generator);
    return 0;
}
