package main

import "os"

func Example() {
	os.Args = []string{"first", "../../../../examples-c/digits.onnx"}
	main()
	// Output: [0.00 1.00 0.00 0.00 0.00 0.00 0.00 0.00 0.00 0.00]
}
