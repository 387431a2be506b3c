// Package sqltext takes the literals and comments out of SQL statements.
//
// The lexer finds strings, numbers and comments. It is lenient: its names and
// operators run on into a quote or a comment, and it guesses where servers
// differ. So only plain words and single signs are copied, and a statement is cut
// where a server could read it another way.
package sqltext

import (
	"strings"
	"unicode"

	"github.com/DataDog/go-sqllexer"
)

// Limits in bytes.
const (
	MaxInput  = 32 << 10 // of a statement that are read
	MaxOutput = 2 << 10
)

// Scrub returns a statement without its comments, with "?" for each literal and
// parameter, and with one item for a list of like ones. It ends in "…" if it was
// cut. The result shares no memory with the statement.
func Scrub(statement string, d Dialect) string {
	s := scrubber{dialect: d, syntax: &syntaxes[d], rest: statement[:min(len(statement), MaxInput)]}
	for safe := true; safe && s.rest != "" && !s.out.full(); {
		safe = s.step()
	}
	return s.out.finish(s.rest != "" || s.cut || len(statement) > MaxInput)
}

type scrubber struct {
	dialect Dialect
	*syntax
	rest  string
	lexer *sqllexer.Lexer // stands at the start of rest, or is nil
	out   output
	cut   bool

	verb             string // the statement's first word
	last, beforeLast string // that were written
	afterOperand     bool   // so a sign is an operator
}

// step reads one token, and reports whether it is safe to go on.
func (s *scrubber) step() bool {
	if s.lexer == nil {
		s.lexer = sqllexer.New(s.rest, sqllexer.WithDBMS(s.syntax.lexer))
	}
	token := s.lexer.Scan()
	n := s.read(token)
	if n != len(token.Value) || !strings.HasPrefix(s.rest, token.Value) {
		s.lexer = nil
	}
	s.rest = s.rest[n:]
	return n > 0 && !s.cut
}

// read writes what stands for the token, and returns how many bytes that
// accounts for. 0 cuts the statement.
func (s *scrubber) read(token *sqllexer.Token) int {
	text := token.Value
	switch c := s.rest[0]; {
	case c == '"' && s.dialect != MySQL, c == '`', c == '[' && s.dialect != PostgreSQL:
		return s.quotedName()
	case c == '?', c == ':' && s.last != ":" && wordLen(s.rest[1:]) > 0:
		return s.value(1)
	}
	switch token.Type {
	case sqllexer.SPACE:
		s.out.space = true
		return len(text)
	case sqllexer.COMMENT, sqllexer.MULTILINE_COMMENT:
		s.out.space, s.cut = true, s.ambiguousComment(text)
		return len(text)
	case sqllexer.STRING:
		s.write("?", true)
		s.cut = s.backslash && escapesQuote(text) || s.dialect == Unknown && strings.HasPrefix(text, "'''")
		return len(text)
	case sqllexer.DOLLAR_QUOTED_STRING, sqllexer.DOLLAR_QUOTED_FUNCTION:
		s.write("?", true)
		s.cut = s.dialect != PostgreSQL
		return len(text)
	case sqllexer.NUMBER, sqllexer.POSITIONAL_PARAMETER, sqllexer.BIND_PARAMETER:
		return s.number(text)
	case sqllexer.INCOMPLETE_STRING, sqllexer.ERROR, sqllexer.EOF:
		return 0
	}
	if n := wordLen(s.rest); n > 0 {
		return s.word(s.rest[:n], token.Type)
	}
	return s.sign()
}

func (s *scrubber) write(text string, operand bool) {
	s.out.write(text)
	s.beforeLast, s.last, s.afterOperand = s.last, text, operand
}

func (s *scrubber) number(text string) int {
	if s.afterOperand && (text[0] == '-' || text[0] == '+') {
		return s.sign()
	}
	// The lexer takes the first dash of "1e--comment" for the exponent's.
	return s.value(len(strings.TrimRight(text, "+-")))
}

// value reads a number or a parameter of n bytes, and any letters that follow.
func (s *scrubber) value(n int) int {
	if s.last != "?" || s.out.space {
		s.write("?", true)
	}
	n += wordLen(s.rest[n:])
	s.cut = strings.Contains(s.rest[1:n], "$") || strings.HasPrefix(s.rest[n:], "'") // they may open a string
	return n
}

func (s *scrubber) word(word string, kind sqllexer.TokenType) int {
	beforeQuote := strings.HasPrefix(s.rest[len(word):], "'")
	switch {
	case strings.Count(word, "$") > 1, beforeQuote && isAny(word, "q", "nq"):
		return 0 // perhaps another dialect's way to quote
	case beforeQuote && isAny(word, "e", "n", "x", "b"):
		return len(word) // part of the literal
	case word[0] == '$', isAny(word, "true", "false"), isAny(word, "null") && isAny(s.last, "(", ","):
		s.write("?", true)
		return len(word)
	}
	if s.verb == "" {
		s.verb = word
	}
	s.write(word, kind != sqllexer.KEYWORD && kind != sqllexer.COMMAND)
	// After these come passwords, settings or rows that need no quotes.
	s.cut = isAny(word, "identified", "stdin") || isAny(s.verb, "set") && isAny(word, "to") ||
		s.dialect == Unknown && isAny(s.verb, "insert") && isAny(word, "format") && s.out.depth() == 0
	return len(word)
}

func (s *scrubber) sign() int {
	sign := s.rest[:1]
	switch {
	case sign == "." && len(s.rest) > 1 && isDigit(s.rest[1]):
		return s.value(1)
	case !strings.Contains("()[]{},;.:+-*/=<>!&|^%~@#", sign),
		sign == "#" && (s.dialect == Unknown || s.dialect == SQLite),
		s.dialect == Unknown && strings.HasPrefix(s.rest, "//"):
		return 0
	case sign == ";":
		s.verb = ""
	}
	s.write(sign, sign == ")" || sign == "]")
	s.cut = sign == "=" && isAny(s.verb, "set", "pragma") || sign == "(" && isAny(s.verb, "pragma")
	return 1
}

// quotedName reads what a double quote, a backtick or a bracket opens.
func (s *scrubber) quotedName() int {
	opener, closer := s.rest[:1], s.rest[:1]
	if opener == "[" {
		closer = "]"
	}
	inner, after, closed := strings.Cut(s.rest[1:], closer)
	plain := wordLen(inner) == len(inner) && !strings.Contains(inner, "$")
	isName := strings.Contains(s.nameQuotes, opener)
	switch {
	case !closed:
		return 0
	case opener == "[" && !isName: // a name in some dialects, an array in others
		if strings.ContainsAny(inner, "'\"`#$-/") {
			return 0
		}
		return s.sign()
	case strings.HasPrefix(after, closer), s.dialect == Unknown && (!isName || !plain), !isName && opener != `"`:
		return 0
	}
	quoted := s.rest[:len(inner)+2]
	if opener == `"` && !s.standsForName(isName, after) || strings.Contains(inner, "'") {
		s.write("?", true)
	} else {
		s.write(quoted, true)
	}
	return len(quoted)
}

// standsForName reports whether text in double quotes is a name by its position.
// SQLite and SQL Server may take it for a string, and people do so anywhere.
func (s *scrubber) standsForName(byDialect bool, after string) bool {
	switch {
	case s.last == "." || strings.HasPrefix(after, "."):
		return true
	case byDialect:
		return !isAny(s.last, "=", "<", ">", "like", "password")
	}
	return isAny(s.last, "from", "join", "into", "update", "table") && !isAny(s.beforeLast, "distinct", "vacuum")
}

// ambiguousComment reports whether a server might end the comment elsewhere.
func (s *scrubber) ambiguousComment(text string) bool {
	mayBeCode := (s.dialect == MySQL || s.dialect == Unknown) && strings.ContainsAny(text, "'\"`")
	if body, ok := strings.CutPrefix(text, "/*"); ok {
		runs := strings.HasPrefix(body, "!") || strings.HasPrefix(body, "M!") || strings.HasPrefix(body, "+")
		return runs && mayBeCode || (runs || !s.flatComments) && strings.Contains(body, "/*")
	}
	// MySQL wants a space after the dashes, and PostgreSQL ends a line at a lone CR.
	if body, ok := strings.CutPrefix(text, "--"); ok && !strings.HasPrefix(body, " ") {
		if mayBeCode || (s.dialect == MySQL || s.dialect == Unknown) && strings.Contains(body, "/*") {
			return true
		}
	}
	return strings.Contains(strings.TrimRight(text, "\r"), "\r")
}

// escapesQuote reports whether a string's end depends on what a backslash means.
func escapesQuote(literal string) bool {
	for i := 1; i < len(literal)-1; i++ {
		if literal[i] == '\\' {
			if i++; literal[i] == literal[0] || literal[i] == '\'' {
				return true
			}
		}
	}
	return false
}

// wordLen returns the length of the name, keyword or digits that s begins with.
func wordLen(s string) int {
	for i, r := range s {
		if r != '_' && r != '$' && !unicode.IsLetter(r) && (r < '0' || r > '9') {
			return i
		}
	}
	return len(s)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isAny(word string, choices ...string) bool {
	for _, choice := range choices {
		if len(word) == len(choice) && strings.EqualFold(word, choice) {
			return true
		}
	}
	return false
}
