package cameo

// #include "shim.h"
import "C"

import "sync"

// A Decoder spells ids that come a few at a time, as from a language model. What it returns, put
// together, is what [Tokenizer.Decode] returns for all of them.
type Decoder struct {
	mutex  sync.Mutex
	handle *handle[*C.cameo_decoder]
}

// NewDecoder returns a decoder at the start of a text.
func (t *Tokenizer) NewDecoder() (*Decoder, error) {
	return get(t.handle, func(tokenizer *C.cameo_tokenizer) (*Decoder, error) {
		var decoder *C.cameo_decoder
		if err := check(C.cameo_make_decoder(tokenizer, &decoder)); err != nil {
			return nil, err
		}
		return &Decoder{handle: newHandle(decoder, func(d *C.cameo_decoder) { C.cameo_delete_decoder(d) })}, nil
	})
}

// Push returns the text that more ids complete. It may be empty, and never ends within a character.
func (d *Decoder) Push(ids ...int64) (string, error) {
	return d.advance(func(decoder *C.cameo_decoder, text **C.char, length *C.size_t) *C.cameo_error {
		return C.cameo_decoder_push(decoder, first[C.int64_t](ids), count(ids), text, length)
	})
}

// Finish returns the rest of the text, and starts a new one.
func (d *Decoder) Finish() (string, error) {
	return d.advance(func(decoder *C.cameo_decoder, text **C.char, length *C.size_t) *C.cameo_error {
		return C.cameo_decoder_finish(decoder, text, length)
	})
}

// Close frees it.
func (d *Decoder) Close() error { return d.handle.close() }

func (d *Decoder) advance(step func(*C.cameo_decoder, **C.char, *C.size_t) *C.cameo_error) (string, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return get(d.handle, func(decoder *C.cameo_decoder) (string, error) {
		return readText(func(text **C.char, length *C.size_t) *C.cameo_error { return step(decoder, text, length) })
	})
}
