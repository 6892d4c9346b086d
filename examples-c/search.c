/* Semantic search: ranks the lines of a file by how near their meaning is to a query's.
 * scripts/example-models fetches MiniLM for it. */

#include <cameo/cameo.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SHOWN = 5 };

static void check(cameo_error *error) {
    if (error) {
        fprintf(stderr, "%s\n", cameo_error_get_message(error));
        exit(1);
    }
}

static void *resized(void *memory, size_t size) {
    if (!(memory = realloc(memory, size))) {
        perror("search");
        exit(1);
    }
    return memory;
}

static char *read_input(void) {
    char *text = NULL;
    size_t size = 0;
    do {
        text = resized(text, 2 * size + 4096);
        size += fread(text + size, 1, size + 4095, stdin);
    } while (!feof(stdin) && !ferror(stdin));
    text[size] = '\0';
    return text;
}

/* A vector of length 1 for each text, in a tensor of [count, width]. */
static cameo_tensor *embed(const cameo_embedder *embedder, const char *const *texts, size_t count, const char *role) {
    cameo_text_results *results;
    cameo_tensor *vectors;
    check(cameo_embed(embedder, texts, NULL, count, role, NULL, &results));
    check(cameo_text_results_get_values(results, &vectors));
    cameo_delete_text_results(results);
    return vectors;
}

static const float *floats_of(const cameo_tensor *tensor, size_t *count) {
    const void *data;
    check(cameo_tensor_get_data(tensor, &data, count));
    *count /= sizeof(float);
    return data;
}

typedef struct {
    const char *line;
    float score;
} hit;

static int best_first(const void *left, const void *right) {
    float a = ((const hit *)left)->score, b = ((const hit *)right)->score;
    return (a < b) - (a > b);
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s FOLDER QUERY < LINES\n", argv[0]);
        return 2;
    }
    cameo_embedder_builder *builder;
    cameo_embedder *embedder;
    check(cameo_make_embedder_builder(&builder));
    check(cameo_embedder_builder_set_option(builder, "normalize", "true"));
    check(cameo_embedder_builder_set_option(builder, "overflow", "windows"));
    check(cameo_make_embedder(argv[1], builder, NULL, &embedder));
    cameo_delete_embedder_builder(builder);

    char *text = read_input();
    const char *query = argv[2], **lines = resized(NULL, (strlen(text) / 2 + 1) * sizeof *lines);
    size_t width, total, count = 0;
    for (char *line = strtok(text, "\r\n"); line; line = strtok(NULL, "\r\n")) lines[count++] = line;
    cameo_tensor *query_vector = embed(embedder, &query, 1, "query"), *vectors = embed(embedder, lines, count, "document");
    const float *wanted = floats_of(query_vector, &width), *vector = floats_of(vectors, &total);

    hit *hits = resized(NULL, (count + 1) * sizeof *hits);
    for (size_t row = 0; row < count; row++, vector += width) {
        hits[row] = (hit){lines[row], 0};
        for (size_t at = 0; at < width; at++) hits[row].score += vector[at] * wanted[at];
    }
    qsort(hits, count, sizeof *hits, best_first);
    for (size_t at = 0; at < count && at < SHOWN; at++) printf("%.3f %s\n", (double)hits[at].score, hits[at].line);

    free(hits);
    free(lines);
    free(text);
    cameo_delete_tensor(vectors);
    cameo_delete_tensor(query_vector);
    cameo_delete_embedder(embedder);
    return 0;
}
