package cameo_test

import (
	"context"
	"testing"

	"cameo"
)

// runningTotal appends item to the state past, and sums all that.
func runningTotal() (*cameo.Graph, cameo.Option) {
	total := graph([]cameo.Port{port("item", cameo.Float32, 1), port("past", cameo.Float32, -1)},
		node("Concat", "past item", "present", map[string]any{"axis": 0}),
		node("ReduceSum", "present", "total", nil))
	total.Outputs = []string{"present", "total"}
	return total, cameo.WithState("past", "present", floats())
}

func TestASessionCarriesItsStates(t *testing.T) {
	total, state := runningTotal()
	model := build(t, total, state)
	session := must(model.NewSession())
	defer session.Close()
	model.Close()
	item := floats(1)
	expectTotal := func(inputs cameo.Values, want float32) {
		t.Helper()
		expectEqual(t, must(session.Run(t.Context(), inputs)), cameo.Values{"total": floats(want)})
	}

	expectTotal(cameo.Values{"item": item}, 1)
	item.Data[0] = 20
	expectTotal(nil, 21)
	snapshot := must(session.State("past"))
	expectEqual[cameo.AnyTensor](t, snapshot, floats(1, 20))

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	expectError(t, errorOf(session.Run(ended)), context.Canceled, "")
	expectTotal(nil, 41)
	expectTotal(cameo.Values{"past": snapshot}, 41)
	expectTotal(cameo.Values{"past": snapshot}, 41)

	expectOK(t, session.TruncateState("", -1, 1))
	into := floats(0)
	expectOK(t, session.RunInto(t.Context(), cameo.Values{"total": into}))
	expectOK(t, session.ResetState())
	expectTotal(nil, 20)
	expectEqual(t, into, floats(21))

	expectError(t, session.TruncateState("past", 0, 9), cameo.ErrOutOfRange, "past")
	expectError(t, session.TruncateState("past", 0, -1), cameo.ErrInvalidArgument, "-1")
	expectError(t, errorOf(session.State("absent")), cameo.ErrNotFound, "absent")
	expectOK(t, session.Reset())
	expectError(t, errorOf(session.Run(t.Context())), cameo.ErrFailedPrecondition, "item")
}

func TestAModelsRunsCarryNoState(t *testing.T) {
	model := build(t, adder(), cameo.WithInput("a", cameo.Float32, 1), cameo.WithState("a", "sum", nil), cameo.WithClones(1))
	inputs, sum := cameo.Values{"b": floats(5)}, floats(0)
	for range 2 {
		expectOK(t, model.RunInto(t.Context(), cameo.Values{"sum": sum}, inputs))
		expectEqual(t, sum, floats(5))
	}
}
