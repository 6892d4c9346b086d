package cameo_test

import (
	"context"
	"errors"
	"math"
	"runtime"
	"sync"
	"testing"
	"time"

	"cameo"
)

// gated is y = x, in runs that report to entered and then wait for open to be closed.
func gated(t *testing.T, options ...cameo.Option) (model *cameo.Model, entered, open chan struct{}) {
	entered, open = make(chan struct{}, 100), make(chan struct{})
	wait := hook(func(context.Context) error {
		entered <- struct{}{}
		<-open
		return nil
	})
	return build(t, hooked(), append(options, wait)...), entered, open
}

func start(ctx context.Context, model *cameo.Model) <-chan error {
	result := make(chan error, 1)
	go func() { result <- errorOf(model.Run(ctx, cameo.Values{"x": floats(1)})) }()
	return result
}

func TestManyGoroutinesShareAModel(t *testing.T) {
	model := build(t, adder(), cameo.WithClones(3))
	var group sync.WaitGroup
	for goroutine := range 16 {
		group.Add(1)
		go func() {
			defer group.Done()
			a, b, sum := floats(float32(goroutine)), floats(0), floats(0)
			for round := range 200 {
				b.Data[0] = float32(100 * round)
				ctx, cancel := context.WithCancel(t.Context())
				err := model.RunInto(ctx, cameo.Values{"sum": sum}, cameo.Values{"a": a, "b": b})
				cancel() // which must not reach the next run
				expectEqual(t, err, nil)
				expectEqual(t, sum.Data[0], float32(100*round+goroutine))
			}
		}()
	}
	group.Wait()
}

func TestRunsBeyondTheClonesWait(t *testing.T) {
	model, entered, open := gated(t, cameo.WithClones(2))
	first, second := start(t.Context(), model), start(t.Context(), model)
	<-entered
	<-entered
	brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	expectError(t, <-start(brief, model), context.DeadlineExceeded, "")
	expectEqual(t, len(entered), 0)

	third := start(t.Context(), model)
	close(open)
	expectOK(t, errors.Join(<-first, <-second, <-third))
}

func TestAContextStopsARun(t *testing.T) {
	body := graph([]cameo.Port{port("i", cameo.Int64), port("go", cameo.Bool), port("v", cameo.Float32, 1)},
		node("Identity", "go", "on", nil), node("Neg", "v", "w", nil))
	body.Outputs = []string{"on", "w"}
	loop := graph([]cameo.Port{port("n", cameo.Int64), port("x", cameo.Float32, 1)},
		node("Loop", "n yes x", "y", map[string]any{"body": body}))
	loop.Parameters = map[string]cameo.AnyTensor{"yes": cameo.NewTensor([]bool{true})}
	model := build(t, loop, cameo.WithClones(1))
	run := func(ctx context.Context, rounds int64) error {
		return errorOf(model.Run(ctx, cameo.Values{"n": cameo.NewTensor([]int64{rounds}), "x": floats(1)}))
	}

	brief, stop := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer stop()
	err := run(brief, math.MaxInt64)
	expectError(t, err, context.DeadlineExceeded, "")
	expectError(t, err, cameo.ErrDeadlineExceeded, "")

	ctx, cancel := context.WithCancelCause(t.Context())
	expectOK(t, run(ctx, 3))
	hungUp := errors.New("the client hung up")
	time.AfterFunc(20*time.Millisecond, func() { cancel(hungUp) })
	err = run(ctx, math.MaxInt64)
	for _, target := range []error{context.Canceled, cameo.ErrCanceled, hungUp} {
		expectError(t, err, target, "hung up")
	}
	expectError(t, run(ctx, 1), context.Canceled, "")
	expectOK(t, run(context.Background(), 3))
}

func TestCloseLetsARunFinish(t *testing.T) {
	model, entered, open := gated(t)
	running := start(t.Context(), model)
	<-entered
	expectOK(t, model.Close())
	expectOK(t, model.Close())
	expectError(t, <-start(t.Context(), model), cameo.ErrClosed, "")
	close(open)
	expectOK(t, <-running)
}

func TestUseAfterCloseIsAnError(t *testing.T) {
	data := must(cameo.NewModelData(adder()))
	table := must(data.Profile())
	model := must(table.Build())
	session := must(model.NewSession())
	for range 2 {
		expectOK(t, errors.Join(data.Close(), table.Close(), model.Close(), session.Close(), new(cameo.Model).Close()))
	}
	for _, err := range []error{
		errorOf(data.Profile()), errorOf(table.Dims("a")), errorOf(table.Build()), errorOf(model.NewSession()),
		model.RunInto(t.Context(), nil), session.Reset(), errorOf(session.Run(t.Context())),
		errorOf(new(cameo.Model).Run(t.Context())),
	} {
		expectError(t, err, cameo.ErrClosed, "Close")
	}
}

func TestADroppedModelLetsGoOfItsOperatorsAndInputs(t *testing.T) {
	freed := make(chan struct{}, 2)
	func() {
		captured, input := new([64]byte), make([]float32, 64)
		runtime.AddCleanup(captured, func(int) { freed <- struct{}{} }, 0)
		runtime.AddCleanup(&input[0], func(int) { freed <- struct{}{} }, 0)
		model := must(tryBuild(hooked(), hook(func(context.Context) error {
			captured[0]++
			return nil
		})))
		must(model.Run(t.Context(), cameo.Values{"x": list(input...)}))
	}()
	for round := 0; len(freed) < 2; round++ {
		if round == 5000 {
			t.Fatalf("only %d of 2 were freed", len(freed))
		}
		runtime.GC()
		time.Sleep(time.Millisecond)
	}
}
