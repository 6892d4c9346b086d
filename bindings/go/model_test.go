package cameo_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"testing"

	"cameo"
)

func TestABackendIsRefusedForTheReasonThatItsCheckGives(t *testing.T) {
	expectEqual(t, cameo.Backends(), []string{"cpu", "tract", "cuda"})
	expectOK(t, cameo.CheckBackend("cpu"))
	expectError(t, cameo.CheckBackend("gpu"), cameo.ErrInvalidArgument, "gpu")
	if missing := cameo.CheckBackend("cuda"); missing != nil {
		expectError(t, errorOf(tryBuild(adder(), cameo.With("backend", "cuda"))), cameo.ErrUnavailable, missing.Error())
	}
}

func TestOpeningFailsWithTheCause(t *testing.T) {
	expectError(t, errorOf(cameo.Open("absent.onnx")), fs.ErrNotExist, "absent.onnx")
	expectError(t, errorOf(cameo.Open(digits+"\x00.txt")), cameo.ErrNotFound, "digits.onnx")
	expectError(t, errorOf(cameo.Open("go.mod")), cameo.ErrInvalidArgument, "go.mod")
	expectError(t, errorOf(cameo.ParseModelData(nil, "")), cameo.ErrInvalidArgument, "")
	expectError(t, errorOf(cameo.Open(digits, cameo.With("colour", "red"))), cameo.ErrInvalidArgument, "colour")
	expectError(t, errorOf(cameo.Open(digits, cameo.WithThreads(-1))), cameo.ErrInvalidArgument, "threads")
	expectError(t, errorOf(cameo.Open(digits, cameo.WithClones(0))), cameo.ErrInvalidArgument, "clone")
	expectError(t, errorOf(cameo.Open(digits, cameo.WithOutputs("logits?"))), cameo.ErrNotFound, "logits?")
	expectError(t, errorOf(cameo.Open(digits, cameo.With("memory_limit", 64))), cameo.ErrResourceExhausted, "")
	unknown := graph([]cameo.Port{port("x", cameo.Float32)}, node("example:Missing", "x", "y", nil))
	expectError(t, errorOf(tryBuild(unknown)), errors.ErrUnsupported, "Missing")
}

func TestAContextStopsLoadingAndBuilding(t *testing.T) {
	data := must(cameo.OpenModelDataContext(t.Context(), digits))
	defer data.Close()
	table := must(data.ProfileContext(t.Context()))
	defer table.Close()
	ended, cancel := context.WithCancel(t.Context())
	model := must(table.BuildContext(ended))
	defer model.Close()
	cancel()
	for _, err := range []error{
		errorOf(cameo.OpenContext(ended, digits)),
		errorOf(cameo.OpenModelDataContext(ended, digits)),
		errorOf(cameo.ParseModelDataContext(ended, must(os.ReadFile(digits)), "")),
		errorOf(data.ProfileContext(ended)),
		errorOf(data.BuildContext(ended)),
		errorOf(table.BuildContext(ended)),
	} {
		expectError(t, err, context.Canceled, "")
	}
	blank := &cameo.Tensor[float32]{Dims: []int64{1, 1, 28, 28}, Data: make([]float32, 28*28)}
	expectOK(t, errorOf(model.Run(t.Context(), cameo.Values{"pixels": blank})))
}

func TestTheStagesDescribeAModel(t *testing.T) {
	data := must(cameo.ParseModelData(must(os.ReadFile(digits)), "."))
	data.Inputs()[0].Dims[1] = 99
	expectEqual(t, data.Inputs(), []cameo.Port{{
		Name: "pixels", Kind: cameo.KindTensor, DType: cameo.Float32,
		Dims: []int64{-1, 1, 28, 28}, DimNames: []string{"batch", "", "", ""},
	}})
	expectEqual(t, len(data.OverridableInputs()), 0)
	expectEqual(t, data.Outputs()[0].Name, "probabilities")
	expectEqual(t, data.Metadata()["onnx.producer_name"], "pytorch")

	table := must(data.Profile(cameo.WithInput("pixels", cameo.Float32, 3, 1, 28, 28)))
	data.Close()
	expectEqual(t, must(table.DType("probabilities")), cameo.Float32)
	expectError(t, errorOf(table.Dims("absent")), cameo.ErrNotFound, "absent")
	model := must(table.Build(cameo.WithThreads(1)))
	defer model.Close()
	table.Close()
	expectEqual(t, model.Outputs()[0].Dims, []int64{3, 10})
}

func TestARunSeesNothingOfTheLast(t *testing.T) {
	model := build(t, adder(), cameo.WithClones(1))
	a, b := floats(1), floats(2)
	first := must(model.Run(t.Context(), cameo.Values{"a": a, "b": b}))
	expectError(t, errorOf(model.Run(t.Context(), cameo.Values{"a": a})), cameo.ErrFailedPrecondition, `"b"`)
	expectError(t, errorOf(model.Run(t.Context(), nil)), cameo.ErrFailedPrecondition, `"a"`)
	expectError(t, errorOf(model.Run(t.Context(), cameo.Values{"a\x00": a, "b": b})), cameo.ErrNotFound, "a␀")

	bound := floats(0)
	expectOK(t, model.RunInto(t.Context(), cameo.Values{"sum": bound}, cameo.Values{"a": a, "b": b}))
	a.Data[0] = 10
	expectEqual(t, must(model.Run(t.Context(), cameo.Values{"a": a, "b": b})), cameo.Values{"sum": floats(12)})
	expectEqual(t, bound, floats(3))
	expectEqual(t, first, cameo.Values{"sum": floats(3)})
}

func TestReusedTensorsMayChangeBetweenRuns(t *testing.T) {
	model := build(t, graph([]cameo.Port{port("x", cameo.Float32, -1, -1)}, node("Transpose", "x", "y", nil)))
	x, y := cameo.NewTensor([]float32{1, 2, 3, 4, 5, 6}, 2, 3), cameo.NewTensor(make([]float32, 6), 3, 2)
	expectResult := func(want ...float32) {
		t.Helper()
		expectOK(t, model.RunInto(t.Context(), cameo.Values{"y": y}, cameo.Values{"x": x}))
		expectEqual(t, y.Data, want)
	}
	expectResult(1, 4, 2, 5, 3, 6)
	x.Data[0] = 0
	expectResult(0, 4, 2, 5, 3, 6)
	x.Dims[0], x.Dims[1], y.Dims[0], y.Dims[1] = 3, 2, 2, 3
	expectResult(0, 3, 5, 2, 4, 6)
	x.Data = []float32{6, 5, 4, 3, 2, 1}
	expectResult(6, 4, 2, 5, 3, 1)
	y.Data = make([]float32, 6)
	expectResult(6, 4, 2, 5, 3, 1)
	x.Data = x.Data[:5]
	expectError(t, model.RunInto(t.Context(), cameo.Values{"y": y}, cameo.Values{"x": x}), cameo.ErrInvalidArgument, `"x"`)
}

func TestAnOutputMayNotOverlapAnInput(t *testing.T) {
	a := floats(1)
	err := build(t, adder()).RunInto(t.Context(), cameo.Values{"sum": a}, cameo.Values{"a": a, "b": floats(2)})
	expectError(t, err, cameo.ErrInvalidArgument, "overlaps")
}

func TestReusedTensorsCostNoAllocation(t *testing.T) {
	model := build(t, adder())
	inputs, outputs := cameo.Values{"a": floats(1), "b": floats(2)}, cameo.Values{"sum": floats(0)}
	for _, ctx := range []context.Context{context.Background(), t.Context()} {
		expectEqual(t, testing.AllocsPerRun(100, func() { expectOK(t, model.RunInto(ctx, outputs, inputs)) }), 0)
	}
}

func TestATimedRunHasSteps(t *testing.T) {
	outputs, timeline, err := build(t, adder()).RunTimed(t.Context(), cameo.Values{"a": floats(1), "b": floats(2)})
	expectOK(t, err)
	expectEqual(t, outputs, cameo.Values{"sum": floats(3)})
	expectEqual(t, timeline.Steps[0].OpType, "Add")
	expectEqual(t, timeline.Steps[0].Bytes, 12)
	expectEqual(t, timeline.ChromeTrace != "", true)
}
