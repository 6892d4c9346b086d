// Times a model through onnxruntime_go, on the library that its argument names.
// bench/suites/migrating.py describes its input and its output.
package main

import (
	"bufio"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	ort "github.com/yalue/onnxruntime_go"
)

var input = bufio.NewReader(os.Stdin)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func readList[T any]() []T {
	var count int
	must(fmt.Fscan(input, &count))
	items := make([]T, count)
	for i := range items {
		must(fmt.Fscan(input, &items[i]))
	}
	return items
}

func readInputs() (names []string, values []ort.Value) {
	for {
		var name, dtype string
		if _, err := fmt.Fscan(input, &name, &dtype); err != nil {
			return names, values
		}
		names = append(names, name)
		if dims := readList[int64](); dtype == "int64" {
			values = append(values, must(ort.NewTensor(dims, readList[int64]())))
		} else {
			values = append(values, must(ort.NewTensor(dims, readList[float32]())))
		}
	}
}

func main() {
	ort.SetSharedLibraryPath(os.Args[1])
	check(ort.InitializeEnvironment())

	var (
		model   = strings.TrimSuffix(must(input.ReadString('\n')), "\n")
		threads int
		seconds float64
		output  string
	)
	must(fmt.Fscan(input, &threads, &seconds, &output))
	names, inputs := readInputs()
	options := must(ort.NewSessionOptions())
	check(options.SetIntraOpNumThreads(threads))
	session := must(ort.NewDynamicAdvancedSession(model, names, []string{output}, options))

	// The first run allocates the output, and the others write to it.
	outputs := []ort.Value{nil}
	check(session.Run(inputs, outputs))
	clear(outputs[0].(*ort.Tensor[float32]).GetData())
	var times []float64
	for total := 0.0; total < seconds; total += times[len(times)-1] {
		start := time.Now()
		check(session.Run(inputs, outputs))
		times = append(times, time.Since(start).Seconds())
	}
	for _, line := range []any{times, outputs[0].(*ort.Tensor[float32]).GetData()} {
		fmt.Println(strings.Trim(fmt.Sprint(line), "[]"))
	}
}
