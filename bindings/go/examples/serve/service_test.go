package main

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"cameo"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type running struct {
	*service
	url  string
	stop func()
}

func start(t *testing.T, flags string) running {
	if err := cameo.Load(""); err != nil {
		t.Fatal(err)
	}
	folders := strings.ReplaceAll("-embedder @/embedder -reranker @/reranker -chat @/chat ", "@", "../../../../tests/folders")
	s, listener := must(newService(must(parseFlags(strings.Fields(folders+flags))))), must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- serve(ctx, listener, s) }()
	t.Cleanup(func() {
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	return running{s, "http://" + listener.Addr().String(), stop}
}

// An empty body makes it a GET.
func (r running) send(path, body string) *http.Response {
	if body == "" {
		return must(http.Get(r.url + path))
	}
	return must(http.Post(r.url+path, "application/json", strings.NewReader(body)))
}

func (r running) expect(t *testing.T, path, body string, status int, part string) {
	t.Helper()
	reply := r.send(path, body)
	defer reply.Body.Close()
	if text := string(must(io.ReadAll(reply.Body))); reply.StatusCode != status || !strings.Contains(text, part) {
		t.Errorf("%s %s: got %d %s, want %d with %s", path, body, reply.StatusCode, text, status, part)
	}
}

const (
	chat  = "/v1/chat/completions"
	hello = `{"messages": [{"role": "user", "content": "Hello"}]`
	// With the end of its turn ruled out, the model goes on for a million tokens.
	endless = hello + `, "logit_bias": {"257": -100}, "stream": true}`
)

func TestEachRouteHasTheCommonForm(t *testing.T) {
	r := start(t, "")
	r.expect(t, "/health", "", 200, `"ok"`)
	r.expect(t, "/v1/models", "", 200, `"id":"reranker"`)
	r.expect(t, "/v1/embeddings", `{"input": ["Cat", "dog sleep"], "dimensions": 2}`, 200, `{"embedding":[0,1],"index":1,`)
	r.expect(t, "/v1/embeddings", `{"input": "cat", "encoding_format": "base64"}`, 200, `"embedding":"AACAPwAAAAA="`)
	r.expect(t, "/v1/rerank", `{"query": "dog", "documents": ["sleep", "cat"], "top_n": 1}`, 200, `[{"index":1,"relevance_score":1,"truncated":0}]`)
	r.expect(t, chat, hello+`}`, 200, `"finish_reason":"stop","index":0,"message":{"content":"Hi, é!"`)
	r.expect(t, chat, hello+`, "max_tokens": 2, "stop": null}`, 200, `"finish_reason":"length","index":0,"message":{"content":"Hi"`)
	r.expect(t, chat, hello+`, "stream": true}`, 200, `"delta":{"content":"é"}`)
	r.expect(t, chat, hello+`, "stream": true, "stream_options": {"include_usage": true}}`, 200, `"completion_tokens":8,`)
	r.expect(t, chat, hello+`, "response_format": {"type": "json_schema", "json_schema": {"schema": {"const": 7}}}}`, 200, `"content":"7"`)
}

func TestABadRequestIsToldTheCause(t *testing.T) {
	r := start(t, "-max-bytes 100 -max-inputs 2")
	r.expect(t, "/v1/embeddings", `{"input": `, 400, "cannot read")
	r.expect(t, "/v1/embeddings", `{"input": [1, 2]}`, 400, "cannot read")
	r.expect(t, "/v1/embeddings", `{}`, 400, "no texts")
	r.expect(t, "/v1/embeddings", `{"input": "a", "dimensions": 3}`, 400, "this model has 2")
	r.expect(t, "/v1/embeddings", `{"input": "a", "encoding_format": "hex"}`, 400, "hex")
	r.expect(t, "/v1/embeddings", `{"input": ["a", "b", "c"]}`, 413, "the limit is 2")
	r.expect(t, "/v1/embeddings", `{"input": "`+strings.Repeat("a", 100)+`"}`, 413, "100 bytes")
	r.expect(t, "/v1/embeddings", `{"input": ["a", "a a a a a a a"]}`, 413, "text 1: it has 9 tokens")
	r.expect(t, chat, `{"messages": [{}], "stream": true}`, 400, "role")
	r.expect(t, chat, hello+`, "temperature": -1}`, 400, "temperature")
	r.expect(t, chat, hello+`, "n": 2}`, 400, "not supported")
}

func TestATextThatIsCutSaysSo(t *testing.T) {
	start(t, "-overflow truncate").expect(t, "/v1/embeddings", `{"input": "a a a a a a a"}`, 200, `"truncated":1`)
}

func TestAClientThatHangsUpFreesItsPlace(t *testing.T) {
	r := start(t, "-max-requests 1")
	stream := r.send(chat, endless)
	r.expect(t, "/v1/embeddings", `{"input": "cat"}`, 429, "the queue is full")
	r.expect(t, "/health", "", 200, `"ok"`)
	stream.Body.Close()
	for len(r.admitted) > 0 {
		time.Sleep(time.Millisecond)
	}
	r.expect(t, "/v1/embeddings", `{"input": "cat"}`, 200, "[1,0]")
}

func TestAStreamIsFinishedAtShutdownAndToldOfItsTimeout(t *testing.T) {
	r := start(t, "-timeout 1s")
	stream := r.send(chat, endless)
	defer stream.Body.Close()
	r.stop()
	var last string
	for events := bufio.NewScanner(stream.Body); events.Scan(); events.Scan() {
		last = events.Text()
	}
	if !strings.Contains(last, "not done in time") {
		t.Errorf("the last event is %s", last)
	}
}
