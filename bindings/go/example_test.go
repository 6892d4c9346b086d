package cameo_test

import (
	"context"
	"errors"
	"fmt"
	"image"
	"log"
	"slices"
	"strings"

	"cameo"
)

// In these examples, must(value, err) returns the value unless there is an error.

func ExampleModel() {
	model, err := cameo.Open("../../examples-c/digits.onnx")
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	pixels := make([]float32, 28*28)
	for row := 5; row < 23; row++ {
		pixels[28*row+13], pixels[28*row+14] = 1, 1 // an upright stroke
	}
	outputs, err := model.Run(context.Background(), cameo.Values{"pixels": cameo.NewTensor(pixels, 1, 1, 28, 28)})
	if err != nil {
		log.Fatal(err)
	}
	probabilities, err := cameo.GetTensor[float32](outputs, "probabilities")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(probabilities.Dims, slices.Index(probabilities.Data, slices.Max(probabilities.Data)))
	// Output: [1 10] 1
}

func ExampleTensor() {
	model := must(must(cameo.NewModelData(adder())).Build())
	defer model.Close()

	a, sum := cameo.NewTensor([]float32{1, 2}, 2), cameo.NewTensor(make([]float32, 2), 2)
	inputs, outputs := cameo.Values{"a": a, "b": a}, cameo.Values{"sum": sum}
	for range 3 {
		if err := model.RunInto(context.Background(), outputs, inputs); err != nil {
			log.Fatal(err)
		}
		fmt.Println(sum.Data)
		copy(a.Data, sum.Data)
	}
	// Output:
	// [2 4]
	// [4 8]
	// [8 16]
}

func ExampleModelData() {
	data := must(cameo.OpenModelData("../../examples-c/digits.onnx"))
	defer data.Close()
	for _, input := range data.Inputs() {
		fmt.Printf("%s %v %v %q\n", input.Name, input.DType, input.Dims, input.DimNames[0])
	}
	// Output: pixels float32 [-1 1 28 28] "batch"
}

func ExampleProfileTable() {
	data := must(cameo.OpenModelData("../../examples-c/digits.onnx"))
	defer data.Close()
	table := must(data.Profile(cameo.WithInput("pixels", cameo.Float32, 8, 1, 28, 28)))
	defer table.Close()
	fmt.Println(must(table.Dims("probabilities")))

	model := must(table.Build(cameo.WithThreads(1), cameo.With("memory_limit", "64M")))
	defer model.Close()
	// Output: [8 10]
}

func ExampleGraph() {
	data := must(cameo.NewModelData(&cameo.Graph{
		Opset:      21,
		Inputs:     []cameo.Port{{Name: "x", DType: cameo.Float32, Dims: []int64{-1}}},
		Parameters: map[string]cameo.AnyTensor{"two": cameo.NewTensor([]float32{2})},
		Nodes:      []cameo.Node{{OpType: "Mul", Inputs: []string{"x", "two"}, Outputs: []string{"y"}}},
		Outputs:    []string{"y"},
	}))
	defer data.Close()
	model := must(data.Build())
	defer model.Close()

	outputs := must(model.Run(context.Background(), cameo.Values{"x": cameo.NewTensor([]float32{1, 2}, 2)}))
	fmt.Println(must(cameo.GetTensor[float32](outputs, "y")).Data)
	// Output: [2 4]
}

func ExampleMapSequence() {
	// A scikit-learn classifier ends in this node.
	zip := node("ai.onnx.ml:ZipMap", "x", "output_probability", map[string]any{"classlabels_strings": []string{"ham", "spam"}})
	model := must(tryBuild(graph([]cameo.Port{port("x", cameo.Float32, -1, 2)}, zip)))
	defer model.Close()

	outputs := must(model.Run(context.Background(), cameo.Values{"x": cameo.NewTensor([]float32{0.25, 0.75}, 1, 2)}))
	rows := must(cameo.GetMapSequence[string, float32](outputs, "output_probability"))
	fmt.Println(rows[0]["spam"])
	// Output: 0.75
}

func ExampleSession() {
	// Each run's sum = a + b is the next run's a.
	model := must(tryBuild(adder(), cameo.WithState("a", "sum", cameo.NewTensor([]float32{0}, 1))))
	defer model.Close()
	session := must(model.NewSession())
	defer session.Close()

	for _, b := range []float32{1, 20, 300} {
		must(session.Run(context.Background(), cameo.Values{"b": cameo.NewTensor([]float32{b}, 1)}))
	}
	fmt.Println(must(session.State("a")).(*cameo.Tensor[float32]).Data)
	// Output: [321]
}

func ExampleOperator() {
	shout := cameo.Operator{
		Domain: "com.example", OpType: "Shout",
		Infer: func(_ *cameo.OperatorNode, inputs []cameo.Port) ([]cameo.Port, error) {
			if len(inputs) != 1 || inputs[0].DType != cameo.String {
				return nil, errors.New("it takes one tensor of strings")
			}
			return inputs, nil
		},
		Run: func(_ context.Context, _ *cameo.OperatorNode, inputs []cameo.AnyTensor) ([]cameo.AnyTensor, error) {
			texts := inputs[0].(*cameo.Tensor[string])
			for i, text := range texts.Data {
				texts.Data[i] = strings.ToUpper(text)
			}
			return []cameo.AnyTensor{texts}, nil
		},
	}
	uses := graph([]cameo.Port{port("x", cameo.String, -1)}, node("com.example:Shout", "x", "y", nil))
	model := must(tryBuild(uses, cameo.WithOperator(shout)))
	defer model.Close()

	outputs := must(model.Run(context.Background(), cameo.Values{"x": cameo.NewTensor([]string{"hello"}, 1)}))
	fmt.Println(must(cameo.GetTensor[string](outputs, "y")).Data)
	// Output: [HELLO]
}

func ExamplePixelConverter() {
	converter := must(cameo.NewPixelConverter[float32](224, 224, cameo.With("fit", "crop"),
		cameo.WithNormalization([]float32{0.5}, []float32{0.5})))
	defer converter.Close()

	black := image.NewRGBA(image.Rect(0, 0, 640, 480))
	tensor := must(converter.Convert(black))
	fmt.Println(tensor.Dims, tensor.Data[0])
	// Output: [1 3 224 224] -1
}

func ExampleTokenizer() {
	tokenizer := must(cameo.OpenTokenizer("testdata/tokenizer.json", cameo.With("max_length", 256)))
	defer tokenizer.Close()

	encoding := must(tokenizer.Encode("Cats sleep")) // which model.Run takes as its inputs
	defer encoding.Close()
	ids := must(encoding.IDs()).Data
	fmt.Println(ids, must(tokenizer.Decode(ids)))
	// Output: [2 4 6 7 3] cats sleep
}

func ExampleDecoder() {
	tokenizer := must(cameo.OpenTokenizer("testdata/tokenizer.json"))
	defer tokenizer.Close()
	decoder := must(tokenizer.NewDecoder())
	defer decoder.Close()

	for _, id := range []int64{5, 6, 7} {
		fmt.Print(must(decoder.Push(id)))
	}
	fmt.Println(must(decoder.Finish()))
	// Output: dogs sleep
}

func ExampleError() {
	_, err := cameo.Open("absent.onnx")
	var failure *cameo.Error
	if errors.As(err, &failure) {
		fmt.Println(failure.Reason, errors.Is(err, cameo.ErrNotFound))
	}
	// Output: file_not_found true
}

func ExampleLoad() {
	// In a program built with -tags cameo_dynamic: its own copy, or else the system's.
	err := cameo.Load("./lib/libcameo.so.1")
	if err != nil {
		err = cameo.Load("")
	}
	fmt.Println(err)
	// Output: <nil>
}

func ExampleGenerator() {
	ctx, folder := context.Background(), "../../tests/folders/chat"
	generator, err := cameo.OpenGenerator(folder)
	check(err)
	defer generator.Close()
	messages := cameo.Messages{{Role: "user", Content: "Why is the sky blue?"}}
	for token, err := range generator.Generate(ctx, messages, cameo.With("max_tokens", 200)) {
		check(err)
		fmt.Print(token.Text)
	}
	// Output: Hi, é!
}

func ExampleEmbedder() {
	ctx, folder := context.Background(), "../../tests/folders/embedder"
	embedder, err := cameo.OpenEmbedder(folder)
	check(err)
	defer embedder.Close()
	found, err := embedder.Embed(ctx, "a cat", "a dog")
	check(err)
	fmt.Println(found.Vectors, found.TruncatedCounts)
	// Output: [[1 0] [0 1]] [0 0]
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
