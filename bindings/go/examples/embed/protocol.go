package main

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
)

type request struct {
	Input          any    `json:"input"`
	Model          string `json:"model"`
	EncodingFormat string `json:"encoding_format"`
	Dimensions     *int   `json:"dimensions"`
}

type reply struct {
	Object string      `json:"object"`
	Data   []embedding `json:"data"`
	Model  string      `json:"model"`
	Usage  usage       `json:"usage"`
}

type embedding struct {
	Object    string `json:"object"`
	Index     int    `json:"index"`
	Embedding any    `json:"embedding"` // floats; or their bytes, which JSON has as base64
}

type usage struct {
	PromptTokens int `json:"prompt_tokens"`
	TotalTokens  int `json:"total_tokens"`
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
	return json.Marshal(map[string]any{"error": map[string]any{"message": r.message, "type": kind, "param": nil, "code": nil}})
}

// texts checks the request, and returns its inputs.
func (r request) texts(width, maxInputs int) ([]string, error) {
	inputs, isList := r.Input.([]any)
	if !isList {
		inputs = []any{r.Input}
	}
	switch {
	case r.EncodingFormat != "" && r.EncodingFormat != "float" && r.EncodingFormat != "base64":
		return nil, refuse(http.StatusBadRequest, "encoding_format is %q, not float or base64", r.EncodingFormat)
	case r.Dimensions != nil && *r.Dimensions != width:
		return nil, refuse(http.StatusBadRequest, "dimensions is %d, and this model has %d", *r.Dimensions, width)
	case r.Input == nil || len(inputs) == 0:
		return nil, refuse(http.StatusBadRequest, "there is no input")
	case len(inputs) > maxInputs:
		return nil, refuse(http.StatusRequestEntityTooLarge, "there are %d inputs, and the limit is %d", len(inputs), maxInputs)
	}
	texts := make([]string, len(inputs))
	for i, input := range inputs {
		// Token ids would be those of another model's tokenizer.
		if texts[i], _ = input.(string); texts[i] == "" {
			return nil, refuse(http.StatusBadRequest, "input %d is empty, or not a string", i)
		}
	}
	return texts, nil
}

func (r request) reply(vectors [][]float32, tokens []int) reply {
	answer := reply{Object: "list", Model: r.Model}
	for i, vector := range vectors {
		item := embedding{"embedding", i, vector}
		if r.EncodingFormat == "base64" {
			bytes := make([]byte, 0, 4*len(vector))
			for _, element := range vector {
				bytes = binary.LittleEndian.AppendUint32(bytes, math.Float32bits(element))
			}
			item.Embedding = bytes
		}
		answer.Data = append(answer.Data, item)
		answer.Usage.PromptTokens += tokens[i]
	}
	answer.Usage.TotalTokens = answer.Usage.PromptTokens
	return answer
}
