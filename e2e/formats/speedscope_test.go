package formats

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/tailprof/tailprof/internal/format/speedscope"
	"github.com/tailprof/tailprof/internal/testutil/formattest"
)

const speedscopePackage = "speedscope@1.25.0"

func speedscopeSchema(t *testing.T) *jsonschema.Schema {
	if _, err := exec.LookPath("npm"); err != nil {
		t.Skip("npm is needed to fetch speedscope's schema")
	}
	dir := t.TempDir()
	install := exec.Command("npm", "install", "--prefix", dir, "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline", speedscopePackage)
	if out, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	schema, err := jsonschema.NewCompiler().Compile(filepath.Join(dir, "node_modules/speedscope/dist/release/file-format-schema.json"))
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func TestSpeedscopeOutputFitsItsSchema(t *testing.T) {
	schema := speedscopeSchema(t)
	validate := func(data []byte) error {
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
		if err != nil {
			return err
		}
		return schema.Validate(value)
	}
	for kind, d := range formattest.Documents() {
		var out bytes.Buffer
		if err := speedscope.Write(&out, d); err != nil {
			t.Fatal(err)
		}
		if err := validate(out.Bytes()); err != nil {
			t.Errorf("%s: %v", kind, err)
		}
		if validate(bytes.ReplaceAll(out.Bytes(), []byte(`"weights"`), []byte(`"other"`))) == nil {
			t.Errorf("%s: the schema accepts a profile without weights", kind)
		}

		want := d.Profile.Total()
		if d.Base != nil {
			want += d.Base.Total()
		}
		if got := busyWeight(t, out.Bytes()); got != want {
			t.Errorf("%s: the weights add up to %d, want %d", kind, got, want)
		}
	}
}

// busyWeight adds up all but idle time, and checks what a schema cannot.
func busyWeight(t *testing.T, data []byte) (total int64) {
	var file struct {
		Shared   struct{ Frames []any }
		Profiles []struct {
			Samples [][]int
			Weights []int64
		}
	}
	if err := json.Unmarshal(data, &file); err != nil {
		t.Fatal(err)
	}
	for _, p := range file.Profiles {
		if len(p.Samples) != len(p.Weights) {
			t.Fatalf("%d samples have %d weights", len(p.Samples), len(p.Weights))
		}
		for i, stack := range p.Samples {
			if len(stack) > 0 {
				total += p.Weights[i]
			}
			for _, frame := range stack {
				if frame >= len(file.Shared.Frames) {
					t.Fatalf("there is no frame %d", frame)
				}
			}
		}
	}
	return total
}
