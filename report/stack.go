package report

// Names of the frames that stand for something other than code.
const (
	UnobservedFrame = "[unobserved]" // time that no source saw
	TruncatedFrame  = "[truncated]"  // the root of a stack that was too deep
	UnsampledFrame  = "[unsampled]"  // a goroutine was seen to run, but not where
	StalledFrame    = "[stalled]"    // the whole process did not run
)

// Frame is one function call. Names and paths are untrusted text.
type Frame struct {
	Func    string // with its package path; empty for stripped native code
	File    string
	Line    int
	Inlined bool // the compiler inlined it into the frame before it

	// Set for native code only.
	Module  string // path of the library or executable
	BuildID string
	Offset  uint64 // of the instruction, in the module's file
}

// Stack is a chain of calls, outermost first.
type Stack []*Frame
