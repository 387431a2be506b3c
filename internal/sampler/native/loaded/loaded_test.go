package loaded

import (
	"slices"
	"testing"
)

const maps = `00400000-00401000 r--p 00000000 fe:00 11                                 /srv/my app (deleted)
00401000-00500000 r-xp 00001000 fe:00 11                                 /srv/my app (deleted)
7f0000000000-7f0000001000 rw-p 00000000 00:00 0 
7f0000001000-7f0000002000 rwxp 00000000 00:00 0 
7f0000003000-7f0000004000 r-xp 00005000 fe:00 12                         /lib/part.so
7fff00000000-7fff00002000 r-xp 00000000 00:00 0                          [vdso]
`

func TestParseMaps(t *testing.T) {
	want := []mapping{
		{start: 0x401000, end: 0x500000, offset: 0x1000, base: 0x400000, path: "/srv/my app", inode: 11},
		{start: 0x7f0000001000, end: 0x7f0000002000, path: Anonymous},
		{start: 0x7f0000003000, end: 0x7f0000004000, offset: 0x5000, path: "/lib/part.so", inode: 12},
		{start: 0x7fff00000000, end: 0x7fff00002000, base: 0x7fff00000000, path: "[vdso]"},
	}
	if got := parseMaps(maps); !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

// memory repeats every 2 GiB.
type memory []byte

func (m memory) Read(p []byte, addr uint64) int { return copy(p, m[min(int(addr%(1<<31)), len(m)):]) }

func FuzzModule(f *testing.F) {
	header := make([]byte, 200)
	copy(header, "\x7fELF")
	header[32], header[56] = 64, 1                  // one segment, at 64
	header[64], header[80], header[96] = 4, 120, 20 // of notes, at 120
	header[83] = 0x80
	copy(header[120:], "\x04\x00\x00\x00\x04\x00\x00\x00\x03\x00\x00\x00GNU\x00abcd")
	f.Add(maps, header)
	f.Fuzz(func(t *testing.T, maps string, data []byte) {
		parseMaps(maps)
		m := module{mapping: mapping{base: 1 << 31}}
		if m.readHeaders(memory(data)) && !m.stillLoaded(memory(data)) {
			t.Error("an unchanged module seems unloaded")
		}
	})
}
