package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"

	"cameo"
)

type service struct {
	config
	embedder *embedder
	batcher  *batcher
	admitted chan struct{} // has an element for each request that is waiting or under way
}

func newService(embedder *embedder, c config) *service {
	return &service{c, embedder, newBatcher(embedder.embed, c.maxBatch), make(chan struct{}, c.maxRequests)}
}

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	body, err := s.answer(w, r)
	if err == nil {
		w.Write(body)
		return
	}
	refusal := refusalFor(err)
	if refusal.status == http.StatusTooManyRequests || refusal.status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(refusal.status)
	json.NewEncoder(w).Encode(refusal)
}

func (s *service) answer(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	// Before the body is read, so that this limit bounds memory too.
	select {
	case s.admitted <- struct{}{}:
		defer func() { <-s.admitted }()
	default:
		return nil, refuse(http.StatusTooManyRequests, "the queue is full, with %d requests", s.maxRequests)
	}
	ctx, cancel := context.WithTimeout(r.Context(), s.timeout)
	defer cancel()

	request, err := readRequest(http.MaxBytesReader(w, r.Body, s.maxBytes))
	if err != nil {
		return nil, err
	}
	texts, err := request.texts(s.embedder.width, s.maxInputs)
	if err != nil {
		return nil, err
	}
	tokens, err := s.countTokens(texts)
	if err != nil {
		return nil, err
	}
	vectors, err := s.batcher.submit(ctx, texts, tokens)
	if err != nil {
		return nil, err
	}
	return json.Marshal(request.reply(vectors, tokens))
}

func readRequest(body io.Reader) (r request, _ error) {
	bytes, err := io.ReadAll(body)
	if tooLarge := (*http.MaxBytesError)(nil); errors.As(err, &tooLarge) {
		return r, refuse(http.StatusRequestEntityTooLarge, "the request is over the limit of %d bytes", tooLarge.Limit)
	}
	if err == nil {
		err = json.Unmarshal(bytes, &r)
	}
	if err != nil {
		return r, refuse(http.StatusBadRequest, "cannot read the request as JSON: %v", err)
	}
	return r, nil
}

// countTokens also keeps a bad text out of the batches, where it would fail other requests.
func (s *service) countTokens(texts []string) ([]int, error) {
	tokens := make([]int, len(texts))
	for i, text := range texts {
		count, err := s.embedder.countTokens(text)
		switch {
		case errors.Is(err, cameo.ErrInvalidArgument):
			return nil, refuse(http.StatusBadRequest, "input %d: %v", i, err)
		case err != nil:
			return nil, err
		case count == 0:
			return nil, refuse(http.StatusBadRequest, "input %d has no tokens", i)
		case count > s.maxTokens && !s.truncate:
			return nil, refuse(http.StatusRequestEntityTooLarge, "input %d is over the limit of %d tokens", i, s.maxTokens)
		}
		tokens[i] = min(count, s.maxTokens)
	}
	return tokens, nil
}

func refusalFor(err error) *refusal {
	var refused *refusal
	switch {
	case errors.As(err, &refused):
		return refused
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return refuse(http.StatusServiceUnavailable, "the request was not done in time")
	case errors.Is(err, cameo.ErrResourceExhausted):
		return refuse(http.StatusServiceUnavailable, "%v", err)
	}
	log.Print(err)
	return refuse(http.StatusInternalServerError, "the model failed; the service's log has the cause")
}
