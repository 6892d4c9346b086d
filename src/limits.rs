//! Every limit on input, with its reason.

/// The most dims of a tensor. NumPy stops at the same number.
pub const MAX_DIMS: usize = 64;

/// The largest size along one dim, and the most elements of a tensor with its empty dims left out.
/// It is past any address space, and leaves room for products with strides and element sizes.
pub const MAX_ELEMENTS: usize = if usize::BITS < 64 { 1 << 27 } else { 1 << 48 };

/// The most bytes of a model outside its weights, which is protobuf's own limit. It holds for the
/// file, and again with functions inlined and small constants folded.
pub const MAX_GRAPH_BYTES: u64 = 2 << 30;

/// The deepest nesting of subgraphs and functions. They are walked by recursion.
pub const MAX_NESTING: usize = 24;

/// The most nodes of a model with its functions inlined, which can double them at every level.
pub const MAX_NODES: usize = 1 << 20;

/// The most inputs, outputs, attributes and variables of all those nodes. One node can have any number.
pub const MAX_GRAPH_PARTS: usize = 1 << 23;

/// The most numbers in a list of dims, axes or sizes. A Split has one for each output.
pub const MAX_LIST_ITEMS: usize = 1 << 20;

/// The largest tensor, in bytes, that is read with the graph and takes part in inference.
/// Shapes, axes and scales are far smaller; weights stay in the file until a model is built.
pub const SMALL_TENSOR_BYTES: usize = 4 << 10;

/// The bytes by which folding a node may grow the constants. Larger results are computed in
/// each run, since a mask made by `Expand` is better not stored.
pub const MAX_FOLDED_GROWTH: usize = 1 << 20;

/// The most nodes behind one folded weight. It is computed anew for each use, by recursion.
pub const MAX_FOLDED_NODES: usize = 64;

/// The most folded nodes that each read all of one large constant for a small result. Any further ones
/// are computed in each run, where they share it.
pub const MAX_FOLDED_READS: usize = 64;

/// The elements that constant folding may read and write in any model. The rest is computed in each run, where a
/// timeout holds.
pub const FOLDING_WORK: usize = 1 << 24;

/// And for each byte of its weights. One of 2 bits is unpacked, dequantized, transposed and scaled.
pub const FOLDING_WORK_PER_WEIGHT_BYTE: usize = 128;

/// The bytes of folded constants that any model may keep.
pub const FOLDING_BYTES: usize = 64 << 20;

/// And for each byte of its weights. One of 2 bits grows 16 times as float32.
pub const FOLDING_BYTES_PER_WEIGHT_BYTE: usize = 32;

/// The most packed forms of one weight. Any further node that needs another packs it in each run.
pub const MAX_PACKED_FORMS: usize = 32;

/// How many times its stored size a sparse tensor may take as an attribute, other than a Constant's.
pub const MAX_SPARSE_GROWTH: usize = 64;

/// The most items of a sequence. Even an empty tensor takes memory there.
pub const MAX_SEQUENCE_ITEMS: usize = 1 << 22;

/// The most buffers that an arena keeps. A sequence can hold any number, and they are searched.
pub const MAX_ARENA_SLOTS: usize = 512;

/// The most input shapes for which a compiled tract model is kept.
#[cfg(feature = "tract")]
pub const MAX_TRACT_PLANS: usize = 16;

/// The most terms and factors of a symbolic dim. A larger one is simply unknown, which keeps
/// inference linear in the size of the graph.
pub const MAX_DIM_PARTS: usize = 48;

/// The largest kernel size, stride, dilation or pad of a window, so that their products fit.
pub const MAX_WINDOW_STEP: usize = 1 << 20;

/// The most inputs of an `Einsum`, each of which is compared with all others. NumPy stops here too.
pub const MAX_EINSUM_OPERANDS: usize = 64;

/// The most spatial dims of a sampled image. The pixels that one sample reads double with each.
pub const MAX_SAMPLED_AXES: usize = 6;

/// The most samples along one side of a bin of a region. The data decides it, by the region's size.
pub const MAX_BIN_SAMPLES: usize = 1 << 16;

/// The most nodes, and the most weights, of an ensemble of trees. They are numbered in 32 bits.
pub const MAX_TREE_NODES: usize = 1 << 30;

/// The most bytes of new strings from one node. A width or a broadcast can ask for any number.
pub const MAX_TEXT_BYTES: usize = 1 << 30;

/// The longest regular expression. A Unicode class of a few bytes takes kilobytes once parsed.
pub const MAX_PATTERN_BYTES: usize = 64 << 10;

/// The longest side of a picture, which is JPEG's own limit. It bounds a resizer's tables of weights.
pub const MAX_PICTURE_SIDE: usize = 65535;

/// The most pixels of a resized picture. A tiny picture can be given any size.
pub const MAX_RESIZED_PIXELS: usize = 1 << 27;

/// The largest tokenizer file. It is parsed in memory; the largest in use have about 35 MB.
pub const MAX_TOKENIZER_BYTES: u64 = 256 << 20;

/// The most ids of a vocabulary. A file may skip ids, and each takes memory.
pub const MAX_PIECES: usize = 1 << 22;

/// The most bytes of all the pieces of a vocabulary. Each can take several slots of its trie.
pub const MAX_VOCABULARY_BYTES: usize = 32 << 20;

/// The longest piece, which is SentencePiece's own limit. It bounds the work at each place in a text.
pub const MAX_PIECE_BYTES: usize = 8000;

/// The longest key or replacement of a normalization map, whose trie may be damaged into a cycle.
pub const MAX_MAPPED_BYTES: usize = 1024;

/// The most steps of one section of a `tokenizer.json`, which text passes by recursion, and the most
/// items of a template.
pub const MAX_TOKENIZER_STEPS: usize = 32;

/// The longest text to encode. Places in it have 32 bits, and each byte takes some tens in memory.
pub const MAX_ENCODED_BYTES: usize = 256 << 20;

/// The most bytes that a tokenizer's steps write for each of a text. Replacements can double it at every step.
pub const MAX_TEXT_GROWTH: usize = 128;

/// The most parts of a tokenizer's pattern, with its counted repetitions written out and the ranges of its classes.
pub const MAX_PATTERN_SIZE: usize = 1 << 19;

/// The most steps that backtracking takes for each byte of a text. Published patterns take some tens.
pub const MAX_PATTERN_STEPS: usize = 1024;

/// The most choices that backtracking keeps open for each byte of a text. Each takes memory.
pub const MAX_PATTERN_CHOICES: usize = 32;

/// The most tokens that a row is padded to on request.
pub const MAX_PADDING: usize = 1 << 24;

/// The most threads of one model.
pub const MAX_THREADS: usize = 1024;

/// The longest account of a failure in a message; the middle of a longer one is left out.
pub const MAX_MESSAGE_BYTES: usize = 16 << 10;

/// The most names that a message lists.
pub const MAX_NAMES_IN_MESSAGE: usize = 24;
