package names

import (
	"debug/elf"
	"os"
	"path/filepath"
	"testing"

	"github.com/tailprof/tailprof/internal/testutil/nativetest"
)

func TestMain(m *testing.M) { nativetest.Main(m) }

func TestNamesAreDemangled(t *testing.T) {
	for mangled, want := range map[string]string{
		"sqlite3_step":                        "sqlite3_step",
		"_ZN5codec7EncoderIiE6encodeEl":       "codec::Encoder::encode",
		"_ZN5codec5flush17h0f1e2d3c4b5a6978E": "codec::flush",
		"_RNvNtCs1234_5codec4jpeg6decode":     "codec::jpeg::decode",
		"_Znot mangled \xff":                  "_Znot mangled ?",
	} {
		if got := readable(mangled); got != want {
			t.Errorf("%s: got %s", mangled, got)
		}
	}
}

func TestOnlyTheLoadedBuildGivesNames(t *testing.T) {
	path := nativetest.Build(t, "plugin.c", "-DNAME=first")
	data, _ := os.ReadFile(path)
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var offset uint64
	text := file.Section(".text")
	for _, s := range symbols(nil).with(file) {
		if s.name == "first" {
			offset = s.start - text.Addr + text.Offset
		}
	}
	cut := filepath.Join(t.TempDir(), "cut.so")
	if err := os.WriteFile(cut, data[:len(data)/2], 0o600); err != nil {
		t.Fatal(err)
	}
	note := file.Section(".note.gnu.build-id")
	for path, want := range map[string]string{
		path: "first", nativetest.Build(t, "plugin.c", "-DNAME=other"): "", cut: "", cut + ".gone": "",
	} {
		f := File{Identity: Identity{Path: path, BuildID: "ab12", Signature: string(data[note.Offset:][:note.Size]), SignatureAt: note.Offset}}
		if got := f.Site(offset).Frames[0]; got.Func != want || got.Module != path || got.BuildID != "ab12" || got.Offset != offset {
			t.Errorf("got %+v, not %q", got, want)
		}
	}
}
