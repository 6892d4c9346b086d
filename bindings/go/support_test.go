package cameo_test

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"cameo"
)

const digits = "../../examples-c/digits.onnx"

func TestMain(m *testing.M) {
	if os.Getenv("CAMEO_TEST_UNLOADED") == "" {
		if err := cameo.Load(""); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error {
	return err
}

func expectOK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectEqual[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// expectError also checks that the message names the cause.
func expectError(t testing.TB, err, target error, mention string) {
	t.Helper()
	var ours *cameo.Error
	if !errors.Is(err, target) || !errors.As(err, &ours) || !strings.Contains(err.Error(), mention) {
		t.Errorf("got the error %v, want %v with %q", err, target, mention)
	}
}

func port(name string, dtype cameo.DType, dims ...int64) cameo.Port {
	return cameo.Port{Name: name, DType: dtype, Dims: dims}
}

// node takes an operator as "Add" or "domain:Add", and names that are separated by spaces.
func node(operator, inputs, outputs string, attributes map[string]any) cameo.Node {
	colon := strings.Index(operator, ":")
	return cameo.Node{
		Domain: operator[:max(colon, 0)], OpType: operator[colon+1:],
		Inputs: strings.Fields(inputs), Outputs: strings.Fields(outputs), Attributes: attributes,
	}
}

// graph has the outputs of its last node.
func graph(inputs []cameo.Port, nodes ...cameo.Node) *cameo.Graph {
	return &cameo.Graph{Opset: 21, Inputs: inputs, Nodes: nodes, Outputs: nodes[len(nodes)-1].Outputs}
}

func tryBuild(graph *cameo.Graph, options ...cameo.Option) (*cameo.Model, error) {
	data, err := cameo.NewModelData(graph)
	if err != nil {
		return nil, err
	}
	defer data.Close()
	return data.Build(options...)
}

func build(t testing.TB, graph *cameo.Graph, options ...cameo.Option) *cameo.Model {
	t.Helper()
	model, err := tryBuild(graph, options...)
	expectOK(t, err)
	t.Cleanup(func() { model.Close() })
	return model
}

func list[T cameo.Element](elements ...T) *cameo.Tensor[T] {
	return cameo.NewTensor(elements, int64(len(elements)))
}

func floats(elements ...float32) *cameo.Tensor[float32] {
	return list(elements...)
}

// adder is sum = a + b.
func adder() *cameo.Graph {
	return graph([]cameo.Port{port("a", cameo.Float32, -1), port("b", cameo.Float32, -1)}, node("Add", "a b", "sum", nil))
}

// identity is y = x.
func identity(dtype cameo.DType, dims ...int64) *cameo.Graph {
	return graph([]cameo.Port{port("x", dtype, dims...)}, node("Identity", "x", "y", nil))
}
