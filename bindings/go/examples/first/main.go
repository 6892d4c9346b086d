// First is a first program: it opens a model, runs it and reads the result.
//
//	go run ./examples/first ../../examples-c/digits.onnx
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"cameo"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: first digits.onnx")
	}
	check(cameo.Load("")) // needed only under the tag cameo_dynamic
	ctx, path := context.Background(), os.Args[1]
	pixels := make([]float32, 28*28)
	for row := 5; row < 23; row++ {
		pixels[28*row+13], pixels[28*row+14] = 1, 1 // an upright stroke
	}

	model, err := cameo.Open(path)
	check(err)
	defer model.Close()
	outputs, err := model.Run(ctx, cameo.Values{"pixels": cameo.NewTensor(pixels, 1, 1, 28, 28)})
	check(err)
	probabilities, err := cameo.GetTensor[float32](outputs, "probabilities")
	check(err)
	fmt.Printf("%.2f\n", probabilities.Data)
}
