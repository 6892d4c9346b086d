// Chat answers each line of standard input, and remembers the conversation.
//
//	go run ./examples/chat FOLDER
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"

	"cameo"
)

func main() {
	check(cameo.Load(""))
	generator, err := cameo.OpenGenerator(os.Args[len(os.Args)-1])
	check(err)
	var messages cameo.Messages
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println() {
		messages = append(messages, cameo.Message{Role: "user", Content: lines.Text()}, cameo.Message{Role: "assistant"})
		for token, err := range generator.Generate(context.Background(), messages[:len(messages)-1]) {
			check(err)
			fmt.Print(token.Text)
			messages[len(messages)-1].Content += token.Text
		}
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
