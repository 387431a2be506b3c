package sqlprof

import (
	"context"
	"database/sql/driver"

	"github.com/tailprof/tailprof/internal/request/calls"
)

type tx struct {
	conn      *conn
	base      driver.Tx
	log       *calls.Log // of the request that began it, or nil
	cancelled <-chan struct{}
	prepared  []*stmt // during it, and still open
}

func (c *conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

func (c *conn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	log := c.log(ctx)
	call := c.begin(log, "BEGIN")
	base, err := beginTx(ctx, c.base, opts)
	call.End(err)
	if err != nil {
		return nil, err
	}
	c.tx = &tx{conn: c, base: base, log: log, cancelled: ctx.Done()}
	return c.tx, nil
}

func (t *tx) Commit() error { return t.end("COMMIT", driver.Tx.Commit) }

func (t *tx) end(statement string, how func(driver.Tx) error) error {
	t.conn.tx = nil
	call := t.conn.begin(t.log, statement)
	err := how(t.base)
	call.End(err)
	return err
}

// Rollback has the connection of a cancelled transaction discarded, as it is
// without the wrapper unless the driver has both ResetSession and IsValid.
func (t *tx) Rollback() error {
	err := t.end("ROLLBACK", driver.Tx.Rollback)
	select {
	case <-t.cancelled:
	default:
		return err
	}
	keeps := is[driver.SessionResetter](t.conn.base) && is[driver.Validator](t.conn.base)
	if keeps || !calledBy("database/sql.(*Tx).awaitDone") {
		return err
	}
	// That caller shows the error to nobody, but skips closing these on seeing it.
	for _, s := range t.prepared {
		_ = s.Close()
	}
	return driver.ErrBadConn
}
