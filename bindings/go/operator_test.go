package cameo_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"cameo"
)

// hooked has the one node example:Hook, from x to y.
func hooked() *cameo.Graph {
	return graph([]cameo.Port{port("x", cameo.Float32, -1)}, node("example:Hook", "x", "y", nil))
}

// hookOperator gives back its inputs, unless f fails.
func hookOperator(f func(context.Context) error) cameo.Operator {
	return cameo.Operator{
		Domain: "example", OpType: "Hook",
		Infer: func(_ *cameo.OperatorNode, inputs []cameo.Port) ([]cameo.Port, error) { return inputs, nil },
		Run: func(ctx context.Context, _ *cameo.OperatorNode, inputs []cameo.AnyTensor) ([]cameo.AnyTensor, error) {
			return inputs, f(ctx)
		},
	}
}

func hook(f func(context.Context) error) cameo.Option {
	return cameo.WithOperator(hookOperator(f))
}

func TestAnOperatorSeesItsNode(t *testing.T) {
	custom := graph([]cameo.Port{port("x", cameo.String, 2)}, cameo.Node{
		Domain: "example", OpType: "Count", Inputs: []string{"x", "", "k"}, Outputs: []string{"y"},
		Attributes: map[string]any{"words": []string{"a", "b"}},
	})
	custom.Parameters = map[string]cameo.AnyTensor{"k": list[int64](5)}
	custom.DomainOpsets = map[string]int64{"example": 3}
	var kept *cameo.OperatorNode
	model := build(t, custom, cameo.WithOperator(cameo.Operator{
		Domain: "example", OpType: "Count",
		Infer: func(node *cameo.OperatorNode, inputs []cameo.Port) ([]cameo.Port, error) {
			expectEqual(t, node.Opset, 3)
			expectEqual(t, inputs[0].Dims, []int64{2})
			expectEqual(t, inputs[1], cameo.Port{})
			expectEqual[cameo.AnyTensor](t, must(node.ConstantInput(2)), list[int64](5))
			expectEqual(t, must(node.ConstantInput(0)), nil)
			expectError(t, errorOf(node.ConstantInput(-1)), cameo.ErrOutOfRange, "")
			return []cameo.Port{{DType: cameo.Int32, Dims: []int64{1}}}, nil
		},
		Run: func(_ context.Context, node *cameo.OperatorNode, inputs []cameo.AnyTensor) ([]cameo.AnyTensor, error) {
			kept = node
			expectEqual[cameo.AnyTensor](t, must(node.Attribute("words")), list("a", "b"))
			expectEqual(t, must(node.Attribute("absent")), nil)
			expectEqual(t, inputs, []cameo.AnyTensor{list("p", "q"), nil, list[int64](5)})
			return []cameo.AnyTensor{list[int32](2)}, nil
		},
	}))
	expectEqual(t, model.Outputs()[0].Dims, []int64{1})
	expectEqual(t, must(model.Run(t.Context(), cameo.Values{"x": list("p", "q")})), cameo.Values{"y": list[int32](2)})
	expectError(t, errorOf(kept.Attribute("words")), cameo.ErrClosed, "")
}

func TestAnOperatorsFailureReachesTheCaller(t *testing.T) {
	var behave func() error
	model := build(t, hooked(), hook(func(context.Context) error { return behave() }))
	run := func(f func() error) error {
		behave = f
		return <-start(t.Context(), model)
	}
	own := errors.New("out of paper")
	expectError(t, run(func() error { return own }), own, "out of paper")
	expectError(t, run(func() error { return fmt.Errorf("no ink: %w", cameo.ErrUnavailable) }), cameo.ErrUnavailable, "no ink")
	expectError(t, run(func() error { panic("jammed") }), cameo.ErrInvalidArgument, "panic: jammed")
	expectOK(t, run(func() error { return nil }))

	operator := hookOperator(nil)
	for _, outputs := range [][]cameo.AnyTensor{nil, {nil}, {list[int8](1)}, {cameo.NewTensor([]float32{1}, 2)}} {
		operator.Run = func(context.Context, *cameo.OperatorNode, []cameo.AnyTensor) ([]cameo.AnyTensor, error) {
			return outputs, nil
		}
		expectError(t, <-start(t.Context(), build(t, hooked(), cameo.WithOperator(operator))), cameo.ErrInvalidArgument, "Hook")
	}
	expectError(t, errorOf(tryBuild(hooked(), hook(nil), hook(nil))), cameo.ErrAlreadyExists, "Hook")
	operator.Infer = func(*cameo.OperatorNode, []cameo.Port) ([]cameo.Port, error) { return nil, own }
	expectError(t, errorOf(tryBuild(hooked(), cameo.WithOperator(operator))), own, "out of paper")
	operator.Infer = nil
	expectError(t, errorOf(tryBuild(hooked(), cameo.WithOperator(operator))), cameo.ErrInvalidArgument, "Infer")
}

func TestAnOperatorGetsTheContextOfItsOwnRun(t *testing.T) {
	type key struct{}
	var seen []any
	inner := build(t, hooked(), hook(func(ctx context.Context) error {
		seen = append(seen, ctx.Value(key{}))
		return nil
	}))
	twice := graph(hooked().Inputs, node("example:Hook", "x", "h", nil), node("example:Hook", "h", "y", nil))
	outer := build(t, twice, hook(func(ctx context.Context) error {
		seen = append(seen, ctx.Value(key{}))
		return errorOf(inner.Run(context.WithValue(ctx, key{}, "inner"), cameo.Values{"x": floats(1)}))
	}))
	expectOK(t, <-start(context.WithValue(t.Context(), key{}, "outer"), outer))
	expectEqual(t, seen, []any{"outer", "inner", "outer", "inner"})
}
