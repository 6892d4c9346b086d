package main

import (
	"context"
	"encoding/json"
	"io"
	"math"
	"net"
	"net/http"
	"reflect"
	"slices"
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

func expectEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// lookUp is a model with a fixed vector for each token of the test's tokenizer.
func lookUp() *cameo.Model {
	vectors := []float32{
		9, 9, // [PAD], which must not count
		0, 0, 0, 0, 0, 0, // [UNK], [CLS], [SEP]
		1, 0, 0, 1, 0, 0, 0, 0, // cat, dog, ##s, sleep
	}
	return must(must(cameo.NewModelData(&cameo.Graph{
		Opset:      21,
		Inputs:     []cameo.Port{{Name: "input_ids", DType: cameo.Int64, Dims: []int64{-1, -1}}},
		Parameters: map[string]cameo.AnyTensor{"vectors": cameo.NewTensor(vectors, 8, 2)},
		Nodes:      []cameo.Node{{OpType: "Gather", Inputs: []string{"vectors", "input_ids"}, Outputs: []string{"tokens"}}},
		Outputs:    []string{"tokens"},
	})).Build())
}

type running struct {
	*service
	url     string
	stop    func()
	stopped chan struct{}
	batches chan []string // each batch, as its run starts
	open    chan struct{} // runs wait until this is closed
	dropped chan struct{} // has an element for each run that was cancelled meanwhile
}

func start(t *testing.T, flags string) running {
	if err := cameo.Load(""); err != nil {
		t.Fatal(err)
	}
	c := must(parseFlags(strings.Fields("-tokenizer ../../testdata/tokenizer.json " + flags)))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, stop := context.WithCancel(t.Context())
	r := running{
		newService(must(newEmbedder(lookUp(), c)), c), "http://" + listener.Addr().String(), stop,
		make(chan struct{}), make(chan []string, 100), make(chan struct{}), make(chan struct{}, 100),
	}
	r.batcher.embed = func(ctx context.Context, texts []string) ([][]float32, error) {
		r.batches <- slices.Sorted(slices.Values(texts))
		select {
		case <-r.open:
		case <-ctx.Done():
			r.dropped <- struct{}{}
		}
		return r.embedder.embed(ctx, texts)
	}
	go func() {
		defer close(r.stopped)
		expectEqual(t, serve(ctx, listener, r.service), nil)
	}()
	t.Cleanup(func() { <-r.stopped })
	return r
}

type response struct {
	status int // 0 if there was no reply
	body   string
}

func post(ctx context.Context, client *http.Client, url, body string) response {
	reply, err := client.Do(must(http.NewRequestWithContext(ctx, "POST", url+"/v1/embeddings", strings.NewReader(body))))
	if err != nil {
		return response{0, err.Error()}
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		return response{0, err.Error()}
	}
	return response{reply.StatusCode, string(text)}
}

func (r running) send(ctx context.Context, body string) <-chan response {
	result := make(chan response, 1)
	go func() { result <- post(ctx, http.DefaultClient, r.url, body) }()
	return result
}

// has tells whether it is a reply with those vectors.
func (r response) has(want ...[]float32) bool {
	return slices.EqualFunc(r.vectors(), want, func(got, want []float32) bool {
		return slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-5 })
	})
}

func (r response) vectors() (vectors [][]float32) {
	var reply struct {
		Data []struct{ Embedding []float32 }
	}
	json.Unmarshal([]byte(r.body), &reply)
	for _, item := range reply.Data {
		vectors = append(vectors, item.Embedding)
	}
	return vectors
}

func (r running) awaitQueued(jobs int) {
	for len(r.batcher.jobs) < jobs {
		time.Sleep(time.Millisecond)
	}
}

var cat, dog = []float32{1, 0}, []float32{0, 1}

func TestTheReplyHasTheCommonForm(t *testing.T) {
	r := start(t, "")
	close(r.open)
	expectEqual(t, <-r.send(t.Context(), `{"model": "m", "input": ["Cat", "dog sleep"], "dimensions": 2, "user": "u"}`), response{200,
		`{"object":"list","data":[{"object":"embedding","index":0,"embedding":[1,0]},{"object":"embedding","index":1,"embedding":[0,1]}],` +
			`"model":"m","usage":{"prompt_tokens":7,"total_tokens":7}}`})
	encoded := <-r.send(t.Context(), `{"input": "cat", "encoding_format": "base64"}`)
	expectEqual(t, strings.Contains(encoded.body, `"embedding":"AACAPwAAAAA="`), true)
}

func TestABadRequestIsToldTheCause(t *testing.T) {
	r := start(t, "-max-bytes 100 -max-inputs 2 -max-tokens 4")
	close(r.open)
	for body, want := range map[string]response{
		``:                       {400, "JSON"},
		`{"input": "cat"} {}`:    {400, "JSON"},
		`[]`:                     {400, "JSON"},
		`{}`:                     {400, "no input"},
		`{"input": []}`:          {400, "no input"},
		`{"input": ["cat", ""]}`: {400, "input 1 is empty"},
		`{"input": [4, 5]}`:      {400, "not a string"},
		`{"input": "cat", "encoding_format": "hex"}`: {400, "hex"},
		`{"input": "cat", "dimensions": 1}`:          {400, "has 2"},
		`{"input": ["a", "b", "c"]}`:                 {413, "3 inputs"},
		`{"input": ["cat", "cats sleep"]}`:           {413, "input 1 is over the limit of 4 tokens"},
		strings.Repeat(" ", 101):                     {413, "100 bytes"},
	} {
		got := <-r.send(t.Context(), body)
		if got.status != want.status || !strings.Contains(got.body, want.body) || !strings.HasPrefix(got.body, `{"error":{`) {
			t.Errorf("%s gave %v, want %v", body, got, want)
		}
	}
	expectEqual(t, (<-r.send(t.Context(), `{"input": "cats"}`)).has(cat), true)
}

func TestALongTextMayBeCut(t *testing.T) {
	r := start(t, "-max-tokens 3 -truncate")
	close(r.open)
	expectEqual(t, (<-r.send(t.Context(), `{"input": "dog cat cat"}`)).has(dog), true)
}

func TestRequestsThatWaitShareARunWithTheirLike(t *testing.T) {
	r := start(t, "")
	long := strings.Repeat("dog ", 50)
	first := r.send(t.Context(), `{"input": "cat"}`)
	<-r.batches
	second, third := r.send(t.Context(), `{"input": ["`+long+`", "cats sleep"]}`), r.send(t.Context(), `{"input": "dog"}`)
	r.awaitQueued(3)
	close(r.open)
	expectEqual(t, [][]string{<-r.batches, <-r.batches}, [][]string{{"cats sleep", "dog"}, {long}})
	expectEqual(t, []bool{(<-first).has(cat), (<-second).has(dog, cat), (<-third).has(dog)}, []bool{true, true, true})
}

func TestAFullServiceRefusesAndRecovers(t *testing.T) {
	r := start(t, "-max-requests 1")
	first := r.send(t.Context(), `{"input": "cat"}`)
	<-r.batches
	expectEqual(t, (<-r.send(t.Context(), `{"input": "dog"}`)).status, 429)
	close(r.open)
	expectEqual(t, (<-first).has(cat), true)
	expectEqual(t, (<-r.send(t.Context(), `{"input": "dog"}`)).has(dog), true)
}

func TestASlowRunTimesOut(t *testing.T) {
	r := start(t, "-timeout 20ms")
	expectEqual(t, (<-r.send(t.Context(), `{"input": "cat"}`)).status, 503)
}

func TestHangingUpStopsTheRun(t *testing.T) {
	r := start(t, "-timeout 1h")
	ctx, hangUp := context.WithCancel(t.Context())
	r.send(ctx, `{"input": "cat"}`)
	<-r.batches
	hangUp()
	<-r.dropped
	close(r.open)
	expectEqual(t, (<-r.send(t.Context(), `{"input": "dog"}`)).has(dog), true)
}

func TestShuttingDownFinishesWhatWasAccepted(t *testing.T) {
	r := start(t, "")
	accepted := r.send(t.Context(), `{"input": "cat"}`)
	<-r.batches
	r.stop()
	for (<-r.send(t.Context(), "")).status != 0 {
		time.Sleep(time.Millisecond)
	}
	close(r.open)
	expectEqual(t, (<-accepted).has(cat), true)
}

func TestFlags(t *testing.T) {
	expectEqual(t, must(parseFlags(nil)).address, "127.0.0.1:8080")
	for _, bad := range []string{"-pooling max", "-max-batch 0", "-timeout 0", "model.onnx"} {
		if _, err := parseFlags(strings.Fields(bad)); err == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}
