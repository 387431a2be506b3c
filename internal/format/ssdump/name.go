package ssdump

import (
	"net/url"
	"path/filepath"
	"strings"
	"time"
)

// javaForm turns Go's form encoding into Java's.
var javaForm = strings.NewReplacer("%2A", "*", "~", "%7E")

// FileName3 returns the name that spf4j gives an uncompressed ssdump3 file. It
// ends in ".ssdump3"; add ".gz" for a gzipped one.
func FileName3(prefix string, from, to time.Time) string {
	return javaForm.Replace(url.QueryEscape(prefix)) + "_" + stamp(from) + "_" + stamp(to) + ".ssdump3"
}

func stamp(t time.Time) string {
	return strings.Replace(t.UTC().Format("20060102T150405.000Z"), ".", "", 1)
}

// Label returns the group of an ssdump2 file, which only its name records. It
// is empty if the name does not end in ".ssdump2" or ".ssdump2.gz".
func Label(fileName string) string {
	stem := filepath.Base(fileName)
	end := strings.LastIndexByte(stem, '.')
	if end > 0 && strings.EqualFold(stem[end:], ".gz") {
		stem = stem[:end]
		end = strings.LastIndexByte(stem, '.')
	}
	if end < 0 || !strings.EqualFold(stem[end:], ".ssdump2") {
		return ""
	}
	label := stem[strings.LastIndexByte(stem[:end], '_')+1 : end]
	if decoded, err := url.QueryUnescape(label); err == nil {
		return decoded
	}
	return label
}
