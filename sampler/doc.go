// Package sampler profiles a whole process, or one func, apart from any request.
//
//	guard, err := sampler.Start(sampler.Config{})
//	if err != nil { ... }
//	defer guard.Stop()
//	...
//	err = guard.Report().Write(file, "svg")
//
// A guard takes snapshots of all goroutines, and so sees waiting as well as
// running. It uses no signal and does not hold the runtime's CPU profiler: any
// number of guards can run at once, beside tailprof's middleware and
// runtime/pprof. Its CPU and its memory are bounded; see [Config].
//
// Package sampler/benchprof does the same for a benchmark in one line, and
// sampler/native adds the stacks of C code.
package sampler
