package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"net/http"
	"slices"

	"cameo"
)

type embeddingRequest struct {
	Model          string
	Input          texts
	EncodingFormat string `json:"encoding_format"`
	Dimensions     int
	PromptName     string `json:"prompt_name"`
}

type rerankRequest struct {
	Model, Query string
	Documents    texts
	TopN         int `json:"top_n"`
}

func (s *service) checkCount(inputs texts) error {
	switch {
	case len(inputs) == 0:
		return refuse(http.StatusBadRequest, "there are no texts")
	case len(inputs) > s.maxInputs:
		return refuse(http.StatusRequestEntityTooLarge, "there are %d texts, and the limit is %d", len(inputs), s.maxInputs)
	}
	return nil
}

func usage(lengths cameo.TextLengths) object {
	total := 0
	for i, count := range lengths.TokenCounts {
		total += count - lengths.TruncatedCounts[i]
	}
	return object{"prompt_tokens": total, "total_tokens": total}
}

func (s *service) embed(ctx context.Context, w http.ResponseWriter, r embeddingRequest) error {
	switch err := s.checkCount(r.Input); {
	case err != nil:
		return err
	case !slices.Contains([]string{"", "float", "base64"}, r.EncodingFormat):
		return refuse(http.StatusBadRequest, "encoding_format is %q, not float or base64", r.EncodingFormat)
	case r.Dimensions != 0 && r.Dimensions != s.embedder.Width():
		return refuse(http.StatusBadRequest, "dimensions is %d, and this model has %d", r.Dimensions, s.embedder.Width())
	}
	found, err := s.embedder.EmbedWithPrompt(ctx, r.PromptName, r.Input...)
	if err != nil {
		return err
	}
	data := make([]object, len(found.Vectors))
	for i, vector := range found.Vectors {
		data[i] = object{"object": "embedding", "index": i, "embedding": vector, "truncated": found.TruncatedCounts[i]}
		if r.EncodingFormat == "base64" { // as JSON has bytes
			data[i]["embedding"], _ = binary.Append(nil, binary.LittleEndian, vector)
		}
	}
	return reply(w, object{"object": "list", "model": r.Model, "data": data, "usage": usage(found.TextLengths)})
}

func (s *service) rerank(ctx context.Context, w http.ResponseWriter, r rerankRequest) error {
	if err := s.checkCount(r.Documents); err != nil {
		return err
	}
	found, err := s.reranker.Score(ctx, r.Query, r.Documents...)
	if err != nil {
		return err
	}
	results := make([]object, len(found.Scores))
	for i, score := range found.Scores {
		results[i] = object{"index": i, "relevance_score": score, "truncated": found.TruncatedCounts[i]}
	}
	slices.SortStableFunc(results, func(a, b object) int {
		return cmp.Compare(b["relevance_score"].(float32), a["relevance_score"].(float32))
	})
	if r.TopN > 0 {
		results = results[:min(r.TopN, len(results))]
	}
	return reply(w, object{"model": r.Model, "results": results, "usage": usage(found.TextLengths)})
}
