//! Every limit on input, with its reason.

/// Maximum rank of a tensor. NumPy has the same limit.
pub const MAX_DIMS: usize = 64;

/// Maximum size of one dim, and maximum element count of a tensor, ignoring dims of 0. It exceeds any address space,
/// and leaves headroom for multiplying by strides and element sizes.
pub const MAX_ELEMENTS: usize = if usize::BITS < 64 { 1 << 27 } else { 1 << 48 };

/// Maximum size of a model without its weights, which is protobuf's own limit. It applies to the file, and again after
/// functions are inlined and small constants folded.
pub const MAX_GRAPH_BYTES: u64 = 2 << 30;

/// Maximum nesting depth of subgraphs and functions, which are traversed recursively.
pub const MAX_NESTING: usize = 24;

/// Maximum node count of a model with its functions inlined. Inlining can double the count at every level.
pub const MAX_NODES: usize = 1 << 20;

/// Maximum total of inputs, outputs, attributes and variables over all nodes. One node can have any number.
pub const MAX_GRAPH_PARTS: usize = 1 << 23;

/// Maximum length of a list of dims, axes or sizes. A Split has one size for each output.
pub const MAX_LIST_ITEMS: usize = 1 << 20;

/// Maximum bytes of a tensor that is read with the graph and takes part in shape inference. Shapes, axes and scales are
/// far smaller; weights stay in the file until a model is built.
pub const SMALL_TENSOR_BYTES: usize = 4 << 10;

/// Maximum bytes by which folding one node may grow the constants. Larger results are computed in each run, since a
/// mask made by `Expand` is better not stored.
pub const MAX_FOLDED_GROWTH: usize = 1 << 20;

/// Maximum nodes in the expression of one folded weight, which is evaluated recursively for each use.
pub const MAX_FOLDED_NODES: usize = 64;

/// Maximum folded nodes that each read all of the same large constant to give a small result. Any further nodes are
/// computed in each run, where they share the constant.
pub const MAX_FOLDED_READS: usize = 64;

/// Base allowance of elements that constant folding may read and write. Work beyond the allowance is done in each run,
/// where a timeout applies.
pub const FOLDING_WORK: usize = 1 << 24;

/// Added to [`FOLDING_WORK`] for each byte of the model's weights. A 2-bit weight is unpacked, dequantized, transposed
/// and scaled.
pub const FOLDING_WORK_PER_WEIGHT_BYTE: usize = 128;

/// Base allowance of bytes of folded constants that a model may keep.
pub const FOLDING_BYTES: usize = 64 << 20;

/// Added to [`FOLDING_BYTES`] for each byte of the model's weights. A 2-bit weight grows 16 times as float32.
pub const FOLDING_BYTES_PER_WEIGHT_BYTE: usize = 32;

/// Maximum prepacked layouts of one weight. A node that needs yet another layout packs it in each run.
pub const MAX_PACKED_FORMS: usize = 32;

/// Maximum ratio of dense size to stored size for a sparse tensor attribute, other than a Constant's.
pub const MAX_SPARSE_GROWTH: usize = 64;

/// Maximum length of a sequence. Even an empty tensor takes memory in one.
pub const MAX_SEQUENCE_ITEMS: usize = 1 << 22;

/// Maximum buffers that an arena keeps. A sequence can hold any number, and the arena has to search them.
pub const MAX_ARENA_SLOTS: usize = 512;

/// Maximum input shapes for which a compiled tract model is cached.
#[cfg(feature = "tract")]
pub const MAX_TRACT_PLANS: usize = 16;

/// Maximum terms and factors of a symbolic dim. A larger expression becomes unknown, which keeps shape inference linear
/// in the size of the graph.
pub const MAX_DIM_PARTS: usize = 48;

/// Maximum kernel size, stride, dilation or pad of a window, so that multiplying them cannot overflow.
pub const MAX_WINDOW_STEP: usize = 1 << 20;

/// Maximum inputs of an `Einsum`, each of which is compared with all the others. NumPy has the same limit.
pub const MAX_EINSUM_OPERANDS: usize = 64;

/// Maximum spatial dims of a sampled image. Each dim doubles the pixels that one sample reads.
pub const MAX_SAMPLED_AXES: usize = 6;

/// Maximum samples along one side of a bin of a region of interest. The count depends on the region's size, which is
/// input data.
pub const MAX_BIN_SAMPLES: usize = 1 << 16;

/// Maximum nodes, and maximum weights, of a tree ensemble. Both have 32-bit indices.
pub const MAX_TREE_NODES: usize = 1 << 30;

/// Maximum bytes of new strings from one node. A width or a broadcast can ask for any amount.
pub const MAX_TEXT_BYTES: usize = 1 << 30;

/// Maximum length of a regular expression. A Unicode class of a few bytes takes kilobytes once parsed.
pub const MAX_PATTERN_BYTES: usize = 64 << 10;

/// Maximum width or height of a picture, which is JPEG's own limit. It bounds the resizer's weight tables.
pub const MAX_PICTURE_SIDE: usize = 65535;

/// Maximum pixels of a resized picture. Even a tiny picture can be resized to any size.
pub const MAX_RESIZED_PIXELS: usize = 1 << 27;

/// Maximum size of a tokenizer file, which is parsed in memory. The largest in use are about 35 MB.
pub const MAX_TOKENIZER_BYTES: u64 = 256 << 20;

/// Maximum ids of a vocabulary. A file may skip ids, and skipped ids take memory too.
pub const MAX_PIECES: usize = 1 << 22;

/// Maximum total bytes of a vocabulary's pieces. Each byte can take several slots of the trie.
pub const MAX_VOCABULARY_BYTES: usize = 32 << 20;

/// Maximum length of a piece, which is SentencePiece's own limit. It bounds the work at each position in a text.
pub const MAX_PIECE_BYTES: usize = 8000;

/// Maximum length of a key or replacement in a normalization map, whose trie may have a cycle if it is damaged.
pub const MAX_MAPPED_BYTES: usize = 1024;

/// Maximum steps in one section of a `tokenizer.json`, since they are applied recursively. Also the maximum items of a
/// post-processor's template.
pub const MAX_TOKENIZER_STEPS: usize = 32;

/// Maximum length of a text to encode. Offsets have 32 bits, and each byte takes tens of bytes of memory.
pub const MAX_ENCODED_BYTES: usize = 256 << 20;

/// Maximum bytes that a tokenizer's steps write for each input byte. Replacements can double a text at every step.
pub const MAX_TEXT_GROWTH: usize = 128;

/// Maximum size of a tokenizer's pattern: its nodes, with counted repetitions unrolled, plus the ranges of its classes.
pub const MAX_PATTERN_SIZE: usize = 1 << 19;

/// Maximum backtracking steps for each byte of a text. Published patterns take a few tens.
pub const MAX_PATTERN_STEPS: usize = 1024;

/// Maximum entries on the backtracking stack for each byte of a text. Each takes memory.
pub const MAX_PATTERN_CHOICES: usize = 32;

/// Maximum length that a row can be padded to on request.
pub const MAX_PADDING: usize = 1 << 24;

/// Maximum size of a configuration file or a chat template in a model's folder. The largest in use are about 1 MB.
pub const MAX_CONFIG_BYTES: u64 = 16 << 20;

/// Maximum context length of a generator. Each request keeps its ids.
pub const MAX_CONTEXT_TOKENS: usize = 1 << 24;

/// Maximum tokens that are drafted at once. Each needs a row of logits.
pub const MAX_DRAFT_TOKENS: usize = 64;

/// Base allowance of steps that a chat template may take, where a step is an instruction or 64 bytes of output.
#[cfg(feature = "chat")]
pub const TEMPLATE_FUEL: u64 = 1 << 20;

/// Added to [`TEMPLATE_FUEL`] for each byte of the messages. Some templates go through all messages for each.
#[cfg(feature = "chat")]
pub const TEMPLATE_FUEL_PER_BYTE: u64 = 32;

/// Maximum time of a chat template, whose comparisons of large values take few steps. A real one takes a millisecond.
#[cfg(feature = "chat")]
pub const TEMPLATE_TIME: std::time::Duration = std::time::Duration::from_secs(5);

/// Maximum nesting of a value in a chat template. The JSON of a request has up to 128 levels.
#[cfg(feature = "chat")]
pub const MAX_TEMPLATE_DEPTH: usize = 160;

/// Maximum threads of one model.
pub const MAX_THREADS: usize = 1024;

/// Maximum length of an error message, without its location prefixes. The middle of a longer message is left out.
pub const MAX_MESSAGE_BYTES: usize = 16 << 10;

/// Maximum names that an error message lists.
pub const MAX_NAMES_IN_MESSAGE: usize = 24;
