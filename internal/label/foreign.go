package label

import (
	"runtime/debug"
	"unicode/utf8"
	"unsafe"
)

// Some libraries keep pointers of their own where a goroutine's labels belong.
// So a label pointer is read as plain words, which the collector never sees,
// and a fault ends the reading.

const (
	word        = unsafe.Sizeof(uintptr(0))
	labelSize   = unsafe.Sizeof(label{})
	maxLabels   = 256
	maxLabelLen = 4096
)

// Peek reads memory that its owner may be changing. Callers defer EndProbe.
//
//go:nocheckptr
//go:norace
//go:noinline
func Peek[T uintptr | byte](addr uintptr) T { return **(**T)(unsafe.Pointer(&addr)) }

// EndProbe ends a function that faulted. Defer it with the result of debug.SetPanicOnFault(true).
func EndProbe(was bool) {
	debug.SetPanicOnFault(was)
	_ = recover()
}

// listAt returns the bounds of what may be a set's labels.
func listAt(set uintptr) (first, end uintptr) {
	first, n, room := Peek[uintptr](set), Peek[uintptr](set+word), Peek[uintptr](set+2*word)
	if n > room || n > maxLabels {
		return 0, 0
	}
	return first, first + n*labelSize
}

// findToken knows key by its address, so it follows no string.
func findToken(set uintptr, key string) Token {
	defer EndProbe(debug.SetPanicOnFault(true))
	keyData := uintptr(unsafe.Pointer(unsafe.StringData(key)))
	for at, end := listAt(set); at < end; at += labelSize {
		if Peek[uintptr](at) == keyData && Peek[uintptr](at+word) == uintptr(len(key)) {
			return Token(Peek[uintptr](at + 2*word))
		}
	}
	return 0
}

// copyLabels returns the labels of set but for one key, or nil if they do not
// look like labels.
func copyLabels(set uintptr, except string) []label {
	defer EndProbe(debug.SetPanicOnFault(true))
	var labels []label
	for at, end := listAt(set); at < end; at += labelSize {
		key, keyOK := copyString(at)
		value, valueOK := copyString(at + 2*word)
		if !keyOK || !valueOK || key == "" {
			return nil
		}
		if key != except {
			labels = append(labels, label{key, value})
		}
	}
	return labels
}

func copyString(header uintptr) (string, bool) {
	data, n := Peek[uintptr](header), Peek[uintptr](header+word)
	if n > maxLabelLen {
		return "", false
	}
	text := make([]byte, n)
	for i := range text {
		text[i] = Peek[byte](data + uintptr(i))
	}
	return string(text), utf8.Valid(text)
}
