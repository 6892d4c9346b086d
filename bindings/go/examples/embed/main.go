// Embed serves a text embedding model on the common route POST /v1/embeddings.
//
//	go run ./examples/embed -model model.onnx -tokenizer tokenizer.json
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"cameo"
)

type config struct {
	address, library, model, tokenizer string
	threads                            int
	pooling                            cameo.Pooling
	truncate                           bool

	maxBytes                                    int64
	maxInputs, maxTokens, maxRequests, maxBatch int
	timeout                                     time.Duration
}

func parseFlags(arguments []string) (config, error) {
	var c config
	flags := flag.NewFlagSet("embed", flag.ExitOnError)
	flags.StringVar(&c.address, "listen", "127.0.0.1:8080", "the `address` to listen on")
	flags.StringVar(&c.library, "library", "", "the `path` of Cameo, in a build with the tag cameo_dynamic")
	flags.StringVar(&c.model, "model", "model.onnx", "the model's `file`")
	flags.StringVar(&c.tokenizer, "tokenizer", "tokenizer.json", "the tokenizer's `file`")
	flags.IntVar(&c.threads, "threads", 0, "threads to compute on; 0 is all")
	pooling := flags.String("pooling", "mean", "which tokens make a text's vector: mean, first or last")
	flags.BoolVar(&c.truncate, "truncate", false, "cut a text that is over -max-tokens, instead of refusing it")
	flags.Int64Var(&c.maxBytes, "max-bytes", 1<<20, "the most bytes in a request")
	flags.IntVar(&c.maxInputs, "max-inputs", 256, "the most texts in a request")
	flags.IntVar(&c.maxTokens, "max-tokens", 512, "the most tokens in a text")
	flags.IntVar(&c.maxRequests, "max-requests", 128, "the most requests that are waiting or under way")
	flags.IntVar(&c.maxBatch, "max-batch", 32, "the most texts in a run")
	flags.DurationVar(&c.timeout, "timeout", 30*time.Second, "the longest that a request may take")
	flags.Parse(arguments)

	var known bool
	c.pooling, known = map[string]cameo.Pooling{"mean": cameo.PoolMean, "first": cameo.PoolFirst, "last": cameo.PoolLast}[*pooling]
	switch {
	case flags.NArg() > 0:
		return c, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case !known:
		return c, fmt.Errorf("there is no pooling %q", *pooling)
	case min(c.maxInputs, c.maxTokens, c.maxRequests, c.maxBatch) < 1 || c.maxBytes < 1 || c.timeout <= 0:
		return c, errors.New("every limit must be above zero")
	}
	return c, nil
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(arguments []string) error {
	c, err := parseFlags(arguments)
	if err != nil {
		return err
	}
	if err := cameo.Load(c.library); err != nil {
		return err
	}
	model, err := cameo.Open(c.model, cameo.WithThreads(c.threads))
	if err != nil {
		return err
	}
	defer model.Close()
	embedder, err := newEmbedder(model, c)
	if err != nil {
		return err
	}
	defer embedder.close()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // so that a second signal ends the process at once
	listener, err := net.Listen("tcp", c.address)
	if err != nil {
		return err
	}
	log.Printf("listening on http://%s", listener.Addr())
	return serve(ctx, listener, newService(embedder, c))
}

// serve answers requests until ctx ends, and then finishes those that it has.
func serve(ctx context.Context, listener net.Listener, s *service) error {
	batching, stopBatching := context.WithCancel(context.Background())
	defer stopBatching()
	go s.batcher.run(batching)

	// The connection outlasts a request's timeout, so that the client can be told of it.
	const grace = 10 * time.Second
	routes := http.NewServeMux()
	routes.Handle("POST /v1/embeddings", s)
	server := &http.Server{
		Handler:           routes,
		ReadHeaderTimeout: grace,
		ReadTimeout:       s.timeout + grace,
		WriteTimeout:      s.timeout + 2*grace,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    16 << 10,
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.Background(), server.WriteTimeout+grace)
	defer cancel()
	return server.Shutdown(draining)
}
