package cameo

// #include "shim.h"
import "C"

import (
	"runtime"
	"runtime/cgo"
	"strings"
	"unsafe"
)

// visible spells out each NUL, at which C would cut a name short and so make it another name.
func visible(name string) string {
	return strings.ReplaceAll(name, "\x00", "␀")
}

// cName is a name or a path for the length of one call.
func cName(name string) *C.char {
	return cText(visible(name) + "\x00")
}

// cText is the bytes of a text whose length is passed too.
func cText(text string) *C.char {
	if text == "" {
		return nil
	}
	return (*C.char)(unsafe.Pointer(unsafe.StringData(text)))
}

// readText copies the text that a call lends.
func readText(lend func(text **C.char, length *C.size_t) *C.cameo_error) (string, error) {
	var (
		text   *C.char
		length C.size_t
	)
	err := check(lend(&text, &length))
	return strings.Clone(unsafe.String((*byte)(unsafe.Pointer(text)), length)), err
}

// readCounts copies the numbers that a call lends.
func readCounts(lend func(start **C.size_t, length *C.size_t) *C.cameo_error) ([]int, error) {
	var (
		start  *C.size_t
		length C.size_t
	)
	err := check(lend(&start, &length))
	counts := make([]int, length)
	for i, lent := range unsafe.Slice(start, length) {
		counts[i] = int(lent)
	}
	return counts, err
}

// cTexts is a list of texts, each with a NUL after it, until pins is unpinned.
func cTexts(pins *runtime.Pinner, texts []string) (starts **C.char, lengths *C.size_t) {
	if len(texts) == 0 {
		return nil, nil
	}
	joined := cText(strings.Join(texts, "\x00") + "\x00")
	pins.Pin(joined)
	allStarts, allLengths, offset := make([]*C.char, len(texts)), make([]C.size_t, len(texts)), 0
	for i, text := range texts {
		allStarts[i], allLengths[i] = (*C.char)(unsafe.Add(unsafe.Pointer(joined), offset)), C.size_t(len(text))
		offset += len(text) + 1
	}
	return &allStarts[0], &allLengths[0]
}

// cNames is a list of names, until pins is unpinned.
func cNames(pins *runtime.Pinner, names []string) **C.char {
	shown := make([]string, len(names))
	for i, name := range names {
		shown[i] = visible(name)
	}
	starts, _ := cTexts(pins, shown)
	return starts
}

// first is the address of a slice's elements as C's type for them; nil if it has none.
func first[To, From any](slice []From) *To {
	if len(slice) == 0 {
		return nil
	}
	return (*To)(unsafe.Pointer(&slice[0]))
}

func count[T any](slice []T) C.size_t {
	return C.size_t(len(slice))
}

func byteSize[T any](slice []T) C.size_t {
	var element T
	return count(slice) * C.size_t(unsafe.Sizeof(element))
}

// copyOf copies an array of the library's. It never returns nil.
func copyOf[T any](start unsafe.Pointer, length C.size_t) []T {
	return append([]T{}, unsafe.Slice((*T)(start), length)...)
}

// cameoGoRelease is called when the library lets go of a view's memory or an operator.
//
//export cameoGoRelease
func cameoGoRelease(context C.uintptr_t) {
	lent := cgo.Handle(context)
	if pins, isMemory := lent.Value().(*runtime.Pinner); isMemory {
		pins.Unpin()
	}
	lent.Delete()
}

// collect lists the items of something of the library's.
func collect[T any](total C.size_t, item func(index C.size_t) (T, error)) (_ []T, err error) {
	items := make([]T, total)
	for i := range items {
		if items[i], err = item(C.size_t(i)); err != nil {
			return nil, err
		}
	}
	return items, nil
}
