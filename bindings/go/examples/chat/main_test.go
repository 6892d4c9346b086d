package main

import "os"

func Example() {
	os.Args = []string{"chat", "../../../../tests/folders/chat"}
	typed, keyboard, err := os.Pipe()
	check(err)
	keyboard.WriteString("Hello\nAnd again\n")
	keyboard.Close()
	os.Stdin = typed
	main()
	// Output:
	// Hi, é!
	// Hi, é!
}
