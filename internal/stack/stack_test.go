package stack

import (
	"strings"
	"testing"

	"github.com/tailprof/tailprof/report"
)

// calls returns a stack of functions. Those of dep.io are in a dependency.
func calls(text string) (s report.Stack) {
	for name := range strings.FieldsSeq(text) {
		f := &report.Frame{Func: name, File: "x.go"}
		if strings.HasPrefix(name, "dep.io/") || strings.HasPrefix(name, "google.") {
			f.File = "dep@v1/x.go"
		}
		s = append(s, f)
	}
	return s
}

func TestPlaceIsTheUsersOwnCode(t *testing.T) {
	const serve = "net/http.(*conn).serve net/http.HandlerFunc.ServeHTTP "
	for _, c := range []struct {
		stack, want string
		app         App
	}{
		{serve + "main.list shop.io/db.load dep.io/orm.Find database/sql.(*DB).query", "shop.io/db.load", nil},
		{serve + "main.list shop.io/db.load dep.io/orm.Find", "main.list", App{"shop.io/d"}},
		{serve + "main.list dep.io/orm/x.Find dep.io/other.Do", "dep.io/orm/x.Find", App{"dep.io/orm"}},
		{serve + "main.list database/sql.(*DB).query main.driver.Query time.Sleep", "main.list", nil},
		{serve + "main.list net/http.(*Client).Do main.logged.RoundTrip net/http.(*Transport).RoundTrip", "main.list", nil},
		{serve + "main.proxy net/http/httputil.(*ReverseProxy).ServeHTTP net/http.(*Transport).RoundTrip", "main.proxy", nil},
		// The handler lives in a dependency, below the application's middleware and a framework's plumbing.
		{serve + "main.logged dep.io/hook.(*Event).Next dep.io/router.wrap dep.io/hook.(*Event).Next dep.io/apis.list dep.io/apis.expand dep.io/dbx.All", "dep.io/apis.expand", nil},
		{serve + "main.adapter dep.io/caddy.HandlerFunc.ServeHTTP dep.io/proxy.(*Handler).ServeHTTP dep.io/proxy.send net/http.(*Transport).RoundTrip", "dep.io/proxy.send", nil},
		// But a hook that the application's handler sets off is part of its call.
		{serve + "main.create dep.io/core.Save dep.io/hook.(*Event).Next dep.io/core.insert", "main.create", nil},
	} {
		if s := calls(c.stack); s[c.app.Place(s)].Func != c.want {
			t.Errorf("%s: got %s", c.stack, s[c.app.Place(s)].Func)
		}
	}
}

func TestClientsOwnWaitsAreToldFromItsCalls(t *testing.T) {
	const client = "main.f net/http.(*Client).Do net/http.send "
	for stack, want := range map[string]string{
		client + "net/http.(*Transport).roundTrip runtime.selectgo":                                                  "an outgoing HTTP call",
		client + "dep.io/retryablehttp.(*Client).Do runtime.selectgo":                                                "between tries",
		client + "main.(*patient).RoundTrip main.pause runtime.chanrecv1":                                            "no call in flight",
		client + "main.(*patient).RoundTrip time.Sleep":                                                              "sleeping",
		"main.f google.golang.org/grpc.invoke google.golang.org/transport.(*http2Client).NewStream runtime.selectgo": "a free stream",
		"main.f os/exec.(*Cmd).Wait os.(*Process).Wait":                                                              "for a subprocess",
		"main.f os/exec.(*Cmd).Wait os/exec.(*Cmd).awaitGoroutines runtime.chanrecv1":                                "output",
		"main.f iter.Pull[...].func2":                                                                                "an iterator",
	} {
		if got := Classify(calls(stack), report.Blocked); !strings.Contains(string(got), want) {
			t.Errorf("%s: %s", stack, got)
		}
	}
}

func TestTableKeepsOneCopy(t *testing.T) {
	var table Table
	s := calls("a b c")
	whole := table.Intern(s)
	if KeyOf(table.Join(s[:1], s[1:])) != KeyOf(whole) || KeyOf(table.Intern(s[:2])) == KeyOf(whole) || table.Size() == 0 {
		t.Error("equal stacks have different keys, or different ones the same")
	}
}
