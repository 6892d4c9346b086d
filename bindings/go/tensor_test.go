package cameo_test

import (
	"math"
	"testing"

	"cameo"
)

func expectRoundTrip[T cameo.Element](t *testing.T, dtype cameo.DType, elements ...T) {
	t.Helper()
	outputs := must(build(t, identity(dtype, -1)).Run(t.Context(), cameo.Values{"x": list(elements...)}))
	expectEqual(t, must(cameo.GetTensor[T](outputs, "y")), list(elements...))
}

func TestEveryElementTypeGoesInAndComesOut(t *testing.T) {
	expectRoundTrip[float32](t, cameo.Float32, 1.5, -2)
	expectRoundTrip[float64](t, cameo.Float64, 1e300, -2)
	expectRoundTrip[cameo.Float16Bits](t, cameo.Float16, 0x3c00, 0)
	expectRoundTrip[cameo.BFloat16Bits](t, cameo.BFloat16, 0x3f80, 0)
	expectRoundTrip[int8](t, cameo.Int8, -128, 1)
	expectRoundTrip[int16](t, cameo.Int16, -300, 1)
	expectRoundTrip[int32](t, cameo.Int32, math.MinInt32, 1)
	expectRoundTrip[int64](t, cameo.Int64, math.MinInt64, 1)
	expectRoundTrip[uint8](t, cameo.Uint8, 255, 1)
	expectRoundTrip[uint16](t, cameo.Uint16, 300, 1)
	expectRoundTrip[uint32](t, cameo.Uint32, math.MaxUint32, 1)
	expectRoundTrip[uint64](t, cameo.Uint64, math.MaxUint64, 1)
	expectRoundTrip[complex64](t, cameo.Complex64, 1+2i, 3)
	expectRoundTrip[complex128](t, cameo.Complex128, 1+2i, 3)
	expectRoundTrip(t, cameo.Bool, true, false)
	expectRoundTrip(t, cameo.String, "", "naïve", "a\x00b", "\xff", "")
	expectRoundTrip(t, cameo.Float32, []float32{}...)
	expectRoundTrip(t, cameo.String, []string{}...)
}

func TestAScalarHasNoDims(t *testing.T) {
	outputs := must(build(t, identity(cameo.Int64)).Run(t.Context(), cameo.Values{"x": cameo.NewTensor([]int64{7})}))
	expectEqual(t, must(cameo.GetTensor[int64](outputs, "y")), &cameo.Tensor[int64]{Dims: []int64{}, Data: []int64{7}})
}

func TestARawTensorHoldsPackedElements(t *testing.T) {
	packed := &cameo.RawTensor{DType: cameo.Int4, Dims: []int64{3}, Data: []byte{0x21, 0x03}}
	outputs := must(build(t, identity(cameo.Int4, 3)).Run(t.Context(), cameo.Values{"x": packed}))
	expectEqual[cameo.Value](t, outputs["y"], packed)
	expectError(t, errorOf(cameo.GetTensor[uint8](outputs, "y")), cameo.ErrInvalidArgument, "raw tensor of int4")
}

func TestStridesAreReadAndWritten(t *testing.T) {
	model := build(t, identity(cameo.Int32, 2, 2))
	transposed := &cameo.Tensor[int32]{Dims: []int64{2, 2}, Data: []int32{1, 2, 3, 4}, Strides: []int64{1, 2}}
	padded := &cameo.Tensor[int32]{Dims: []int64{2, 2}, Data: make([]int32, 6), Strides: []int64{3, 1}}
	expectOK(t, model.RunInto(t.Context(), cameo.Values{"y": padded}, cameo.Values{"x": transposed}))
	expectEqual(t, padded.Data, []int32{1, 3, 0, 2, 4, 0})
}

func TestDataMayLieBesideGoPointers(t *testing.T) {
	request := &struct {
		owner *int
		data  [2]float32
	}{new(int), [2]float32{1, 2}}
	outputs := must(build(t, identity(cameo.Float32, 2)).Run(t.Context(), cameo.Values{"x": list(request.data[:]...)}))
	expectEqual[cameo.Value](t, outputs["y"], floats(1, 2))
}

func TestABadTensorIsAnError(t *testing.T) {
	model := build(t, identity(cameo.Float32, -1))
	two := make([]float32, 2)
	strided := func(strides ...int64) cameo.Value {
		return &cameo.Tensor[float32]{Dims: []int64{2}, Data: two, Strides: strides}
	}
	for name, bad := range map[string]cameo.Value{
		"wrong type":      list[float64](1),
		"strings":         list("a"),
		"too few strings": cameo.NewTensor([]string{"a"}, 2),
		"too short":       cameo.NewTensor(two, 3),
		"too long":        cameo.NewTensor(two, 1),
		"no data":         cameo.NewTensor[float32](nil, 2),
		"no dims":         cameo.NewTensor(two),
		"wrong rank":      cameo.NewTensor(two, 1, 2),
		"negative dim":    cameo.NewTensor(two, -2),
		"past the end":    strided(2),
		"negative stride": strided(-1),
		"huge stride":     strided(1<<62 + 1),
		"extra stride":    strided(1, 1),
		"misaligned":      &cameo.RawTensor{DType: cameo.Float32, Dims: []int64{1}, Data: make([]byte, 64)[1:5]},
		"unknown type":    &cameo.RawTensor{DType: 99},
		"sequence":        cameo.Sequence[float32]{floats(1)},
		"nil item":        cameo.Sequence[float32]{nil},
		"nil":             nil,
		"nil tensor":      (*cameo.Tensor[float32])(nil),
		"nil raw tensor":  (*cameo.RawTensor)(nil),
	} {
		t.Run(name, func(t *testing.T) {
			err := errorOf(model.Run(t.Context(), cameo.Values{"x": bad}))
			expectError(t, err, cameo.ErrInvalidArgument, `"x"`)
			err = model.RunInto(t.Context(), cameo.Values{"y": bad}, cameo.Values{"x": floats(1, 2)})
			expectError(t, err, cameo.ErrInvalidArgument, `"y"`)
		})
	}
	huge := cameo.NewTensor(two, math.MaxInt64, math.MaxInt64)
	expectError(t, errorOf(model.Run(t.Context(), cameo.Values{"x": huge})), cameo.ErrResourceExhausted, `"x"`)
	expectOK(t, errorOf(model.Run(t.Context(), cameo.Values{"x": floats(1)})))
}
