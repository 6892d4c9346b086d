package cameo

// #include "shim.h"
import "C"

// A Prompt is a [Text], some [IDs], some [Messages] or [MessagesJSON].
type Prompt interface {
	setOn(request *C.cameo_request) error
}

// A Text is a prompt for the model to continue.
type Text string

// IDs are a prompt of these tokens, and no others.
type IDs []int64

// Messages are a conversation, for the model's chat template.
type Messages []Message

// A Message usually has the role "system", "user" or "assistant".
type Message struct{ Role, Content string }

// MessagesJSON is a conversation as a JSON list, whose objects may have more, such as "tool_calls".
type MessagesJSON []byte

func (t Text) setOn(request *C.cameo_request) error {
	return check(C.cameo_request_set_text(request, cText(string(t)), C.size_t(len(t))))
}

func (ids IDs) setOn(request *C.cameo_request) error {
	return check(C.cameo_request_set_ids(request, first[C.int64_t](ids), count(ids)))
}

func (messages Messages) setOn(request *C.cameo_request) error {
	for _, m := range messages {
		if err := check(C.cameo_request_add_message(request, cName(m.Role), cText(m.Content), C.size_t(len(m.Content)))); err != nil {
			return err
		}
	}
	return nil
}

func (json MessagesJSON) setOn(request *C.cameo_request) error {
	return check(C.cameo_request_set_messages(request, cName(string(json))))
}
