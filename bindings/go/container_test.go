package cameo_test

import (
	"testing"

	"cameo"
)

// field is a length-delimited field of a protocol buffer, of under 128 bytes.
func field(number byte, content string) string {
	return string([]byte{number<<3 | 2, byte(len(content))}) + content
}

// Types in ONNX's encoding, since a Graph declares only tensors.
var (
	floatTensor = field(1, "\x08\x01")
	wordMap     = field(5, "\x08\x08"+field(2, floatTensor))
)

// passThrough is a model whose input x, of the given type, is also its output.
func passThrough(t *testing.T, onnxType string) *cameo.Model {
	x := field(1, "x") + field(2, onnxType)
	data := must(cameo.ParseModelData([]byte("\x08\x09"+field(8, "\x10\x15")+field(7, field(11, x)+field(12, x))), ""))
	defer data.Close()
	model := must(data.Build())
	t.Cleanup(func() { model.Close() })
	return model
}

func TestContainersGoInAndComeOut(t *testing.T) {
	for name, test := range map[string]struct {
		onnxType string
		kind     cameo.Kind
		value    cameo.Value
	}{
		"sequence":       {field(4, field(1, floatTensor)), cameo.KindSequence, cameo.Sequence[float32]{floats(1, 2), floats(3)}},
		"empty sequence": {field(4, field(1, floatTensor)), cameo.KindSequence, cameo.Sequence[float32]{}},
		"map":            {wordMap, cameo.KindMap, cameo.Map[string, float32]{"cat": 1, "": 2}},
		"empty map":      {wordMap, cameo.KindMap, cameo.Map[string, float32]{}},
		"maps":           {field(4, field(1, wordMap)), cameo.KindMapSequence, cameo.MapSequence[string, float32]{{"a": 1}, {"b": 2}}},
		"optional":       {field(9, field(1, floatTensor)), cameo.KindTensor, floats(1)},
		"empty optional": {field(9, field(1, floatTensor)), cameo.KindTensor, nil},
	} {
		t.Run(name, func(t *testing.T) {
			model := passThrough(t, test.onnxType)
			expectEqual(t, model.Inputs()[0].Kind, test.kind)
			expectEqual(t, must(model.Run(t.Context(), cameo.Values{"x": test.value})), cameo.Values{"x": test.value})
		})
	}
}

func TestASequenceDescribesItsItems(t *testing.T) {
	triple := field(1, "\x08\x01"+field(2, field(1, "\x08\x03")))
	expectEqual(t, passThrough(t, field(4, field(1, triple))).Inputs()[0].ItemDims, []int64{3})
}

func TestGettersCheckTheType(t *testing.T) {
	zip := node("ai.onnx.ml:ZipMap", "x", "y", map[string]any{"classlabels_int64s": []int{10, 20}})
	model := build(t, graph([]cameo.Port{port("x", cameo.Float32, -1, 2)}, zip))
	outputs := must(model.Run(t.Context(), cameo.Values{"x": cameo.NewTensor([]float32{1, 2, 3, 4}, 2, 2)}))

	expectEqual(t, model.Outputs()[0].KeyDType, cameo.Int64)
	expectEqual(t, must(cameo.GetMapSequence[int64, float32](outputs, "y")), cameo.MapSequence[int64, float32]{{10: 1, 20: 2}, {10: 3, 20: 4}})
	for _, err := range []error{
		errorOf(cameo.GetMapSequence[string, float32](outputs, "y")),
		errorOf(cameo.GetMap[int64, float32](outputs, "y")),
		errorOf(cameo.GetSequence[float32](outputs, "y")),
		errorOf(cameo.GetTensor[float32](outputs, "y")),
	} {
		expectError(t, err, cameo.ErrInvalidArgument, `"y" is a sequence of maps from int64 to float32, not`)
	}
	expectError(t, errorOf(cameo.GetTensor[float32](outputs, "z")), cameo.ErrNotFound, `only ["y"]`)
}
