package main

import (
	"context"
	"slices"
	"sync/atomic"
)

// A job is one text of a request.
type job struct {
	ctx    context.Context // the request's
	text   string
	tokens int
	result chan result
}

type result struct {
	vector []float32
	err    error
}

// A batcher runs the texts that gathered during its last run together. So a lone request never
// waits for company, and batches grow with the load.
type batcher struct {
	embed    func(context.Context, []string) ([][]float32, error)
	maxBatch int
	jobs     chan job
}

func newBatcher(embed func(context.Context, []string) ([][]float32, error), maxBatch int) *batcher {
	return &batcher{embed, maxBatch, make(chan job, maxBatch)}
}

// submit returns a vector for each text, given the number of tokens in each.
func (b *batcher) submit(ctx context.Context, texts []string, tokens []int) ([][]float32, error) {
	jobs := make([]job, len(texts))
	for i, text := range texts {
		jobs[i] = job{ctx, text, tokens[i], make(chan result, 1)}
		select {
		case b.jobs <- jobs[i]:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	vectors := make([][]float32, len(texts))
	for i, job := range jobs {
		select {
		case result := <-job.result:
			if result.err != nil {
				return nil, result.err
			}
			vectors[i] = result.vector
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return vectors, nil
}

// run works until ctx ends.
func (b *batcher) run(ctx context.Context) {
	for {
		var jobs []job
		select {
		case first := <-b.jobs:
			jobs = append(jobs, first)
		case <-ctx.Done():
			return
		}
		for len(jobs) < b.maxBatch && len(b.jobs) > 0 {
			jobs = append(jobs, <-b.jobs)
		}
		// Each text is padded to the longest of its batch, so only those of a like length go together.
		slices.SortFunc(jobs, func(a, b job) int { return a.tokens - b.tokens })
		for len(jobs) > 0 {
			alike := 1
			for alike < len(jobs) && jobs[alike].tokens <= jobs[0].tokens*5/4+4 {
				alike++
			}
			b.runBatch(ctx, jobs[:alike])
			jobs = jobs[alike:]
		}
	}
}

func (b *batcher) runBatch(ctx context.Context, jobs []job) {
	jobs = slices.DeleteFunc(jobs, func(job job) bool { return job.ctx.Err() != nil })
	if len(jobs) == 0 {
		return
	}
	// The run stops once nobody waits for it.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var gone atomic.Int64
	texts := make([]string, len(jobs))
	for i, job := range jobs {
		texts[i] = job.text
		unhook := context.AfterFunc(job.ctx, func() {
			if gone.Add(1) == int64(len(texts)) {
				cancel()
			}
		})
		defer unhook()
	}
	vectors, err := b.embed(ctx, texts)
	for i, job := range jobs {
		if err != nil {
			job.result <- result{err: err}
		} else {
			job.result <- result{vector: vectors[i]}
		}
	}
}
