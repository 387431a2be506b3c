package sqlprof_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/tailprof/tailprof/middleware/sqlprof"
)

func ExampleOpen() {
	db, err := sqlprof.Open("pgx", "postgres://localhost/shop", sqlprof.WithName("orders-db"))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	// In a handler, pass r.Context().
	if _, err := db.ExecContext(context.Background(), "UPDATE orders SET seen = true WHERE id = $1", 7); err != nil {
		log.Print(err)
	}
}

func ExampleUnwrap() {
	var conn *sql.Conn // from db.Conn
	_ = conn.Raw(func(driverConn any) error {
		fmt.Printf("%T\n", sqlprof.Unwrap(driverConn)) // such as *stdlib.Conn
		return nil
	})
}
