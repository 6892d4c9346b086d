package cameo

// #include "shim.h"
import "C"

import (
	"maps"
	"runtime"
	"slices"
	"strings"
)

// A Graph is a model that is written in Go, or the body of an If, Loop or Scan.
type Graph struct {
	Opset        int64            // the version of the standard's operators; a body has that of the outermost graph
	DomainOpsets map[string]int64 // the versions of other domains, where they are not 1
	Inputs       []Port           // tensors, of which Name, DType and Dims count; without Dims, a scalar
	Parameters   map[string]AnyTensor
	Nodes        []Node // in any order
	Outputs      []string
}

// A Node is a use of an operator in a [Graph].
type Node struct {
	Domain          string // "" is the standard's
	OpType          string
	Inputs, Outputs []string // "" is one that is left out

	// Each attribute is an int, int64, float32, float64 or string, a slice of one of those, an
	// [AnyTensor] or a *[Graph].
	Attributes map[string]any
}

// NewModelData copies a graph. It refuses undefined names and cycles; the nodes are checked when the
// data is profiled, as those of a file are.
func NewModelData(graph *Graph) (*ModelData, error) {
	var data *C.cameo_model_data
	err := withGraph(graph, nil, func(b graphBuilder) error { return check(C.cameo_build_model_data(b.builder, &data)) })
	if err != nil {
		return nil, err
	}
	return newModelData(data), nil
}

type graphBuilder struct {
	builder *C.cameo_model_data_builder
	graphs  []*Graph // the outermost first, and this one last
}

// withGraph lends f a builder that has been given all of a graph.
func withGraph(graph *Graph, outer []*Graph, f func(graphBuilder) error) error {
	if graph == nil || slices.Contains(outer, graph) {
		return invalid("a graph is nil, or contains itself")
	}
	var builder *C.cameo_model_data_builder
	graphs := append(outer, graph)
	if err := check(C.cameo_make_model_data_builder(C.int64_t(graphs[0].Opset), &builder)); err != nil {
		return err
	}
	defer C.cameo_delete_model_data_builder(builder)
	b := graphBuilder{builder, graphs}
	if err := b.add(graph); err != nil {
		return err
	}
	return f(b)
}

func (b graphBuilder) add(graph *Graph) error {
	for domain, opset := range graph.DomainOpsets {
		if err := check(C.cameo_model_data_builder_set_opset(b.builder, cName(domain), C.int64_t(opset))); err != nil {
			return err
		}
	}
	for _, input := range graph.Inputs {
		if input.Optional || input.Kind != 0 && input.Kind != KindTensor {
			return within("input", input.Name, invalid("a Graph takes only tensors"))
		}
		name, dtype, dims := cName(input.Name), C.cameo_dtype(input.DType), first[C.int64_t](input.Dims)
		if err := check(C.cameo_model_data_builder_add_input(b.builder, name, dtype, dims, count(input.Dims))); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(graph.Parameters)) {
		err := withTensor(graph.Parameters[name], func(tensor *C.cameo_tensor) error {
			return check(C.cameo_model_data_builder_add_parameter(b.builder, cName(name), tensor))
		})
		if err != nil {
			return within("parameter", name, err)
		}
	}
	for _, node := range graph.Nodes {
		if err := b.addNode(node); err != nil {
			return err
		}
	}
	for _, name := range graph.Outputs {
		if err := check(C.cameo_model_data_builder_add_output(b.builder, cName(name))); err != nil {
			return err
		}
	}
	return nil
}

func (b graphBuilder) addNode(node Node) error {
	var pins runtime.Pinner
	defer pins.Unpin()
	inputs, outputs := cNames(&pins, node.Inputs), cNames(&pins, node.Outputs)
	err := check(C.cameo_model_data_builder_add_node(
		b.builder, cName(node.Domain), cName(node.OpType), inputs, count(node.Inputs), outputs, count(node.Outputs)))
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(node.Attributes)) {
		if err := b.addAttribute(cName(name), node.Attributes[name]); err != nil {
			return within("attribute", name, err)
		}
	}
	return nil
}

func (b graphBuilder) addAttribute(name *C.char, value any) error {
	switch value := value.(type) {
	case int:
		return b.addAttribute(name, int64(value))
	case []int:
		return b.addAttribute(name, converted[int64](value))
	case float64:
		return b.addAttribute(name, float32(value))
	case []float64:
		return b.addAttribute(name, converted[float32](value))
	case int64:
		return check(C.cameo_model_data_builder_add_attribute_int(b.builder, name, C.int64_t(value)))
	case []int64:
		return check(C.cameo_model_data_builder_add_attribute_ints(b.builder, name, first[C.int64_t](value), count(value)))
	case float32:
		return check(C.cameo_model_data_builder_add_attribute_float(b.builder, name, C.float(value)))
	case []float32:
		return check(C.cameo_model_data_builder_add_attribute_floats(b.builder, name, first[C.float](value), count(value)))
	case string:
		if err := expectNoNUL(value); err != nil {
			return err
		}
		return check(C.cameo_model_data_builder_add_attribute_string(b.builder, name, cName(value)))
	case []string:
		if err := expectNoNUL(value...); err != nil {
			return err
		}
		var pins runtime.Pinner
		defer pins.Unpin()
		return check(C.cameo_model_data_builder_add_attribute_strings(b.builder, name, cNames(&pins, value), count(value)))
	case AnyTensor:
		return withTensor(value, func(tensor *C.cameo_tensor) error {
			return check(C.cameo_model_data_builder_add_attribute_tensor(b.builder, name, tensor))
		})
	case *Graph:
		return withGraph(value, b.graphs, func(body graphBuilder) error {
			return check(C.cameo_model_data_builder_add_attribute_graph(b.builder, name, body.builder))
		})
	}
	return mismatch("an attribute cannot be a %T", value)
}

func expectNoNUL(texts ...string) error {
	if strings.ContainsRune(strings.Join(texts, ""), 0) {
		return invalid("its text has a NUL")
	}
	return nil
}

func converted[To, From int | int64 | float32 | float64](numbers []From) []To {
	all := make([]To, len(numbers))
	for i, number := range numbers {
		all[i] = To(number)
	}
	return all
}
