package cameo_test

import (
	"context"
	"io/fs"
	"math"
	"sync"
	"testing"

	"cameo"
)

// The model in it answers "Hi, é!" to any line.
const chatFolder = "../../tests/folders/chat"

func tokensOf(t *testing.T, g *cameo.Generator, prompt cameo.Prompt, settings ...cameo.Setting) (text string, last cameo.Token, _ error) {
	for token, err := range g.Generate(t.Context(), prompt, settings...) {
		if err != nil {
			return text, last, err
		}
		text, last = text+token.Text, token
	}
	return text, last, nil
}

func TestEachKindOfPromptIsAnswered(t *testing.T) {
	g := must(cameo.OpenGenerator(chatFolder, cameo.With("context_length", 99)))
	defer g.Close()
	expectEqual(t, g.ContextLength(), 99)
	messages := cameo.Messages{{Role: "user", Content: "Hello"}}
	var all sync.WaitGroup
	for _, prompt := range []cameo.Prompt{
		messages, cameo.MessagesJSON(`[{"role": "user", "content": "Hello"}]`), cameo.IDs(must(g.Encode(messages))), cameo.Text("Hello\n"),
	} {
		all.Add(1)
		go func() {
			defer all.Done()
			text, last, err := tokensOf(t, g, prompt)
			expectEqual(t, []any{text, last.FinishReason, last.PromptLength, err}, []any{"Hi, é!", cameo.FinishEnd, len(must(g.Encode(prompt))), nil})
		}()
	}
	all.Wait()
}

func TestSettingsEndAGeneration(t *testing.T) {
	g := must(cameo.OpenGenerator(chatFolder))
	text, last, _ := tokensOf(t, g, cameo.Text("\n"), cameo.With("max_tokens", 2), cameo.With("logprobs", true))
	expectEqual(t, []any{text, last.FinishReason, last.LogProb <= 0}, []any{"Hi", cameo.FinishLength, true})
	text, last, _ = tokensOf(t, g, cameo.Text("\n"), cameo.With("stop", " é"))
	expectEqual(t, []any{text, last.FinishReason, math.IsNaN(float64(last.LogProb))}, []any{"Hi,", cameo.FinishStop, true})
}

func TestAGenerationIsLeftOrCancelled(t *testing.T) {
	g := must(cameo.OpenGenerator(chatFolder))
	for range g.Generate(t.Context(), cameo.Text("\n")) {
		break
	}
	ctx, cancel := context.WithCancel(t.Context())
	var errs []error
	for _, err := range g.Generate(ctx, cameo.Text("\n"), cameo.With("ignore_eos", true)) {
		errs = append(errs, err)
		cancel()
	}
	cancel()
	expectEqual(t, len(errs), 2)
	expectError(t, errs[1], context.Canceled, "stopped")
}

func TestAGeneratorSaysWhatIsWrong(t *testing.T) {
	expectError(t, errorOf(cameo.OpenGenerator("nowhere")), fs.ErrNotExist, "nowhere")
	expectError(t, errorOf(cameo.OpenGenerator(chatFolder, cameo.With("thread", 1))), cameo.ErrInvalidArgument, "threads")
	g := must(cameo.OpenGenerator(chatFolder))
	_, _, err := tokensOf(t, g, cameo.IDs{999})
	expectError(t, err, cameo.ErrOutOfRange, "999")
	expectError(t, errorOf(g.Encode(nil)), cameo.ErrInvalidArgument, "nil")
	g.Close()
	_, _, err = tokensOf(t, g, cameo.Text("a"))
	expectError(t, err, cameo.ErrClosed, "Close")
}
