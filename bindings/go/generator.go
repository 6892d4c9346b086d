package cameo

// #include "shim.h"
import "C"

import (
	"context"
	"iter"
)

// A Generator is a language model. The requests of all goroutines that share it run as one batch.
type Generator struct {
	handle        *handle[*C.cameo_generator]
	contextLength C.size_t
}

// A FinishReason says why a token is the last.
type FinishReason int32

// The reasons.
const (
	FinishNone   FinishReason = C.CAMEO_FINISH_NONE   // more tokens follow
	FinishEnd    FinishReason = C.CAMEO_FINISH_END    // the model or the grammar has ended the text
	FinishStop   FinishReason = C.CAMEO_FINISH_STOP   // a stop token or a stop string came
	FinishLength FinishReason = C.CAMEO_FINISH_LENGTH // a limit was reached, so the text may be cut short
)

// A Token is one that was generated.
type Token struct {
	ID           int64
	Text         string  // what it completes, in whole characters; it may be empty
	LogProb      float32 // NaN without the setting "logprobs"
	FinishReason FinishReason
	PromptLength int // the number of tokens in the request's prompt
}

// OpenGenerator loads the model in a folder. The path may also be one of its ONNX files. Settings, such as
// With("threads", 2), override the folder's.
func OpenGenerator(path string, settings ...Setting) (*Generator, error) {
	return OpenGeneratorContext(context.Background(), path, settings...)
}

// OpenGeneratorContext is like [OpenGenerator], but stops when ctx ends.
func OpenGeneratorContext(ctx context.Context, path string, settings ...Setting) (*Generator, error) {
	generator, err := loader[*C.cameo_generator_builder, *C.cameo_generator]{
		func(out **C.cameo_generator_builder) *C.cameo_error { return C.cameo_make_generator_builder(out) },
		func(builder *C.cameo_generator_builder, key, value *C.char) *C.cameo_error {
			return C.cameo_generator_builder_set_option(builder, key, value)
		},
		func(builder *C.cameo_generator_builder) { C.cameo_delete_generator_builder(builder) },
		func(path *C.char, builder *C.cameo_generator_builder, stop *C.cameo_run_options, out **C.cameo_generator) *C.cameo_error {
			return C.cameo_make_generator(path, builder, stop, out)
		},
	}.open(ctx, path, settings)
	if err != nil {
		return nil, err
	}
	g := &Generator{handle: newHandle(generator, func(g *C.cameo_generator) { C.cameo_delete_generator(g) })}
	return g, check(C.cameo_generator_get_context_length(generator, &g.contextLength))
}

// ContextLength returns the most tokens of a prompt and its answer together.
func (g *Generator) ContextLength() int { return int(g.contextLength) }

// Generate yields the tokens that follow a prompt, and then any error. They are computed as they are
// taken, so leaving the loop abandons the request, as the end of ctx does. Settings, such as
// With("max_tokens", 100), override the folder's.
func (g *Generator) Generate(ctx context.Context, prompt Prompt, settings ...Setting) iter.Seq2[Token, error] {
	return func(yield func(Token, error) bool) {
		isLeft := false
		_, err := stoppable(ctx, func(stop *C.cameo_run_options) (any, error) {
			var generation *C.cameo_generation
			defer func() { C.cameo_delete_generation(generation) }()
			err := g.withRequest(prompt, settings, func(generator *C.cameo_generator, request *C.cameo_request) error {
				return check(C.cameo_generate(generator, request, &generation))
			})
			for err == nil && !isLeft {
				var token Token
				if token, err = nextToken(generation, stop); token.ID < 0 || err != nil {
					break
				}
				if isLeft = !yield(token, nil); token.FinishReason == FinishNone {
					err = ctx.Err()
				}
			}
			return nil, err
		})
		if err != nil && !isLeft {
			yield(Token{}, err)
		}
	}
}

// nextToken returns an id of -1 after the last.
func nextToken(generation *C.cameo_generation, stop *C.cameo_run_options) (token Token, err error) {
	if err := check(C.cameo_generation_next(generation, stop, (*C.int64_t)(&token.ID))); err != nil || token.ID < 0 {
		return token, err
	}
	var promptLength C.size_t
	known(C.cameo_generation_get_prompt_length(generation, &promptLength))
	known(C.cameo_generation_get_logprob(generation, (*C.float)(&token.LogProb)))
	known(C.cameo_generation_get_finish_reason(generation, (*C.cameo_finish_reason)(&token.FinishReason)))
	token.PromptLength = int(promptLength)
	token.Text, err = readText(func(text **C.char, length *C.size_t) *C.cameo_error {
		return C.cameo_generation_get_text(generation, text, length)
	})
	return token, err
}

// Encode returns the ids that [Generator.Generate] would start from.
func (g *Generator) Encode(prompt Prompt, settings ...Setting) (ids []int64, err error) {
	err = g.withRequest(prompt, settings, func(generator *C.cameo_generator, request *C.cameo_request) error {
		list, err := takeTensor[int64](func(out **C.cameo_tensor) *C.cameo_error { return C.cameo_generator_encode(generator, request, out) })
		if err == nil {
			ids = list.Data
		}
		return err
	})
	return ids, err
}

func (g *Generator) withRequest(prompt Prompt, settings []Setting, f func(*C.cameo_generator, *C.cameo_request) error) error {
	if prompt == nil {
		return newError(ErrInvalidArgument, "null_argument", "the prompt is nil")
	}
	return g.handle.use(func(generator *C.cameo_generator) error {
		var request *C.cameo_request
		if err := check(C.cameo_make_request(generator, &request)); err != nil {
			return err
		}
		defer C.cameo_delete_request(request)
		for _, setting := range settings {
			if err := check(C.cameo_request_set_option(request, cName(setting.key), cName(setting.value))); err != nil {
				return err
			}
		}
		if err := prompt.setOn(request); err != nil {
			return err
		}
		return f(generator, request)
	})
}

// Close frees it, once the requests that are under way have ended.
func (g *Generator) Close() error { return g.handle.close() }
