package bucket

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/report"
)

// A label is a version and then a summary's fields, joined by zero bytes, in
// base64. Version 2 has more fields, and abbreviates what they repeat. A reader
// that does not know a label's version reads the capture instead.
const (
	maxLabel     = 740 // with the longest prefix, under S3's 1,024 bytes a key
	labelSegment = 190 // some servers keep each segment of a key as a file's name

	fieldsOfV1, fieldsOfV2 = 13, 19

	// What stands for the name, the cause and the culprit in the group and the verdict.
	sameName, sameCause, sameCulprit = "\x01", "\x02", "\x03"
)

// detail is how much of a summary its label has room for.
type detail int

const (
	onlyID detail = iota
	allButVerdict
	wholeSummary
)

// encodeLabel returns the first form that fits, or "".
func encodeLabel(s report.Summary) string {
	flag := func(b bool) string { return strconv.FormatBool(b)[:1] }
	v1 := func(group, verdict string) []string {
		return []string{
			strconv.FormatInt(store.Nanos(s.Start), 36), strconv.FormatInt(int64(s.Duration), 36), flag(s.ClientSlow),
			s.TraceID, s.Name, group, s.Status, string(s.State), verdict, s.Cause, s.Service, s.Instance, s.Build,
		}
	}
	v2 := func(verdict string, whole bool) []string {
		return append(v1(abbreviate(s.Group, s), abbreviate(verdict, s)),
			s.WaitsFor, s.Culprit, flag(s.CulpritProbable), s.CulpritID, strconv.Itoa(s.HeldUp), flag(whole))
	}
	s.Start = time.Unix(0, store.Nanos(s.Start)).UTC()
	terse := s
	terse.Verdict = ""
	for _, form := range []struct {
		label string
		says  report.Summary
	}{{pack("1", v1(s.Group, s.Verdict)), s}, {pack("2", v2(s.Verdict, true)), s}, {pack("2", v2("", false)), terse}} {
		// This also turns away a summary with facts or bytes that the form has no place for.
		got, _ := decodeLabel(form.label)
		if got.ID = s.ID; got == form.says {
			return form.label
		}
	}
	return ""
}

func abbreviate(text string, s report.Summary) string {
	for _, pair := range [][2]string{{s.Cause, sameCause}, {s.Culprit, sameCulprit}, {s.Name, sameName}} {
		if pair[0] != "" {
			text = strings.Replace(text, pair[0], pair[1], 1)
		}
	}
	return text
}

func pack(version string, fields []string) string {
	text := base64.RawURLEncoding.AppendEncode([]byte(version), []byte(strings.Join(fields, "\x00")))
	if label := bytes.Join(slices.Collect(slices.Chunk(text, labelSegment)), []byte("/")); len(label) <= maxLabel {
		return string(label)
	}
	return ""
}

func decodeLabel(label string) (report.Summary, detail) {
	if label == "" {
		return report.Summary{}, onlyID
	}
	joined, err := base64.RawURLEncoding.DecodeString(strings.ReplaceAll(label[1:], "/", ""))
	f := strings.Split(string(joined), "\x00")
	isV1, isV2 := label[0] == '1' && len(f) == fieldsOfV1, label[0] == '2' && len(f) == fieldsOfV2
	if err != nil || !isV1 && !isV2 {
		return report.Summary{}, onlyID
	}
	start, startErr := strconv.ParseInt(f[0], 36, 64)
	duration, durationErr := strconv.ParseInt(f[1], 36, 64)
	if startErr != nil || durationErr != nil {
		return report.Summary{}, onlyID
	}
	s := report.Summary{
		Start: time.Unix(0, start).UTC(), Duration: time.Duration(duration), ClientSlow: f[2] == "t",
		TraceID: f[3], Name: f[4], Group: f[5], Status: f[6], State: report.Progress(f[7]), Verdict: f[8], Cause: f[9],
		Service: f[10], Instance: f[11], Build: f[12],
	}
	if isV1 {
		return s, wholeSummary
	}
	s.WaitsFor, s.Culprit, s.CulpritProbable, s.CulpritID = f[13], f[14], f[15] == "t", f[16]
	s.HeldUp, _ = strconv.Atoi(f[17]) // 0 if it is no number
	expand := strings.NewReplacer(sameName, s.Name, sameCause, s.Cause, sameCulprit, s.Culprit)
	s.Group, s.Verdict = expand.Replace(s.Group), expand.Replace(s.Verdict)
	if f[18] != "t" {
		return s, allButVerdict
	}
	return s, wholeSummary
}
