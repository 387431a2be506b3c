package sqltext_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tailprof/tailprof/internal/request/sqltext"
)

const (
	unknown, pg, mysql    = sqltext.Unknown, sqltext.PostgreSQL, sqltext.MySQL
	sqlite, mssql, oracle = sqltext.SQLite, sqltext.SQLServer, sqltext.Oracle
)

var statements = []struct {
	dialect  sqltext.Dialect
	in, want string
}{
	{unknown, "SELECT a,b FROM items\r\n\tWHERE order_id = 17 AND n='it''s'", "SELECT a, b FROM items WHERE order_id = ? AND n=?"},
	{unknown, `SELECT 1 FROM u WHERE pw = "s"`, "SELECT ? FROM u WHERE pw = …"},
	{unknown, `SELECT a FROM u WHERE d = 'C:\' AND pw = 's'`, "SELECT a FROM u WHERE d = ? …"},
	{unknown, "SELECT a FROM u # pw s", "SELECT a FROM u …"},
	{unknown, "SELECT a FROM u#pw", "SELECT a FROM u …"},
	{unknown, "SELECT a /* x /* y */ s */ FROM u", "SELECT a …"},
	{unknown, "SELECT a // s", "SELECT a …"},
	{unknown, "SELECT q'[it's s]'", "SELECT …"},
	{unknown, "SELECT '''it's s'''", "SELECT ? …"},
	{unknown, "SELECT [it's], 's'", "SELECT …"},
	{unknown, "SELECT ‘s’", "SELECT …"},
	{unknown, "SELECT 'never closed", "SELECT …"},
	{unknown, "SELECT a\x00's'", "SELECT a …"},
	{unknown, "INSERT INTO t FORMAT CSV s,t", "INSERT INTO t FORMAT …"},
	{unknown, "-- name: Get :one\nSELECT a/*s*/, b=/*s*/1, c/5, d=--s\n2", "SELECT a, b= ?, c/?, d= ?"},
	{unknown, "SELECT a-1, -2, x=-3.5e-7, .5, 0xFF, TRUE, t1.c2 FROM t WHERE b IS NULL", "SELECT a-?, ?, x=?, ?, t1.c2 FROM t WHERE b IS NULL"},
	{unknown, "SELECT a FROM t WHERE id IN ( 1,2, -3,NULL ) AND b IN (:x, @p2, ?3)", "SELECT a FROM t WHERE id IN (?) AND b IN (?)"},
	{unknown, "INSERT INTO t (a, b) VALUES (1, now()), (2, now()),(3, now()) RETURNING a", "INSERT INTO t (a, b) VALUES (?, now()) RETURNING a"},
	{pg, `SELECT "u"."a", "b" FROM "u" WHERE pw = "s" AND j #>> '{a}' = E'x\n' AND i IN ($1::int, $2::int)`, `SELECT "u"."a", "b" FROM "u" WHERE pw = ? AND j #>> ? = ? AND i IN (?::int)`},
	{pg, "SELECT $a$ s ' $a$, ARRAY['s', 't'] FROM u", "SELECT ?, ARRAY[?] FROM u"},
	{pg, `SELECT E'it\'s s', 's'`, "SELECT ? …"},
	{pg, "SELECT a -- x\r'\ns'", "SELECT a …"},
	{pg, "SET app.token TO s", "SET app.token TO …"},
	{pg, "COPY t FROM stdin;\ns\tt", "COPY t FROM stdin …"},
	{mysql, "SELECT `a` FROM `d` . `u` WHERE pw = \"s\" # s\nAND b = x'AB'", "SELECT `a` FROM `d` . `u` WHERE pw = ? AND b = ?"},
	{mysql, "SELECT 1--'\ns'", "SELECT ? …"},
	{mysql, "SELECT /*! '*/ s' */ 1", "SELECT …"},
	{sqlite, `SELECT "u"."a", [b c] FROM "u" WHERE d = 'C:\' AND pw IN ("s") AND e = $name`, `SELECT "u"."a", [b c] FROM "u" WHERE d = ? AND pw IN (?) AND e = ?`},
	{sqlite, "PRAGMA key = s", "PRAGMA key = …"},
	{mssql, "SELECT [it's], N's', $12.50 FROM #t WHERE a = @p1", "SELECT ?, ?, ? FROM #t WHERE a = ?"},
	{oracle, "SELECT q'[it's s]' FROM v$session WHERE a = :1", "SELECT ? FROM v$session WHERE a = ?"},
	{oracle, "ALTER USER u IDENTIFIED BY s", "ALTER USER u IDENTIFIED …"},
}

func TestScrub(t *testing.T) {
	for _, s := range statements {
		if got := sqltext.Scrub(s.in, s.dialect); got != s.want {
			t.Errorf("%v %q:\n got %s\nwant %s", s.dialect, s.in, got, s.want)
		}
	}
}

func TestLongStatements(t *testing.T) {
	list := func(n int) string {
		var b strings.Builder
		for i := range n {
			fmt.Fprint(&b, i*n, ", ")
		}
		return sqltext.Scrub("SELECT a FROM t WHERE id IN ("+b.String()+"0) AND b", pg)
	}
	if got := list(2000); got != list(1) {
		t.Errorf("a long list gives %s", got)
	}
	for n := 20000; n < 20010; n++ {
		if got := list(n); got != "SELECT a FROM t WHERE id IN (? …" {
			t.Errorf("a list past the limit gives %s", got)
		}
	}
	if got := sqltext.Scrub("SELECT "+strings.Repeat("a/", 5<<20), pg); len(got) > sqltext.MaxOutput || !strings.HasSuffix(got, "…") {
		t.Errorf("10 MB give %d bytes", len(got))
	}
}

func TestDialectOf(t *testing.T) {
	for name, want := range map[string]sqltext.Dialect{
		"pgx/v5": pg, "github.com/lib/pq": pg, "PostgreSQL": pg, "github.com/mattn/go-sqlite3": sqlite,
		"microsoft.sql_server": mssql, "github.com/go-sql-driver/mysql": mysql, "example.com/storage": unknown, "": unknown,
	} {
		if got := sqltext.DialectOf(name); got != want {
			t.Errorf("%q is %q", name, got)
		}
	}
}
