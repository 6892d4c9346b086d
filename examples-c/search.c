/* Semantic search: ranks the lines of a file by how near their meaning is to a query's.
 * scripts/example-models fetches MiniLM for it. With --vectors, it prints each line's embedding. */

#include <cameo/cameo.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH = 16, SHOWN = 5 };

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
static cameo_tensor *embed(const cameo_tokenizer *tokenizer, cameo_model *model, const char *const *texts,
                           size_t count) {
    cameo_encoding *encoding;
    cameo_tensor *states, *mask, *means, *vectors;
    check(cameo_tokenizer_encode_batch(tokenizer, texts, NULL, NULL, NULL, count, &encoding));
    check(cameo_model_set_encoding(model, encoding));
    check(cameo_model_run(model, NULL));
    check(cameo_model_get_output(model, "last_hidden_state", &states));
    check(cameo_encoding_get_tensor(encoding, "attention_mask", &mask));
    check(cameo_tensor_pool(states, mask, CAMEO_POOLING_MEAN, &means));
    check(cameo_tensor_normalize(means, &vectors));
    cameo_delete_tensor(means);
    cameo_delete_tensor(mask);
    cameo_delete_tensor(states);
    cameo_delete_encoding(encoding);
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
    if (argc != 4) {
        fprintf(stderr, "usage: %s MODEL.onnx TOKENIZER.json QUERY|--vectors < LINES\n", argv[0]);
        return 2;
    }
    cameo_model *model;
    cameo_tokenizer *tokenizer;
    check(cameo_make_model_from_onnx(argv[1], &model));
    check(cameo_make_tokenizer_from_file(argv[2], &tokenizer));
    /* MiniLM's file cuts and pads every text to 128 tokens. sentence-transformers cuts at 256. */
    check(cameo_tokenizer_set_option(tokenizer, "max_length", "256"));
    check(cameo_tokenizer_set_option(tokenizer, "pad_to", "0"));

    const char *query = argv[3];
    bool prints_vectors = strcmp(query, "--vectors") == 0;
    cameo_tensor *query_vector = embed(tokenizer, model, &query, 1);
    size_t width, total, count = 0;
    const float *wanted = floats_of(query_vector, &width);

    hit *hits = NULL;
    char *text = read_input();
    for (char *line = strtok(text, "\r\n"); line;) {
        const char *batch[BATCH];
        size_t rows = 0;
        for (; line && rows < BATCH; line = strtok(NULL, "\r\n")) batch[rows++] = line;
        cameo_tensor *vectors = embed(tokenizer, model, batch, rows);
        const float *vector = floats_of(vectors, &total);
        hits = resized(hits, (count + rows) * sizeof *hits);
        for (size_t row = 0; row < rows; row++, vector += width) {
            float cosine = 0;
            for (size_t at = 0; at < width; at++) {
                cosine += vector[at] * wanted[at];
                if (prints_vectors) printf("%.9g%c", (double)vector[at], at + 1 < width ? ' ' : '\n');
            }
            hits[count++] = (hit){batch[row], cosine};
        }
        cameo_delete_tensor(vectors);
    }
    if (count > 0 && !prints_vectors) {
        qsort(hits, count, sizeof *hits, best_first);
        for (size_t at = 0; at < count && at < SHOWN; at++) printf("%.3f %s\n", (double)hits[at].score, hits[at].line);
    }

    free(hits);
    free(text);
    cameo_delete_tensor(query_vector);
    cameo_delete_tokenizer(tokenizer);
    cameo_delete_model(model);
    return 0;
}
