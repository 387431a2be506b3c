package sqltext_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tailprof/tailprof/internal/request/sqltext"
)

// server is how one database reads a statement under one set of settings. It is
// written from the manuals, and shares nothing with the scrubber.
type server struct {
	dialect                                     sqltext.Dialect
	backslash, nested, hash, dollar, qQuote, cr bool
	nameQuotes                                  string
}

var servers = []server{
	{dialect: pg, nested: true, dollar: true, cr: true, nameQuotes: `"`},
	{dialect: pg, nested: true, dollar: true, cr: true, nameQuotes: `"`, backslash: true},
	{dialect: mysql, hash: true, nameQuotes: "`", backslash: true},
	{dialect: mysql, hash: true, nameQuotes: "`"},
	{dialect: mysql, hash: true, nameQuotes: "`\"", backslash: true},
	{dialect: sqlite, nameQuotes: "`[\""},
	{dialect: mssql, nested: true, nameQuotes: "[\""},
	{dialect: oracle, qQuote: true, nameQuotes: `"`},
}

func isWordByte(c byte) bool {
	return c == '_' || c == '$' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// next returns the length of the token that s begins with, and whether it is a
// string or a comment.
func (v server) next(s string) (n int, secret bool) {
	upTo := func(from int, end string) int {
		if i := strings.Index(s[from:], end); i >= 0 {
			return from + i + len(end)
		}
		return len(s)
	}
	switch c := s[0]; {
	case strings.HasPrefix(s, "--") && (v.dialect != mysql || len(s) == 2 || s[2] <= ' '), c == '#' && v.hash:
		if v.cr {
			return min(upTo(1, "\n"), upTo(1, "\r")), true
		}
		return upTo(1, "\n"), true
	case strings.HasPrefix(s, "/*"):
		return v.comment(s), true
	case strings.IndexByte(v.nameQuotes, c) >= 0:
		return quoted(s, 1, strings.Replace(s[:1], "[", "]", 1)[0], false), false
	case c == '\'', c == '"':
		return quoted(s, 1, c, v.backslash), true
	case v.dollar && (strings.HasPrefix(s, "e'") || strings.HasPrefix(s, "E'")):
		return quoted(s, 2, '\'', true), true
	case v.qQuote && strings.HasPrefix(s, "q'") && len(s) > 2:
		return upTo(3, strings.NewReplacer("[", "]", "(", ")", "<", ">", "{", "}").Replace(s[2:3])+"'"), true
	case v.dollar && (strings.HasPrefix(s, "$$") || strings.HasPrefix(s, "$a$")):
		tag := s[:upTo(1, "$")]
		return upTo(len(tag), tag), true
	}
	for n = 1; s[0] > '9' && isWordByte(s[0]) && n < len(s) && isWordByte(s[n]); n++ {
		continue
	}
	return n, false
}

func (v server) comment(s string) int {
	for i, depth := 2, 1; i+1 < len(s); i++ {
		switch pair := s[i : i+2]; {
		case pair == "*/" && depth == 1:
			return i + 2
		case pair == "*/":
			depth, i = depth-1, i+1
		case pair == "/*" && v.nested:
			depth, i = depth+1, i+1
		}
	}
	return len(s)
}

func quoted(s string, i int, closer byte, backslash bool) int {
	for ; i < len(s); i++ {
		switch {
		case s[i] == '\\' && backslash, s[i] == closer && i+1 < len(s) && s[i+1] == closer:
			i++
		case s[i] == closer:
			return i + 1
		}
	}
	return len(s)
}

// pieces are what statements are made of. "z" becomes "Z" wherever a server would
// take it for part of a string or comment.
var pieces = []string{
	"z", "z", " z ", " z ", " ", "'", "'", "'", `"`, "`", `\`, "/*", "*/", "--", "-- ", "\n", "\r", "#", "$$", "$a$", "$1", "[", "]",
	" e", " q", "=", "-", "/", "*", "1", ".", ",", "(", ")", ":", "@", "?", "!",
}

func checkNoSecret(t *testing.T, choices []byte) {
	var text strings.Builder
	for _, c := range choices {
		text.WriteString(pieces[int(c)%len(pieces)])
	}
	for _, v := range servers {
		marked := ""
		for rest := text.String(); rest != ""; {
			n, secret := v.next(rest)
			if token := rest[:n]; secret {
				marked += strings.ReplaceAll(token, "z", "Z")
			} else {
				marked += token
			}
			rest = rest[n:]
		}
		for _, d := range []sqltext.Dialect{v.dialect, unknown} {
			if got := sqltext.Scrub(marked, d); strings.Contains(got, "Z") {
				t.Fatalf("as %q for %+v, %q gives %q", d, v, marked, got)
			}
		}
	}
}

func TestNoServersLiteralIsKept(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for i := range 10000 {
		choices := make([]byte, 2+i%12)
		_, _ = random.Read(choices)
		checkNoSecret(t, choices)
	}
}

func FuzzNoLiteralIsKept(f *testing.F) {
	f.Add([]byte{5, 10, 5, 2, 5, 0, 5})
	f.Fuzz(checkNoSecret)
}

func FuzzScrub(f *testing.F) {
	for _, s := range statements {
		f.Add(s.in, uint8(s.dialect))
	}
	f.Fuzz(func(t *testing.T, statement string, dialect uint8) {
		got := sqltext.Scrub(statement, sqltext.Dialect(dialect)%(oracle+1))
		if len(got) > sqltext.MaxOutput || !utf8.ValidString(got) || strings.Contains(got, "'") {
			t.Errorf("%q gives %q", statement, got)
		}
	})
}
