package document

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/tailprof/tailprof/report"
)

// Plural returns "1 request" or "1,200 requests".
func Plural[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// Culprit returns a request's culprit, with "probably" if it was deduced.
func Culprit(s report.Summary) string {
	if s.Culprit != "" && s.CulpritProbable {
		return "probably " + s.Culprit
	}
	return s.Culprit
}

// Holding says what a holder did to the request, as the rest of a sentence that
// begins with its name: "held 8 units of the pool for 5 s of that wait".
func Holding(b report.Blame) string {
	text := "held it up"
	switch {
	case b.Resource != "" && b.Units > 1:
		text = fmt.Sprintf("held %s of %s", Plural(b.Units, "unit"), b.Resource)
	case b.Resource != "":
		text = "held " + b.Resource
	case b.Units > 1:
		text = "held " + Plural(b.Units, "unit")
	}
	if b.Held > 0 {
		text += " for " + Duration(b.Held)
	}
	if b.Probable {
		text = "probably " + text
	}
	return text
}

// HolderFacts returns the further sentences about a holder that need no stack.
func HolderFacts(b report.Blame) string {
	var facts []string
	if b.For > 0 {
		who := "It"
		if b.Units > 1 {
			who = "The oldest"
		}
		facts = append(facts, fmt.Sprintf("%s had been holding for %s by the end of the wait.", who, Duration(b.For)))
	}
	if b.Ended > 0 {
		facts = append(facts, fmt.Sprintf("Its request had ended %s earlier without letting go.", Duration(b.Ended)))
	}
	if b.Activity != "" {
		facts = append(facts, "It was "+b.Activity+".")
	}
	if b.Probable {
		facts = append(facts, "This holder was deduced, not seen to hold during this wait.")
	}
	return strings.Join(facts, " ")
}
