package sampler

import "github.com/tailprof/tailprof/internal/request/nativehook"

// Native adds the stacks of C code to a profiler or a guard. Make one with New
// of package sampler/native.
type Native struct{ plugin }

type plugin = nativehook.Plugin

var _ nativehook.Native = &Native{plugin: plugin{}}
