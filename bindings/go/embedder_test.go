package cameo_test

import (
	"context"
	"testing"

	"cameo"
)

// Each token has a fixed vector: "cat" has [1, 0], "dog" has [0, 1], and the others have zeros. A score counts the cats.
const embedderFolder, rerankerFolder = "../../tests/folders/embedder", "../../tests/folders/reranker"

func TestTextsBecomeVectorsInTheirOrder(t *testing.T) {
	e := must(cameo.OpenEmbedder(embedderFolder, cameo.With("max_length", 4)))
	defer e.Close()
	expectEqual(t, []int{e.Width(), e.MaxLength()}, []int{2, 4})
	expectEqual(t, *must(e.Embed(t.Context(), "cat", "dog dog cat", "")), cameo.Embeddings{
		Vectors:     [][]float32{{1, 0}, {0, 1}, {0, 0}},
		TextLengths: cameo.TextLengths{TokenCounts: []int{3, 5, 2}, TruncatedCounts: []int{0, 1, 0}},
	})
	expectEqual(t, must(e.EmbedWithPrompt(t.Context(), "query", "")).Vectors, [][]float32{{0, 1}})
	expectEqual(t, len(must(e.Embed(t.Context())).Vectors), 0)
	expectError(t, errorOf(e.EmbedWithPrompt(t.Context(), "title", "cat")), cameo.ErrInvalidArgument, "title")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	expectError(t, errorOf(e.Embed(ctx, "cat")), context.Canceled, "stopped")
}

func TestPassagesAreScored(t *testing.T) {
	r := must(cameo.OpenReranker(rerankerFolder, cameo.With("overflow", "error")))
	defer r.Close()
	expectEqual(t, must(r.Score(t.Context(), "dog", "cat cat", "sleep")).Scores, []float32{2, 0})
	expectEqual(t, r.MaxLength(), 8)
	expectError(t, errorOf(r.Score(t.Context(), "dog", "cat", "cat cat cat cat cat")), cameo.ErrOutOfRange, "text 1: it has 9 tokens")
}
