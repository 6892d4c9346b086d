package cameo

// #include "shim.h"
import "C"

import "runtime"

// A Tokenizer turns text into a model's ids, and back.
type Tokenizer struct{ handle *handle[*C.cameo_tokenizer] }

// OpenTokenizer reads Hugging Face's tokenizer.json or SentencePiece's .model. Settings, such as
// With("max_length", 256), override the file's.
func OpenTokenizer(path string, settings ...Setting) (*Tokenizer, error) {
	return newTokenizer(settings, func(out **C.cameo_tokenizer) *C.cameo_error {
		return C.cameo_make_tokenizer_from_file(cName(path), out)
	})
}

// ParseTokenizer is like [OpenTokenizer], for the bytes of such a file.
func ParseTokenizer(file []byte, settings ...Setting) (*Tokenizer, error) {
	return newTokenizer(settings, func(out **C.cameo_tokenizer) *C.cameo_error {
		return C.cameo_make_tokenizer_from_bytes(first[C.char](file), count(file), out)
	})
}

// Clone returns a tokenizer that shares this one's vocabulary, and has more settings. It is cheap.
func (t *Tokenizer) Clone(settings ...Setting) (*Tokenizer, error) {
	return get(t.handle, func(tokenizer *C.cameo_tokenizer) (*Tokenizer, error) {
		return newTokenizer(settings, func(out **C.cameo_tokenizer) *C.cameo_error {
			return C.cameo_tokenizer_clone(tokenizer, out)
		})
	})
}

func newTokenizer(settings []Setting, give func(out **C.cameo_tokenizer) *C.cameo_error) (*Tokenizer, error) {
	var tokenizer *C.cameo_tokenizer
	if err := check(give(&tokenizer)); err != nil {
		return nil, err
	}
	for _, setting := range settings {
		if err := check(C.cameo_tokenizer_set_option(tokenizer, cName(setting.key), cName(setting.value))); err != nil {
			C.cameo_delete_tokenizer(tokenizer)
			return nil, err
		}
	}
	return &Tokenizer{newHandle(tokenizer, func(t *C.cameo_tokenizer) { C.cameo_delete_tokenizer(t) })}, nil
}

// Encode makes a row of each text.
func (t *Tokenizer) Encode(texts ...string) (*Encoding, error) {
	return t.encode(texts, nil)
}

// EncodePairs makes a row of each pair of texts, such as a question and a passage.
func (t *Tokenizer) EncodePairs(firsts, seconds []string) (*Encoding, error) {
	if len(firsts) != len(seconds) {
		return nil, invalid("there are %d first texts and %d second ones", len(firsts), len(seconds))
	}
	return t.encode(firsts, seconds)
}

func (t *Tokenizer) encode(firsts, seconds []string) (*Encoding, error) {
	return get(t.handle, func(tokenizer *C.cameo_tokenizer) (*Encoding, error) {
		var (
			pins     runtime.Pinner
			encoding *C.cameo_encoding
		)
		defer pins.Unpin()
		starts, lengths := cTexts(&pins, firsts)
		secondStarts, secondLengths := cTexts(&pins, seconds)
		err := check(C.cameo_tokenizer_encode_batch(tokenizer, starts, lengths, secondStarts, secondLengths, count(firsts), &encoding))
		if err != nil {
			return nil, err
		}
		return &Encoding{newHandle(encoding, func(e *C.cameo_encoding) { C.cameo_delete_encoding(e) })}, nil
	})
}

// Decode returns the text that the ids spell, with U+FFFD for bytes that make no character.
func (t *Tokenizer) Decode(ids []int64) (string, error) {
	return get(t.handle, func(tokenizer *C.cameo_tokenizer) (string, error) {
		text, err := takeTensor[string](func(out **C.cameo_tensor) *C.cameo_error {
			return C.cameo_tokenizer_decode(tokenizer, first[C.int64_t](ids), count(ids), out)
		})
		if err != nil {
			return "", err
		}
		return text.Data[0], nil
	})
}

// PieceCount returns the size of the vocabulary: one more than the largest id.
func (t *Tokenizer) PieceCount() (int, error) {
	return get(t.handle, func(tokenizer *C.cameo_tokenizer) (int, error) {
		var total C.size_t
		err := check(C.cameo_tokenizer_get_piece_count(tokenizer, &total))
		return int(total), err
	})
}

// Piece returns the piece of an id as the vocabulary spells it, such as "##ing".
func (t *Tokenizer) Piece(id int64) (string, error) {
	return get(t.handle, func(tokenizer *C.cameo_tokenizer) (string, error) {
		return readText(func(piece **C.char, length *C.size_t) *C.cameo_error {
			return C.cameo_tokenizer_get_piece(tokenizer, C.int64_t(id), piece, length)
		})
	})
}

// ID returns the id of a piece, or [ErrNotFound].
func (t *Tokenizer) ID(piece string) (int64, error) {
	return get(t.handle, func(tokenizer *C.cameo_tokenizer) (int64, error) {
		var id C.int64_t
		err := check(C.cameo_tokenizer_get_id(tokenizer, cText(piece), C.size_t(len(piece)), &id))
		return int64(id), err
	})
}

// Close frees it. Its clones, encodings and decoders go on working.
func (t *Tokenizer) Close() error { return t.handle.close() }
