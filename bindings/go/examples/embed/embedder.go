package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"cameo"
)

// An embedder turns texts into vectors of length 1.
type embedder struct {
	model     *cameo.Model
	output    string
	pooling   cameo.Pooling
	tokenizer *cameo.Tokenizer
	width     int
}

func newEmbedder(model *cameo.Model, c config) (e *embedder, err error) {
	e = &embedder{model: model, output: model.Outputs()[0].Name, pooling: c.pooling}
	// A tokenizer's file may have truncation and padding of its own.
	if e.tokenizer, err = cameo.OpenTokenizer(c.tokenizer, cameo.With("max_length", c.maxTokens), cameo.With("pad_to", 0),
		cameo.With("pad_to_multiple_of", 0), cameo.With("padding_side", "right")); err != nil {
		return nil, err
	}
	// A model that does not suit the flags fails now, and not on some later request.
	vectors, err := e.embed(context.Background(), []string{"a", strings.Repeat("a ", c.maxTokens)})
	if err != nil {
		return nil, fmt.Errorf("cannot embed a batch of texts of up to %d tokens: %w", c.maxTokens, err)
	}
	e.width = len(vectors[0])
	return e, nil
}

func (e *embedder) close() {
	e.tokenizer.Close()
}

// countTokens includes those past the limit.
func (e *embedder) countTokens(text string) (int, error) {
	encoding, err := e.tokenizer.Encode(text)
	if err != nil {
		return 0, err
	}
	defer encoding.Close()
	ids, err := encoding.IDs()
	if err != nil {
		return 0, err
	}
	truncated, err := encoding.TruncatedCounts()
	if err != nil {
		return 0, err
	}
	return len(ids.Data) + truncated[0], nil
}

func (e *embedder) embed(ctx context.Context, texts []string) ([][]float32, error) {
	encoding, err := e.tokenizer.Encode(texts...)
	if err != nil {
		return nil, err
	}
	defer encoding.Close()
	mask, err := encoding.AttentionMask()
	if err != nil {
		return nil, err
	}
	outputs, err := e.model.Run(ctx, encoding)
	if err != nil {
		return nil, err
	}
	vectors, err := cameo.GetTensor[float32](outputs, e.output)
	if err != nil {
		return nil, err
	}
	if isPooled := len(vectors.Dims) == 2; !isPooled {
		if vectors, err = cameo.Pool(vectors, mask, e.pooling); err != nil {
			return nil, err
		}
	}
	if vectors.Dims[0] != int64(len(texts)) || vectors.Dims[1] == 0 {
		return nil, fmt.Errorf("the output %q has the dims %v, for %d texts", e.output, vectors.Dims, len(texts))
	}
	if vectors, err = cameo.Normalize(vectors); err != nil {
		return nil, err
	}
	return slices.Collect(slices.Chunk(vectors.Data, int(vectors.Dims[1]))), nil
}
