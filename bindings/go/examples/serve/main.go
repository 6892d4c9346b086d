// Serve answers the common routes for embeddings, reranking and chat.
//
//	go run ./examples/serve -embedder FOLDER -reranker FOLDER -chat FOLDER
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
	address, library                           string
	embedderFolder, rerankerFolder, chatFolder string
	threads                                    int
	precision, pooling, overflow               string

	maxBytes               int64
	maxInputs, maxRequests int
	timeout                time.Duration
}

func parseFlags(arguments []string) (config, error) {
	var c config
	flags := flag.NewFlagSet("serve", flag.ExitOnError)
	flags.StringVar(&c.address, "listen", "127.0.0.1:8080", "the `address` to listen on")
	flags.StringVar(&c.library, "library", "", "the `path` of Cameo, in a build with the tag cameo_dynamic")
	flags.StringVar(&c.embedderFolder, "embedder", "", "the `folder` of an embedding model")
	flags.StringVar(&c.rerankerFolder, "reranker", "", "the `folder` of a cross-encoder")
	flags.StringVar(&c.chatFolder, "chat", "", "the `folder` of a language model")
	flags.IntVar(&c.threads, "threads", 0, "threads to compute on; 0 is all")
	flags.StringVar(&c.precision, "precision", "f32", "f32, bf16 or int8")
	flags.StringVar(&c.pooling, "pooling", "", "mean, cls or lasttoken, for an embedder whose folder does not say")
	flags.StringVar(&c.overflow, "overflow", "error", "what becomes of a text that is too long: error, truncate or windows")
	flags.Int64Var(&c.maxBytes, "max-bytes", 1<<20, "the most bytes in a request")
	flags.IntVar(&c.maxInputs, "max-inputs", 2048, "the most texts in a request")
	flags.IntVar(&c.maxRequests, "max-requests", 128, "the most requests that are waiting or under way")
	flags.DurationVar(&c.timeout, "timeout", 5*time.Minute, "the longest that a request may take")
	flags.Parse(arguments)
	switch {
	case flags.NArg() > 0:
		return c, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case c.embedderFolder+c.rerankerFolder+c.chatFolder == "":
		return c, errors.New("name a model with -embedder, -reranker or -chat")
	case min(c.maxInputs, c.maxRequests) < 1 || c.maxBytes < 1 || c.timeout <= 0:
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
	s, err := newService(c)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // so that a second signal ends the process at once
	listener, err := net.Listen("tcp", c.address)
	if err != nil {
		return err
	}
	log.Printf("listening on http://%s", listener.Addr())
	return serve(ctx, listener, s)
}

// serve answers requests until ctx ends, and then finishes those that it has.
func serve(ctx context.Context, listener net.Listener, s *service) error {
	// The connection outlasts a request's timeout, so that the client can be told of it.
	const grace = 10 * time.Second
	server := &http.Server{
		Handler:           s.routes(),
		ReadHeaderTimeout: grace,
		ReadTimeout:       3 * grace,
		WriteTimeout:      s.timeout + 4*grace,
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
