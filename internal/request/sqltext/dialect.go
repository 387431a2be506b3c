package sqltext

import (
	"strings"

	"github.com/DataDog/go-sqllexer"
)

// Dialect says how a statement's quotes and comments are read.
type Dialect uint8

// The dialects. With Unknown, a statement is cut where the others disagree.
const (
	Unknown Dialect = iota
	PostgreSQL
	MySQL
	SQLite
	SQLServer
	Oracle
)

// syntax is what the lexer does not know of a dialect.
type syntax struct {
	name  string
	words []string // in the names of its drivers
	lexer sqllexer.DBMSType

	backslash    bool   // may escape a quote, depending on the server's settings
	flatComments bool   // are known not to nest
	nameQuotes   string // open a name, and never a string
}

var syntaxes = [...]syntax{
	Unknown:    {backslash: true, nameQuotes: "`"},
	PostgreSQL: {"postgresql", []string{"postgres", "postgresql", "pgx", "pq", "pgdriver", "cockroachdb"}, sqllexer.DBMSPostgres, true, false, `"`},
	MySQL:      {"mysql", []string{"mysql", "mariadb"}, sqllexer.DBMSMySQL, true, true, "`"},
	// The lexer has no SQLite, whose strings are those of Db2.
	SQLite:    {"sqlite", []string{"sqlite", "sqlite3", "libsql"}, sqllexer.DBMSDB2, false, true, "`["},
	SQLServer: {"sqlserver", []string{"sqlserver", "mssql", "mssqldb", "azuresql", "sql_server"}, sqllexer.DBMSSQLServer, false, false, "["},
	Oracle:    {"oracle", []string{"oracle", "godror", "ora", "oci8"}, sqllexer.DBMSOracle, false, true, `"`},
}

// String returns the dialect's name, which is empty for Unknown.
func (d Dialect) String() string { return syntaxes[d].name }

// DialectOf returns the dialect that a name tells: that of a database system, of
// a driver, or of a driver's package.
func DialectOf(name string) Dialect {
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return strings.ContainsRune("/.-: ", r) }) {
		for d := range syntaxes {
			for _, known := range syntaxes[d].words {
				if strings.EqualFold(word, known) {
					return Dialect(d)
				}
			}
		}
	}
	return Unknown
}
