package inspect

// Branch calls f on a stack that differs for each value of path's low bits.
//
//go:noinline
func Branch(path uint, bits int, f func()) {
	switch {
	case bits == 0:
		f()
	case path&1 == 0:
		Branch(path>>1, bits-1, f)
	default:
		odd(path>>1, bits-1, f)
	}
}

//go:noinline
func odd(path uint, bits int, f func()) { Branch(path, bits, f) }
