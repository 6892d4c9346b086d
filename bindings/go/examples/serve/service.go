package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"path/filepath"

	"cameo"
)

type object = map[string]any

// A service has no batching of its own: the library merges the calls of concurrent requests.
type service struct {
	config
	embedder  *cameo.Embedder
	reranker  *cameo.Reranker
	generator *cameo.Generator
	admitted  chan struct{} // has an element for each request that is waiting or under way
}

func newService(c config) (s *service, err error) {
	s = &service{config: c, admitted: make(chan struct{}, c.maxRequests)}
	settings := []cameo.Setting{cameo.With("threads", c.threads), cameo.With("precision", c.precision)}
	if c.chatFolder != "" {
		s.generator, err = cameo.OpenGenerator(c.chatFolder, settings...)
	}
	if settings = append(settings, cameo.With("overflow", c.overflow)); c.rerankerFolder != "" && err == nil {
		s.reranker, err = cameo.OpenReranker(c.rerankerFolder, settings...)
	}
	if c.pooling != "" {
		settings = append(settings, cameo.With("pooling", c.pooling))
	}
	if c.embedderFolder != "" && err == nil {
		s.embedder, err = cameo.OpenEmbedder(c.embedderFolder, settings...)
	}
	return s, err
}

func (s *service) routes() http.Handler {
	routes, models := http.NewServeMux(), []object{}
	add := func(folder, path string, handler http.Handler) {
		if folder != "" {
			routes.Handle("POST "+path, handler)
			models = append(models, object{"id": filepath.Base(folder), "object": "model", "created": 0, "owned_by": "cameo"})
		}
	}
	add(s.embedderFolder, "/v1/embeddings", route(s, s.embed))
	add(s.rerankerFolder, "/v1/rerank", route(s, s.rerank))
	add(s.chatFolder, "/v1/chat/completions", route(s, s.chat))
	routes.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) { reply(w, object{"object": "list", "data": models}) })
	routes.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) { reply(w, object{"status": "ok"}) })
	return routes
}

// route bounds a request, reads it as an R, and sends the error that handle returns.
func route[R any](s *service, handle func(context.Context, http.ResponseWriter, R) error) http.HandlerFunc {
	answer := func(w http.ResponseWriter, r *http.Request) error {
		// Before the body is read, so that this limit bounds memory too.
		select {
		case s.admitted <- struct{}{}:
			defer func() { <-s.admitted }()
		default:
			return refuse(http.StatusTooManyRequests, "the queue is full, with %d requests", s.maxRequests)
		}
		var request R
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, s.maxBytes))
		if tooLarge := (*http.MaxBytesError)(nil); errors.As(err, &tooLarge) {
			return refuse(http.StatusRequestEntityTooLarge, "the request is over the limit of %d bytes", s.maxBytes)
		}
		if err = errors.Join(err, json.Unmarshal(body, &request)); err != nil {
			return refuse(http.StatusBadRequest, "cannot read the request: %v", err)
		}
		ctx, cancel := context.WithTimeout(r.Context(), s.timeout)
		defer cancel()
		return handle(ctx, w, request)
	}
	return func(w http.ResponseWriter, r *http.Request) {
		if err := answer(w, r); err != nil {
			refused := refusalFor(err)
			if refused.status == http.StatusTooManyRequests || refused.status == http.StatusServiceUnavailable {
				w.Header().Set("Retry-After", "1")
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(refused.status)
			json.NewEncoder(w).Encode(refused)
		}
	}
}

func reply(w http.ResponseWriter, body object) error {
	encoded, err := json.Marshal(body)
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		w.Write(encoded)
	}
	return err
}

// A refusal is an error that the client is told of.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

func refuse(status int, format string, arguments ...any) *refusal {
	return &refusal{status, fmt.Sprintf(format, arguments...)}
}

func (r *refusal) MarshalJSON() ([]byte, error) {
	kind := "invalid_request_error"
	if r.status >= http.StatusTooManyRequests {
		kind = "server_error"
	}
	return json.Marshal(object{"error": object{"message": r.message, "type": kind, "param": nil, "code": nil}})
}

func refusalFor(err error) *refusal {
	var (
		refused *refusal
		failure *cameo.Error
	)
	switch {
	case errors.As(err, &refused):
		return refused
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return refuse(http.StatusServiceUnavailable, "the request was not done in time")
	case errors.As(err, &failure) && failure.Reason == "too_long":
		return refuse(http.StatusRequestEntityTooLarge, "%s", failure.Message)
	case errors.Is(err, cameo.ErrInvalidArgument), errors.Is(err, cameo.ErrOutOfRange):
		return refuse(http.StatusBadRequest, "%s", failure.Message)
	case errors.Is(err, cameo.ErrResourceExhausted):
		return refuse(http.StatusServiceUnavailable, "%s", failure.Message)
	}
	log.Print(err)
	return refuse(http.StatusInternalServerError, "the model failed; the service's log has the cause")
}

// texts are a string or a list of strings. Token ids would be those of another model's tokenizer.
type texts []string

func (t *texts) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = fmt.Appendf(nil, "[%s]", data)
	}
	return json.Unmarshal(data, (*[]string)(t))
}
