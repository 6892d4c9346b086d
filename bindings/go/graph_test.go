package cameo_test

import (
	"testing"

	"cameo"
)

func constant(attribute string, value any) *cameo.Graph {
	return graph(nil, node("Constant", "", "y", map[string]any{attribute: value}))
}

func TestEveryKindOfAttributeArrives(t *testing.T) {
	for _, test := range []struct {
		attribute string
		value     any
		want      cameo.Value
	}{
		{"value_int", 3, &cameo.Tensor[int64]{Dims: []int64{}, Data: []int64{3}}},
		{"value_float", 0.5, &cameo.Tensor[float32]{Dims: []int64{}, Data: []float32{0.5}}},
		{"value_string", "é", &cameo.Tensor[string]{Dims: []int64{}, Data: []string{"é"}}},
		{"value_ints", []int{1, 2}, list[int64](1, 2)},
		{"value_floats", []float64{1, 2}, floats(1, 2)},
		{"value_strings", []string{"a", ""}, list("a", "")},
		{"value", list[uint8](1, 2), list[uint8](1, 2)},
	} {
		expectEqual(t, must(build(t, constant(test.attribute, test.value)).Run(t.Context()))["y"], test.want)
	}
}

func TestABadGraphIsAnError(t *testing.T) {
	endless := constant("body", nil)
	endless.Nodes[0].Attributes["body"] = endless
	sequence := identity(cameo.Float32)
	sequence.Inputs[0].Kind = cameo.KindSequence
	for mention, bad := range map[string]*cameo.Graph{
		"nil":             nil,
		"opset":           {},
		"contains itself": endless,
		"only tensors":    sequence,
		"bool":            constant("value", true),
		"NUL":             constant("value_string", "a\x00"),
		"undefined_name":  graph(nil, node("Neg", "undefined_name", "y", nil)),
	} {
		expectError(t, errorOf(cameo.NewModelData(bad)), cameo.ErrInvalidArgument, mention)
	}
}
