package disk

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/format/ssdump"
	"github.com/tailprof/tailprof/internal/store"
)

const (
	stateFolder  = ".tailprof" // no group's folder begins with a dot
	rootFolder   = "."         // where periods are
	periodPrefix = "period_"
	countsPrefix = "counts_"
	countsSuffix = ".json"
	pprofSuffix  = ".pb.gz"
	timeLayout   = "20060102T150405.000000000Z"
	maxSlug      = 48
)

var (
	methods      = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "CONNECT", "OPTIONS", "TRACE"}
	plainWord    = regexp.MustCompile(`^[a-z][a-z0-9-]{0,47}$`)
	windowsNames = regexp.MustCompile(`^(con|prn|aux|nul|com[0-9]|lpt[0-9])$`)
	notInSlug    = regexp.MustCompile(`[^A-Za-z0-9]+`)
)

// folderOf returns the name of a group's folder. It is short and valid on every
// system, and differs from every other group's in more than letter case.
func folderOf(group string) string {
	if slices.Contains(methods, group) ||
		plainWord.MatchString(group) && !windowsNames.MatchString(group) && !slices.Contains(methods, strings.ToUpper(group)) {
		return group
	}
	slug := notInSlug.ReplaceAllString(group[:min(len(group), maxSlug)], "_")
	sum := sha256.Sum256([]byte(group))
	return strings.Trim(slug, "_") + "+" + hex.EncodeToString(sum[:6])
}

// isFolderName reports whether name could be the folder of one of our files.
func isFolderName(name string) bool {
	return name == rootFolder || name != "" && len(name) <= maxFolderName &&
		strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-") == ""
}

func stem(at store.Position) string {
	return time.Unix(0, at.Start).UTC().Format(timeLayout) + "_" + store.FormatID(at.ID)
}

// name returns the name of the entry's file.
func (e *entry) name() string {
	switch {
	case e.is(isCounts):
		return countsPrefix + stem(e.Position) + countsSuffix
	case e.is(isPeriod):
		return periodPrefix + stem(e.Position) + pprofSuffix
	}
	return stem(e.Position) + pprofSuffix
}

// twinName returns the name of the entry's ssdump file.
func (e *entry) twinName() string {
	if e.is(isPeriod) {
		from, to := e.span()
		return ssdump.FileName3(store.FormatID(e.ID), from, to) + ".gz"
	}
	return stem(e.Position) + ".ssdump2.gz"
}

// parseName is the inverse of [entry.name].
func parseName(name string) (e entry, ok bool) {
	rest := strings.TrimSuffix(strings.TrimSuffix(name, pprofSuffix), countsSuffix)
	if rest == name {
		return e, false
	}
	if rest, ok = strings.CutPrefix(rest, periodPrefix); ok {
		e.flags = isPeriod
	} else if rest, ok = strings.CutPrefix(rest, countsPrefix); ok {
		e.flags = isPeriod | isCounts
	}
	when, id, _ := strings.Cut(rest, "_")
	start, err := time.Parse(timeLayout, when)
	e.Start = store.Nanos(start)
	e.ID, ok = store.ParseID(id)
	return e, ok && err == nil && e.name() == name
}

func isTwinName(name string) bool {
	return strings.HasSuffix(name, ".ssdump2.gz") || strings.HasSuffix(name, ".ssdump3.gz")
}
