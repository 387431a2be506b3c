package engine

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/tailprof/tailprof/internal/capture"
	"github.com/tailprof/tailprof/internal/safe"
)

func findOrigin(service, build string) capture.Origin {
	if service == "" && len(os.Args) > 0 {
		service = strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe")
	}
	host, _ := os.Hostname()
	return capture.Origin{
		Service: safe.Clip(cmp.Or(service, "unknown"), 100), Host: host, Build: safe.Clip(cmp.Or(build, findBuild()), 100),
		// A container that restarts has the same name and process id again.
		Instance: fmt.Sprintf("%s-%d-%06x", safe.Clip(cmp.Or(host, "unknown"), 64), os.Getpid(), rand.N(1<<24)),
	}
}

func findBuild() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return ""
	}
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	revision := settings["vcs.revision"]
	if revision == "" {
		return strings.TrimPrefix(info.Main.Version, "(devel)")
	}
	revision = revision[:min(len(revision), 12)]
	if settings["vcs.modified"] == "true" {
		revision += "-dirty"
	}
	return revision
}
