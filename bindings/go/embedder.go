package cameo

// #include "shim.h"
import "C"

import (
	"context"
	"runtime"
	"slices"
)

// An Embedder turns texts into vectors. The texts of all goroutines that share it run as the same batches.
type Embedder struct {
	handle           *handle[*C.cameo_embedder]
	width, maxLength C.size_t
}

// Embeddings have a vector for each text, in their order.
type Embeddings struct {
	Vectors [][]float32
	TextLengths
}

// TextLengths tell how long texts were.
type TextLengths struct {
	TokenCounts     []int // of each whole text, with its prompt or query and its special tokens
	TruncatedCounts []int // how many of those were cut off, because the text is longer than the model takes
}

// OpenEmbedder loads the model in a folder. The path may also be one of its ONNX files. Settings, such as
// With("pooling", "mean"), override the folder's.
func OpenEmbedder(path string, settings ...Setting) (*Embedder, error) {
	return OpenEmbedderContext(context.Background(), path, settings...)
}

// OpenEmbedderContext is like [OpenEmbedder], but stops when ctx ends.
func OpenEmbedderContext(ctx context.Context, path string, settings ...Setting) (*Embedder, error) {
	embedder, err := loader[*C.cameo_embedder_builder, *C.cameo_embedder]{
		func(out **C.cameo_embedder_builder) *C.cameo_error { return C.cameo_make_embedder_builder(out) },
		func(builder *C.cameo_embedder_builder, key, value *C.char) *C.cameo_error {
			return C.cameo_embedder_builder_set_option(builder, key, value)
		},
		func(builder *C.cameo_embedder_builder) { C.cameo_delete_embedder_builder(builder) },
		func(path *C.char, builder *C.cameo_embedder_builder, stop *C.cameo_run_options, out **C.cameo_embedder) *C.cameo_error {
			return C.cameo_make_embedder(path, builder, stop, out)
		},
	}.open(ctx, path, settings)
	if err != nil {
		return nil, err
	}
	e := &Embedder{handle: newHandle(embedder, func(e *C.cameo_embedder) { C.cameo_delete_embedder(e) })}
	known(C.cameo_embedder_get_width(embedder, &e.width))
	return e, check(C.cameo_embedder_get_max_length(embedder, &e.maxLength))
}

// Width returns the length of a vector.
func (e *Embedder) Width() int { return int(e.width) }

// MaxLength returns the most tokens of a text that the model sees at once.
func (e *Embedder) MaxLength() int { return int(e.maxLength) }

// Embed takes any number of texts, with the folder's default prompt if it has one.
func (e *Embedder) Embed(ctx context.Context, texts ...string) (*Embeddings, error) {
	return e.EmbedWithPrompt(ctx, "", texts...)
}

// EmbedWithPrompt puts the prompt of that name before each text: "query", "document", or one of the folder's.
func (e *Embedder) EmbedWithPrompt(ctx context.Context, name string, texts ...string) (*Embeddings, error) {
	var promptName *C.char
	if name != "" {
		promptName = cName(name)
	}
	return get(e.handle, func(embedder *C.cameo_embedder) (*Embeddings, error) {
		values, lengths, err := runTexts(ctx, texts, func(starts **C.char, sizes *C.size_t, stop *C.cameo_run_options, out **C.cameo_text_results) *C.cameo_error {
			return C.cameo_embed(embedder, starts, sizes, count(texts), promptName, stop, out)
		})
		if err != nil {
			return nil, err
		}
		return &Embeddings{slices.Collect(slices.Chunk(values, e.Width())), lengths}, nil
	})
}

// Close frees it.
func (e *Embedder) Close() error { return e.handle.close() }

type textCall func(starts **C.char, sizes *C.size_t, stop *C.cameo_run_options, out **C.cameo_text_results) *C.cameo_error

func runTexts(ctx context.Context, texts []string, call textCall) ([]float32, TextLengths, error) {
	var (
		pins    runtime.Pinner
		results *C.cameo_text_results
		lengths TextLengths
	)
	defer pins.Unpin()
	values, err := stoppable(ctx, func(stop *C.cameo_run_options) (*Tensor[float32], error) {
		starts, sizes := cTexts(&pins, texts)
		if err := check(call(starts, sizes, stop, &results)); err != nil {
			return nil, err
		}
		defer C.cameo_delete_text_results(results)
		lengths.TokenCounts, _ = readCounts(func(start **C.size_t, rows *C.size_t) *C.cameo_error {
			return C.cameo_text_results_get_token_counts(results, start, rows)
		})
		lengths.TruncatedCounts, _ = readCounts(func(start **C.size_t, rows *C.size_t) *C.cameo_error {
			return C.cameo_text_results_get_truncated_counts(results, start, rows)
		})
		return takeTensor[float32](func(out **C.cameo_tensor) *C.cameo_error { return C.cameo_text_results_get_values(results, out) })
	})
	if err != nil {
		return nil, lengths, err
	}
	return values.Data, lengths, nil
}
