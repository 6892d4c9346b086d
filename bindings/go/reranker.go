package cameo

// #include "shim.h"
import "C"

import "context"

// A Reranker is a cross-encoder. The passages of all goroutines that share it run as the same batches.
type Reranker struct {
	handle    *handle[*C.cameo_reranker]
	maxLength C.size_t
}

// Relevance has a score for each passage, in their order. Higher is better.
type Relevance struct {
	Scores []float32
	TextLengths
}

// OpenReranker loads the model in a folder. The path may also be one of its ONNX files. Settings, such as
// With("overflow", "windows"), override the folder's.
func OpenReranker(path string, settings ...Setting) (*Reranker, error) {
	return OpenRerankerContext(context.Background(), path, settings...)
}

// OpenRerankerContext is like [OpenReranker], but stops when ctx ends.
func OpenRerankerContext(ctx context.Context, path string, settings ...Setting) (*Reranker, error) {
	reranker, err := loader[*C.cameo_reranker_builder, *C.cameo_reranker]{
		func(out **C.cameo_reranker_builder) *C.cameo_error { return C.cameo_make_reranker_builder(out) },
		func(builder *C.cameo_reranker_builder, key, value *C.char) *C.cameo_error {
			return C.cameo_reranker_builder_set_option(builder, key, value)
		},
		func(builder *C.cameo_reranker_builder) { C.cameo_delete_reranker_builder(builder) },
		func(path *C.char, builder *C.cameo_reranker_builder, stop *C.cameo_run_options, out **C.cameo_reranker) *C.cameo_error {
			return C.cameo_make_reranker(path, builder, stop, out)
		},
	}.open(ctx, path, settings)
	if err != nil {
		return nil, err
	}
	r := &Reranker{handle: newHandle(reranker, func(r *C.cameo_reranker) { C.cameo_delete_reranker(r) })}
	return r, check(C.cameo_reranker_get_max_length(reranker, &r.maxLength))
}

// MaxLength returns the most tokens of a query and a passage that the model sees at once.
func (r *Reranker) MaxLength() int { return int(r.maxLength) }

// Score tells how well each of any number of passages answers the query.
func (r *Reranker) Score(ctx context.Context, query string, passages ...string) (*Relevance, error) {
	return get(r.handle, func(reranker *C.cameo_reranker) (*Relevance, error) {
		scores, lengths, err := runTexts(ctx, passages, func(starts **C.char, sizes *C.size_t, stop *C.cameo_run_options, out **C.cameo_text_results) *C.cameo_error {
			return C.cameo_rerank(reranker, cText(query), C.size_t(len(query)), starts, sizes, count(passages), stop, out)
		})
		if err != nil {
			return nil, err
		}
		return &Relevance{scores, lengths}, nil
	})
}

// Close frees it.
func (r *Reranker) Close() error { return r.handle.close() }
