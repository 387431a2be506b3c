// Package dbtest starts real PostgreSQL and Redis servers on loopback, and runs
// load against services that use them.
package dbtest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/testutil/proftest"
)

// Password is that of PostgreSQL's role postgres. No saved file may have it.
const Password = "secret-password"

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until a condition holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(proftest.Patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// postgres is the one server that a package's tests share.
var postgres struct {
	sync.Mutex
	server *server
}

// Main is the TestMain of a package that calls Postgres.
func Main(m *testing.M) {
	// The settings of whoever runs the tests must not redirect them.
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "PG") {
			_ = os.Unsetenv(name)
		}
	}
	m.Run()
	if postgres.server != nil {
		postgres.server.stop()
	}
}

// Postgres returns the address of the package's server, which trusts everyone.
func Postgres(t testing.TB) string {
	t.Helper()
	initdb := program(t, "initdb")
	postgres.Lock()
	defer postgres.Unlock()
	if postgres.server == nil {
		s := newServer(t)
		postgres.server = s
		data := filepath.Join(s.dir, "data")
		if out, err := s.command(initdb, "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync").CombinedOutput(); err != nil {
			t.Fatalf("initdb: %v: %s", err, out)
		}
		s.start(t, "ready to accept connections", program(t, "postgres"), "-D", data, "-h", "127.0.0.1", "-p", s.port, "-k", "", "-F", "-N", "200")
	}
	return postgres.server.address()
}

// Pooler starts PgBouncer before the package's server, and returns its address.
func Pooler(t testing.TB) string {
	t.Helper()
	pgbouncer := program(t, "pgbouncer")
	_, port, _ := net.SplitHostPort(Postgres(t))
	s := newServer(t)
	t.Cleanup(s.stop)
	config := filepath.Join(s.dir, "pgbouncer.ini")
	Must(t, os.WriteFile(config, fmt.Appendf(nil, "[databases]\n* = host=127.0.0.1 port=%s user=postgres\n"+
		"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %s\nunix_socket_dir =\nauth_type = any\n", port, s.port), 0o644))
	s.start(t, "process up", pgbouncer, config)
	return s.address()
}

// Redis starts a server for one test, and returns its address.
func Redis(t testing.TB, args ...string) string {
	t.Helper()
	redis := program(t, "redis-server")
	s := newServer(t)
	t.Cleanup(s.stop)
	s.start(t, "Ready to accept connections", redis, append([]string{"--bind", "127.0.0.1", "--port", s.port, "--save", ""}, args...)...)
	return s.address()
}

// FreePort returns a port of loopback that nothing listens on.
func FreePort(t testing.TB) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	defer l.Close()
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
}

// program finds a program on the PATH, or where Debian keeps it. Without it the
// test is skipped, but in CI it fails.
func program(t testing.TB, name string) string {
	t.Helper()
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name)
	slices.Reverse(debian)
	for _, candidate := range slices.Concat([]string{name}, debian, []string{"/usr/sbin/" + name}) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is not installed", name)
	}
	t.Skipf("%s is not installed; Debian has it in postgresql, pgbouncer or redis-server", name)
	return ""
}

type server struct {
	dir, port string
	process   *os.Process
	exited    chan struct{}
}

// nobody is who runs the servers if the tests run as root, which PostgreSQL refuses.
const nobody = 65534

func newServer(t testing.TB) *server {
	dir, err := os.MkdirTemp("", "dbtest") // not t.TempDir, whose parent is private
	Must(t, err)
	if os.Geteuid() == 0 {
		Must(t, os.Chown(dir, nobody, nobody))
	}
	return &server{dir: dir, port: FreePort(t), exited: make(chan struct{})}
}

func (s *server) address() string { return "127.0.0.1:" + s.port }

func (s *server) command(program string, args ...string) *exec.Cmd {
	if id := strconv.Itoa(nobody); os.Geteuid() == 0 {
		program, args = "setpriv", append([]string{"--reuid", id, "--regid", id, "--clear-groups", "--pdeathsig", "INT", program}, args...)
	}
	cmd := exec.Command(program, args...)
	cmd.Dir = s.dir
	return cmd
}

// start returns when the server's log says that it is ready.
func (s *server) start(t testing.TB, ready, program string, args ...string) {
	t.Helper()
	log, err := os.Create(filepath.Join(s.dir, "log"))
	Must(t, err)
	defer log.Close()
	cmd := s.command(program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	started := make(chan error)
	go func() {
		defer close(s.exited)
		runtime.LockOSThread() // --pdeathsig fires when the thread that started it ends
		started <- cmd.Start()
		_ = cmd.Wait()
	}()
	Must(t, <-started)
	s.process = cmd.Process
	Eventually(t, program+" is ready", func() bool {
		text, _ := os.ReadFile(log.Name())
		select {
		case <-s.exited:
			t.Fatalf("%s has exited: %s", program, text)
		default:
		}
		return strings.Contains(string(text), ready)
	})
}

func (s *server) stop() {
	if s.process != nil {
		_ = s.process.Signal(os.Interrupt)
		select {
		case <-s.exited:
		case <-time.After(5 * time.Second):
			_ = s.process.Kill()
		}
	}
	_ = os.RemoveAll(s.dir)
}
