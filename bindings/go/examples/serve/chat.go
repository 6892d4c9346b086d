package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"cameo"
)

type chatRequest struct {
	Model         string
	Messages      json.RawMessage
	Stream        bool
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	ResponseFormat struct {
		Type       string
		JSONSchema struct{ Schema json.RawMessage } `json:"json_schema"`
	} `json:"response_format"`
	Stop                texts
	LogitBias           map[string]float32 `json:"logit_bias"`
	Temperature, Seed   json.Number
	TopP                json.Number `json:"top_p"`
	MaxTokens           json.Number `json:"max_tokens"`
	MaxCompletionTokens json.Number `json:"max_completion_tokens"`

	// These would change the answer, and so are refused rather than ignored.
	N                int
	Tools            []any
	Logprobs         bool
	PresencePenalty  float32 `json:"presence_penalty"`
	FrequencyPenalty float32 `json:"frequency_penalty"`
}

func (r chatRequest) settings() (settings []cameo.Setting, _ error) {
	if r.N > 1 || len(r.Tools) > 0 || r.Logprobs || r.PresencePenalty != 0 || r.FrequencyPenalty != 0 {
		return nil, refuse(http.StatusBadRequest, "n, tools, logprobs, presence_penalty and frequency_penalty are not supported")
	}
	for key, value := range map[string]json.Number{
		"max_tokens": cmp.Or(r.MaxCompletionTokens, r.MaxTokens), "temperature": r.Temperature, "top_p": r.TopP, "seed": r.Seed,
	} {
		if value != "" {
			settings = append(settings, cameo.With(key, value))
		}
	}
	for _, stop := range r.Stop {
		settings = append(settings, cameo.With("stop", stop))
	}
	for id, bias := range r.LogitBias {
		settings = append(settings, cameo.With("logit_bias", fmt.Sprint(id, "=", bias)))
	}
	if kind := r.ResponseFormat.Type; kind == "json_object" || kind == "json_schema" {
		settings = append(settings, cameo.With("json_schema", cmp.Or(string(r.ResponseFormat.JSONSchema.Schema), `{"type": "object"}`)))
	}
	return settings, nil
}

func (s *service) chat(ctx context.Context, w http.ResponseWriter, r chatRequest) error {
	settings, err := r.settings()
	if err != nil {
		return err
	}
	id, created := "chatcmpl-"+rand.Text(), time.Now().Unix()
	body := func(kind string, choices ...object) object {
		return object{"id": id, "object": kind, "created": created, "model": r.Model, "choices": append([]object{}, choices...)}
	}
	isStreaming := false
	send := func(event any) {
		w.Header().Set("Content-Type", "text/event-stream")
		encoded, _ := json.Marshal(event)
		fmt.Fprintf(w, "data: %s\n\n", encoded)
		http.NewResponseController(w).Flush()
		isStreaming = true
	}

	var (
		text           strings.Builder
		prompt, answer int
		finishReason   = "length"
	)
	for token, err := range s.generator.Generate(ctx, cameo.MessagesJSON(r.Messages), settings...) {
		if err != nil && isStreaming {
			send(refusalFor(err))
			return nil
		} else if err != nil {
			return err
		}
		if r.Stream && !isStreaming {
			send(body("chat.completion.chunk", object{"index": 0, "delta": object{"role": "assistant", "content": ""}}))
		}
		if r.Stream && token.Text != "" {
			send(body("chat.completion.chunk", object{"index": 0, "delta": object{"content": token.Text}}))
		}
		if token.FinishReason == cameo.FinishEnd || token.FinishReason == cameo.FinishStop {
			finishReason = "stop"
		}
		text.WriteString(token.Text)
		prompt, answer = token.PromptLength, answer+1
	}

	usage := object{"prompt_tokens": prompt, "completion_tokens": answer, "total_tokens": prompt + answer}
	if !r.Stream {
		whole := body("chat.completion", object{"index": 0, "message": object{"role": "assistant", "content": text.String()}, "finish_reason": finishReason})
		whole["usage"] = usage
		return reply(w, whole)
	}
	send(body("chat.completion.chunk", object{"index": 0, "delta": object{}, "finish_reason": finishReason}))
	if last := body("chat.completion.chunk"); r.StreamOptions.IncludeUsage {
		last["usage"] = usage
		send(last)
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
	return nil
}
