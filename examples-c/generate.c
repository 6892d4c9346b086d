/* Continues a text with a language model, printing as it goes. The KV cache stays in the model, as state.
 * scripts/example-models exports SmolLM2 for it. */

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

/* The inputs are the ids, their mask and then the cache. The outputs are the logits and then the cache. */
static cameo_model *open_decoder(const char *path) {
    cameo_model_data *data;
    cameo_profile_table *table;
    cameo_model_builder *builder;
    cameo_model *model;
    size_t outputs;
    check(cameo_make_model_data_from_onnx(path, &data));
    check(cameo_build_profile_table(NULL, data, &table));
    check(cameo_make_model_builder(table, &builder));
    check(cameo_model_data_get_output_count(data, &outputs));
    for (size_t index = 1; index < outputs; index++) {
        const cameo_port *input, *output;
        const char *past, *present;
        const int64_t *dims;
        size_t rank;
        cameo_tensor *empty;
        check(cameo_model_data_get_input_port(data, index + 1, &input));
        check(cameo_model_data_get_output_port(data, index, &output));
        check(cameo_port_get_name(input, &past));
        check(cameo_port_get_name(output, &present));
        check(cameo_port_get_dims(input, &dims, &rank));
        if (rank != 4) {
            fprintf(stderr, "\"%s\" is not a cache of [batch, heads, tokens, width]\n", past);
            exit(1);
        }
        check(cameo_make_tensor(CAMEO_FLOAT32, (int64_t[]){1, dims[1], 0, dims[3]}, 4, NULL, 0, &empty));
        check(cameo_model_builder_add_state(builder, past, present, empty));
        cameo_delete_tensor(empty);
    }
    check(cameo_build_model(builder, data, &model));
    cameo_delete_model_builder(builder);
    cameo_delete_profile_table(table);
    cameo_delete_model_data(data);
    return model;
}

static void set_row(cameo_model *model, const char *name, const int64_t *values, size_t count) {
    cameo_tensor *row;
    check(cameo_make_tensor(CAMEO_INT64, (int64_t[]){1, (int64_t)count}, 2, values, count * sizeof *values, &row));
    check(cameo_model_set_input(model, name, row));
    cameo_delete_tensor(row);
}

/* Runs the model, and gives the likeliest token to follow the last. */
static int64_t next_token(cameo_model *model) {
    const cameo_port *port;
    const char *name;
    cameo_tensor *logits;
    const int64_t *dims;
    const void *data;
    size_t rank, size;
    check(cameo_model_run(model, NULL));
    check(cameo_model_get_output_port(model, 0, &port));
    check(cameo_port_get_name(port, &name));
    check(cameo_model_get_output(model, name, &logits));
    check(cameo_tensor_get_dims(logits, &dims, &rank));
    check(cameo_tensor_get_data(logits, &data, &size));
    const float *last = (const float *)data + size / sizeof(float) - dims[rank - 1];
    int64_t best = 0;
    for (int64_t id = 1; id < dims[rank - 1]; id++) {
        if (last[id] > last[best]) best = id;
    }
    cameo_delete_tensor(logits);
    return best;
}

int main(int argc, char **argv) {
    int most = argc == 5 ? atoi(argv[4]) : 100;
    if (argc < 4 || argc > 5 || !argv[3][0] || most < 1) {
        fprintf(stderr, "usage: %s MODEL.onnx TOKENIZER.json PROMPT [TOKENS]\n", argv[0]);
        return 2;
    }
    cameo_model *model = open_decoder(argv[1]);
    cameo_tokenizer *tokenizer;
    cameo_encoding *prompt;
    cameo_tensor *prompt_ids;
    cameo_decoder *decoder;
    const void *ids;
    const char *text;
    size_t seen, length;
    int64_t end_of_turn, end_of_text;
    check(cameo_make_tokenizer_from_file(argv[2], &tokenizer));
    check(cameo_tokenizer_get_id(tokenizer, "<|im_end|>", strlen("<|im_end|>"), &end_of_turn));
    check(cameo_tokenizer_get_id(tokenizer, "<|endoftext|>", strlen("<|endoftext|>"), &end_of_text));
    check(cameo_tokenizer_encode(tokenizer, argv[3], strlen(argv[3]), &prompt));
    check(cameo_model_set_encoding(model, prompt));

    /* The decoder reads the prompt too, since some drop a space from the start of a text. */
    check(cameo_encoding_get_tensor(prompt, "input_ids", &prompt_ids));
    check(cameo_tensor_get_data(prompt_ids, &ids, &length));
    check(cameo_tensor_get_element_count(prompt_ids, &seen));
    check(cameo_make_decoder(tokenizer, &decoder));
    check(cameo_decoder_push(decoder, ids, seen, &text, &length));
    fwrite(text, 1, length, stdout);

    int64_t *ones = malloc((seen + (size_t)most) * sizeof *ones);
    if (!ones) return 1;
    for (size_t at = 0; at < seen + (size_t)most; at++) ones[at] = 1;
    for (int step = 0; step < most; step++) {
        int64_t id = next_token(model);
        if (id == end_of_turn || id == end_of_text) break;
        check(cameo_decoder_push(decoder, &id, 1, &text, &length));
        fwrite(text, 1, length, stdout);
        fflush(stdout);
        set_row(model, "input_ids", &id, 1);
        set_row(model, "attention_mask", ones, ++seen);
    }
    check(cameo_decoder_finish(decoder, &text, &length));
    puts(text);

    free(ones);
    cameo_delete_decoder(decoder);
    cameo_delete_tensor(prompt_ids);
    cameo_delete_encoding(prompt);
    cameo_delete_tokenizer(tokenizer);
    cameo_delete_model(model);
    return 0;
}
