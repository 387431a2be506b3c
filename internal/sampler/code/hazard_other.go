//go:build !amd64 && !arm64

package code

import "iter"

const findsCalls = false

func branchTargets([]byte, uintptr) iter.Seq[uintptr] { return func(func(uintptr) bool) {} }

func losesFramePointer(Func, int) bool { return false }

func constantArguments(Func, uintptr) iter.Seq[arguments] { return func(func(arguments) bool) {} }
