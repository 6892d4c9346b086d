package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func Example() {
	os.Args = []string{"first", "../../../../examples-c/digits.onnx"}
	main()
	// Output: [0.00 1.00 0.00 0.00 0.00 0.00 0.00 0.00 0.00 0.00]
}

func TestTheReadmeQuotesThisProgram(t *testing.T) {
	readme, _ := os.ReadFile("../../../../README.md")
	program, _ := os.ReadFile("main.go")
	quote := regexp.MustCompile("(?s)```go\n(.*?)```").FindSubmatch(readme)
	if quote == nil || !strings.Contains(strings.ReplaceAll(string(program), "\t", ""), string(quote[1])) {
		t.Errorf("main.go lacks the README's lines: %q", quote)
	}
}
