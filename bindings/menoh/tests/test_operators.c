/* Each operator that Menoh has, with the liberties that it takes. */
#include "graphs.h"

typedef struct {
    const char *dims, *values;
} array;

typedef struct {
    const char *op_type, *inputs, *attributes;
    array x, y;
    struct {
        const char *name;
        array value;
    } parameters[4];
} example;

#define SIGNS {"1 3", "-1 0 2"}
#define SQUARE {"1 1 2 2", "1 2 3 4"}
#define PLANES {"1 2 1 2", "1 2 3 4"}
#define NONE {{0}}

static const example EXAMPLES[] = {
    {"Abs", "x", "", SIGNS, {"1 3", "1 0 2"}, NONE},
    {"Add", "x b", "broadcast=1", SIGNS, {"1 3", "0 2 5"}, {{"b", {"1 3", "1 2 3"}}}},
    {"AveragePool", "x", "kernel_shape=[2 2]", SQUARE, {"1 1 1 1", "2.5"}, NONE},
    {"AveragePool", "x", "kernel_shape=[2 2];strides=[2 2];pads=[1 1 1 1]", SQUARE, SQUARE, NONE},
    {"AveragePool", "x", "kernel_shape=[2 2];strides=[2 2];pads=[1 1 1 1];count_include_pad=1", SQUARE,
     {"1 1 2 2", "0.25 0.5 0.75 1"}, NONE},
    {"BatchNormalization", "x scale bias mean var", "epsilon=1.0;is_test=1;spatial=1;momentum=0.9", PLANES,
     {"1 2 1 2", "10 11 21 22"},
     {{"scale", {"2", "2 3"}}, {"bias", {"2", "10 20"}}, {"mean", {"2", "1 2"}}, {"var", {"2", "3 8"}}}},
    {"Concat", "x b", "axis=1", SIGNS, {"1 4", "-1 0 2 7"}, {{"b", {"1 1", "7"}}}},
    {"Conv", "x w b", "", SQUARE, {"1 2 1 1", "11 -1"}, {{"w", {"2 1 2 2", "1 1 1 1 1 0 0 -1"}}, {"b", {"2", "1 2"}}}},
    {"Conv", "x w", "kernel_shape=[1 1];pads=[0 1]", SQUARE, {"1 1 2 4", "0 2 4 0 0 6 8 0"}, {{"w", {"1 1 1 1", "2"}}}},
    {"Conv", "x w", "group=2;dilations=[1 1]", PLANES, {"1 2 1 2", "2 4 9 12"}, {{"w", {"2 1 1 1", "2 3"}}}},
    {"ConvTranspose", "x w", "strides=[1 2];pads=[0 0 0 0];dilations=[1 1];output_padding=[0 0]", SQUARE,
     {"1 2 2 4", "1 0 2 0 3 0 4 0 0 -1 0 -2 0 -3 0 -4"}, {{"w", {"1 2 1 2", "1 0 0 -1"}}}},
    {"Dropout", "x", "ratio=0.5;is_test=1", SIGNS, SIGNS, NONE},
    {"Elu", "x", "alpha=2.0", SIGNS, {"1 3", "-1.264241 0 2"}, NONE},
    {"FC", "x w b", "", SIGNS, {"1 2", "6 10"}, {{"w", {"2 3", "1 2 3 4 5 6"}}, {"b", {"2", "1 2"}}}},
    {"FC", "x w b", "axis=1;axis_w=1", PLANES, {"1 1", "21"}, {{"w", {"1 2 1 2", "4 3 2 1"}}, {"b", {"1", "1"}}}},
    {"Gemm", "x w b", "transB=1;broadcast=1", PLANES, {"1 1", "21"}, {{"w", {"1 4", "4 3 2 1"}}, {"b", {"1", "1"}}}},
    {"Gemm", "x w b", "alpha=2.0;beta=3.0;transA=1", SIGNS, {"3 1", "-7 3 23"},
     {{"w", {"1 1", "5"}}, {"b", {"1", "1"}}}},
    {"GlobalAveragePool", "x", "", PLANES, {"1 2 1 1", "1.5 3.5"}, NONE},
    {"GlobalMaxPool", "x", "", PLANES, {"1 2 1 1", "2 4"}, NONE},
    {"Identity", "x", "", SIGNS, SIGNS, NONE},
    {"LeakyRelu", "x", "alpha=0.5", SIGNS, {"1 3", "-0.5 0 2"}, NONE},
    {"LRN", "x", "size=3;alpha=3.0;beta=1.0;bias=10.0", PLANES, {"1 2 1 2", "0.05 0.066667 0.15 0.133333"}, NONE},
    {"LRN", "x", "size=1.0;alpha=1.0;beta=1.0", PLANES, {"1 2 1 2", "0.5 0.4 0.3 0.235294"}, NONE},
    {"MaxPool", "x", "kernel_shape=[2 1];storage_order=0", SQUARE, {"1 1 1 2", "3 4"}, NONE},
    {"MaxPool", "x", "kernel_shape=[2 2];strides=[2 2];pads=[1 0]", SQUARE, {"1 1 2 1", "2 4"}, NONE},
    {"Mul", "x b", "", SIGNS, {"1 3", "-3 0 6"}, {{"b", {"", "3"}}}},
    {"Relu", "x", "", SIGNS, {"1 3", "0 0 2"}, NONE},
    {"Reshape", "x shape", "", PLANES, {"1 4", "1 2 3 4"}, {{"shape", {"2", "0 -1"}}}},
    {"Reshape", "x", "shape=[4 -1]", PLANES, {"4 1", "1 2 3 4"}, NONE},
    {"Sigmoid", "x", "", SIGNS, {"1 3", "0.268941 0.5 0.880797"}, NONE},
    {"Softmax", "x", "", SIGNS, {"1 3", "0.042010 0.114195 0.843795"}, NONE},
    {"Softmax", "x", "", PLANES, {"1 2 1 2", "0.119203 0.119203 0.880797 0.880797"}, NONE},
    {"Softmax", "x", "axis=3", PLANES, {"1 2 1 2", "0.268941 0.731059 0.268941 0.731059"}, NONE},
    {"Sqrt", "x", "", SQUARE, {"1 1 2 2", "1 1.414214 1.732051 2"}, NONE},
    {"Sum", "x x b", "", SIGNS, {"1 3", "-1 2 7"}, {{"b", {"1 3", "1 2 3"}}}},
    {"Tanh", "x", "", SIGNS, {"1 3", "-0.761594 0 0.964028"}, NONE},
    {"Transpose", "x", "", SIGNS, {"3 1", "-1 0 2"}, NONE},
    {"Transpose", "x", "perm=[0 2 3 1]", PLANES, {"1 1 2 2", "1 3 2 4"}, NONE},
};

static void check_example(const example *each, menoh_model_data_handle data) {
    menoh_model_handle model = new_model(data, each->x.dims, "y");
    menoh_delete_model_data(data);
    run_with(model, each->x.values);
    check_variable(model, "y", each->y.dims, each->y.values, each->op_type);
    menoh_delete_model(model);
}

int main(void) {
    for (const example *each = EXAMPLES; each < EXAMPLES + sizeof EXAMPLES / sizeof *EXAMPLES; each++) {
        graph *made = new_graph();
        node(made, each->op_type, each->inputs, "y", each->attributes);
        for (size_t at = 0; at < 4 && each->parameters[at].name != NULL; at++) {
            array value = each->parameters[at].value;
            parameter(made, each->parameters[at].name, value.dims, value.values);
        }
        /* Menoh pays no heed to a file's opset. */
        for (int64_t opset = 0; opset <= 9; opset++) check_example(each, load_file_of(made, opset));
        check_example(each, made->data);
        made->data = NULL;
        delete_graph(made);
    }
}
