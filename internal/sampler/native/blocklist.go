package native

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// Blocklist names the libraries whose frames are hidden.
type Blocklist []string

// hides matches whole words of the file's name, so that "libc" hides libc.so.6
// and libc-2.31.so, but not libcrypto.so.3 or libc++.so.1.
func (b Blocklist) hides(module string) bool {
	file := strings.ToLower(path.Base(module))
	return slices.ContainsFunc(b, func(entry string) bool {
		entry = strings.ToLower(path.Base(strings.TrimSpace(entry)))
		for _, name := range []string{file, strings.TrimPrefix(file, "lib"), strings.TrimPrefix(file, "[")} {
			rest, ok := strings.CutPrefix(name, entry)
			if ok && (rest == "" || rest[0] != '+' && !unicode.IsLetter(rune(rest[0]))) {
				return true
			}
		}
		return false
	})
}
