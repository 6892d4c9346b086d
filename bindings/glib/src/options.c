/* The library's options as properties. */
#include "private.h"

/**
 * GCameoOptions:
 *
 * Properties that a constructor reads once. It passes on only those that were set, and gives an
 * error for a value that is wrong, since setting a property cannot fail.
 */
struct _GCameoOptions {
    GObject parent;
    GHashTable *values; /* from GParamSpec to GValue */
    GRWLock lock;
};

G_DEFINE_ABSTRACT_TYPE(GCameoOptions, gcameo_options, G_TYPE_OBJECT)

static void free_value(gpointer value) {
    g_value_unset(value);
    g_free(value);
}

static void gcameo_options_init(GCameoOptions *self) {
    self->values = g_hash_table_new_full(NULL, NULL, NULL, free_value);
}

static void gcameo_options_finalize(GObject *object) {
    GCameoOptions *self = GCAMEO_OPTIONS(object);
    g_hash_table_unref(self->values);
    g_rw_lock_clear(&self->lock);
    G_OBJECT_CLASS(gcameo_options_parent_class)->finalize(object);
}

static void gcameo_options_class_init(GCameoOptionsClass *klass) {
    G_OBJECT_CLASS(klass)->finalize = gcameo_options_finalize;
}

static void set_option(GObject *object, G_GNUC_UNUSED guint id, const GValue *value, GParamSpec *spec) {
    GCameoOptions *self = GCAMEO_OPTIONS(object);
    GValue *copy = g_value_init(g_new0(GValue, 1), spec->value_type);
    g_value_copy(value, copy);
    WRITING(self);
    g_hash_table_insert(self->values, spec, copy);
}

static void get_option(GObject *object, G_GNUC_UNUSED guint id, GValue *value, GParamSpec *spec) {
    GCameoOptions *self = GCAMEO_OPTIONS(object);
    READING(self);
    const GValue *stored = g_hash_table_lookup(self->values, spec);
    g_value_copy(stored != NULL ? stored : g_param_spec_get_default_value(spec), value);
}

static char *with_underscores(const char *name) {
    return g_strdelimit(g_strdup(name), "-", '_');
}

static char *spell(GParamSpec *spec, const GValue *value) {
    if (G_VALUE_HOLDS_BOOLEAN(value)) return g_strdup(g_value_get_boolean(value) ? "true" : "false");
    if (G_VALUE_HOLDS_STRING(value)) return g_value_dup_string(value);
    if (!G_VALUE_HOLDS_ENUM(value)) return g_strdup_value_contents(value);
    const GEnumValue *choice = g_enum_get_value(G_PARAM_SPEC_ENUM(spec)->enum_class, g_value_get_enum(value));
    return choice != NULL ? with_underscores(choice->value_nick) : g_strdup_printf("%d", g_value_get_enum(value));
}

GStrv _gcameo_options_list(gpointer options) {
    if (options == NULL) return g_new0(char *, 1);
    GCameoOptions *self = options;
    READING(self);
    GStrv settings = g_new0(char *, 2 * g_hash_table_size(self->values) + 1), next = settings;
    GHashTableIter values;
    g_hash_table_iter_init(&values, self->values);
    for (gpointer spec, value; g_hash_table_iter_next(&values, &spec, &value);) {
        char *text = spell(spec, value);
        if (text == NULL) continue;
        *next++ = with_underscores(g_param_spec_get_name(spec));
        *next++ = text;
    }
    return settings;
}

/* GObject logs a warning for a value outside a property's range, and drops it. So these properties
 * take every value of their type, and the library refuses those that are wrong. */

#define FLAGS (G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS)

static GParamSpec *flag(const char *name, gboolean initial, const char *blurb) {
    return g_param_spec_boolean(name, NULL, blurb, initial, FLAGS);
}

static GParamSpec *number(const char *name, guint initial, const char *blurb) {
    return g_param_spec_uint(name, NULL, blurb, 0, G_MAXUINT, initial, FLAGS);
}

static GParamSpec *text(const char *name, const char *blurb) {
    return g_param_spec_string(name, NULL, blurb, NULL, FLAGS);
}

static void accept_any_value(gpointer klass, G_GNUC_UNUSED gpointer data) {
    G_PARAM_SPEC_CLASS(klass)->value_validate = NULL;
}

/* Its default is the first of the enumeration. */
static GParamSpec *choice(const char *name, GType enumeration, const char *blurb) {
    static gsize type;
    if (g_once_init_enter(&type))
        g_once_init_leave(&type, g_type_register_static_simple(G_TYPE_PARAM_ENUM, "GCameoParamChoice",
                                                               sizeof(GParamSpecClass), accept_any_value,
                                                               sizeof(GParamSpecEnum), NULL, 0));
    GParamSpec *spec = g_param_spec_internal(type, name, NULL, blurb, FLAGS);
    spec->value_type = enumeration;
    G_PARAM_SPEC_ENUM(spec)->enum_class = g_type_class_ref(enumeration);
    return spec;
}

#define DEFINE_OPTIONS(Name, name, ...)                                                                                \
    struct _GCameo##Name {                                                                                             \
        GCameoOptions parent;                                                                                          \
    };                                                                                                                 \
    G_DEFINE_TYPE(GCameo##Name, gcameo_##name, GCAMEO_TYPE_OPTIONS)                                                    \
    static void gcameo_##name##_class_init(GCameo##Name##Class *klass) {                                               \
        GParamSpec *specs[] = {NULL, __VA_ARGS__};                                                                     \
        G_OBJECT_CLASS(klass)->set_property = set_option;                                                              \
        G_OBJECT_CLASS(klass)->get_property = get_option;                                                              \
        g_object_class_install_properties(G_OBJECT_CLASS(klass), G_N_ELEMENTS(specs), specs);                          \
    }                                                                                                                  \
    static void gcameo_##name##_init(G_GNUC_UNUSED GCameo##Name *self) {}

#define CPU_OPTIONS                                                                                                    \
    number("threads", 0, "The threads of a run; 0 is as many as the process may use"),                                 \
    choice("precision", GCAMEO_TYPE_PRECISION, "The type in which weights are multiplied"),                            \
    g_param_spec_uint64("memory-limit", NULL, "Bytes for a model and its clones; 0 is any", 0, G_MAXUINT64, 0, FLAGS), \
    flag("optimize", TRUE, "Whether to fuse nodes and choose layouts")

#define ENCODER_OPTIONS                                                                                                \
    CPU_OPTIONS, number("max-length", 0, "The most tokens that the model sees at once; 0 is the folder's"),            \
    choice("overflow", GCAMEO_TYPE_OVERFLOW, "What becomes of a longer text")

/**
 * GCameoModelOptions:
 *
 * How a model is built and run.
 */
DEFINE_OPTIONS(ModelOptions, model_options, CPU_OPTIONS,
    choice("backend", GCAMEO_TYPE_BACKEND, "What runs the model"),
    number("device", 0, "The number of the GPU"))

GCameoModelOptions *gcameo_model_options_new(void) {
    return g_object_new(GCAMEO_TYPE_MODEL_OPTIONS, NULL);
}

/**
 * GCameoTokenizerOptions:
 *
 * How text becomes rows of ids. What is not set here stays as the tokenizer's file has it.
 */
DEFINE_OPTIONS(TokenizerOptions, tokenizer_options,
    flag("add-special-tokens", TRUE, "Whether to add the tokens that the file puts around a text"),
    flag("literal-special-tokens", FALSE, "Whether an added token in a text is plain text"),
    flag("skip-special-tokens", TRUE, "Whether decoding leaves special tokens out"),
    text("first-token", "A piece to put at the start of each row"),
    text("last-token", "A piece to put at the end of each row"),
    number("max-length", 0, "The most tokens of a row, with its special ones; 0 is any"),
    choice("truncation", GCAMEO_TYPE_TRUNCATION, "Which text of a pair loses tokens"),
    choice("truncation-side", GCAMEO_TYPE_SIDE, "The end of a text that is cut"),
    number("pad-to", 0, "The least length of a row"),
    number("pad-to-multiple-of", 0, "What the length of a row is a multiple of"),
    choice("padding-side", GCAMEO_TYPE_SIDE, "The end of a row that is padded"),
    text("pad-token", "The piece to pad with"))

GCameoTokenizerOptions *gcameo_tokenizer_options_new(void) {
    return g_object_new(GCAMEO_TYPE_TOKENIZER_OPTIONS, NULL);
}

/**
 * GCameoPixelOptions:
 *
 * How a picture becomes a tensor.
 */
DEFINE_OPTIONS(PixelOptions, pixel_options,
    choice("channels", GCAMEO_TYPE_CHANNELS, "The tensor's channels"),
    choice("layout", GCAMEO_TYPE_LAYOUT, "The order of the tensor's dimensions"),
    choice("fit", GCAMEO_TYPE_FIT, "How a picture of other proportions fills the tensor"),
    number("shorter-side", 0, "What a crop resizes the shorter side to; 0 just covers the tensor"),
    choice("align", GCAMEO_TYPE_ALIGN, "Where a cropped or padded picture lies"),
    number("pad", 114, "The level of the padding, up to 255; unless it is set, a crop has 0"),
    choice("filter", GCAMEO_TYPE_FILTER, "How the picture is resized"),
    number("white", 1, "The float that level 255 stands for: 1 or 255"))

GCameoPixelOptions *gcameo_pixel_options_new(void) {
    return g_object_new(GCAMEO_TYPE_PIXEL_OPTIONS, NULL);
}

/**
 * GCameoGeneratorOptions:
 *
 * How a generator is loaded. What is not set here stays as the model's folder has it.
 */
DEFINE_OPTIONS(GeneratorOptions, generator_options, CPU_OPTIONS,
    number("context-length", 0, "The most tokens of a prompt and its answer; 0 is the folder's"),
    text("cache-type", "The type of the KV cache: model, f32 or f16"),
    g_param_spec_uint64("cache-limit", NULL, "Bytes for the KV cache; 0 is any", 0, G_MAXUINT64, 0, FLAGS),
    text("chat-template", "A Jinja template, in place of the folder's"))

GCameoGeneratorOptions *gcameo_generator_options_new(void) {
    return g_object_new(GCAMEO_TYPE_GENERATOR_OPTIONS, NULL);
}

/**
 * GCameoEmbedderOptions:
 *
 * How an embedder is loaded. What is not set here stays as the model's folder has it.
 */
DEFINE_OPTIONS(EmbedderOptions, embedder_options, ENCODER_OPTIONS,
    text("pooling", "A mode of sentence-transformers, such as mean, cls or lasttoken"),
    flag("normalize", FALSE, "Whether each vector gets a length of 1"),
    text("query-prompt", "What is put before a text under the prompt name query"),
    text("document-prompt", "What is put before a text under the prompt name document"))

GCameoEmbedderOptions *gcameo_embedder_options_new(void) {
    return g_object_new(GCAMEO_TYPE_EMBEDDER_OPTIONS, NULL);
}

/**
 * GCameoRerankerOptions:
 *
 * How a reranker is loaded. What is not set here stays as the model's folder has it.
 */
DEFINE_OPTIONS(RerankerOptions, reranker_options, ENCODER_OPTIONS,
    text("activation", "What makes a score of a logit: sigmoid or identity"))

GCameoRerankerOptions *gcameo_reranker_options_new(void) {
    return g_object_new(GCAMEO_TYPE_RERANKER_OPTIONS, NULL);
}
